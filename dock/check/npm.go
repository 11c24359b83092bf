package check

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"github.com/tidwall/gjson"

	"sleevedock/sandbox/packages"
)

const (
	fullPackument  = "application/json"
	briefPackument = "application/vnd.npm.install-v1+json, application/json;q=0.8"
)

// A packument lists a package's releases. Their manifests stay raw, since old ones give fields any type.
type packument struct {
	Tags     map[string]string          `json:"dist-tags"`
	Versions map[string]json.RawMessage `json:"versions"`
	Time     json.RawMessage            `json:"time"`
}

func (p *packument) manifest(version string) gjson.Result {
	return gjson.ParseBytes(p.Versions[version])
}

// newestFirst lists the versions for which keep holds.
func (p *packument) newestFirst(keep func(*semver.Version) bool) []*semver.Version {
	var versions []*semver.Version
	for text := range p.Versions {
		if version, err := semver.NewVersion(text); err == nil && keep(version) {
			versions = append(versions, version)
		}
	}
	slices.SortFunc(versions, func(a, b *semver.Version) int { return b.Compare(a) })
	return versions
}

// pick chooses as npm does: a tag, or else, in range, the latest or the highest that is not
// deprecated and fits the Node that installs it, or else the highest.
func (p *packument) pick(wanted, node string) (version string, ok bool) {
	if version = p.Tags[wanted]; p.Versions[version] != nil {
		return version, true
	}
	wanted = cmp.Or(wanted, "*")
	constraint, err := semver.NewConstraint(wanted)
	if err != nil {
		return "", false
	}
	latest := p.Tags["latest"]
	var inRange []string
	for _, v := range p.newestFirst(func(v *semver.Version) bool { return constraint.Check(v) || wanted == "*" && v.Original() == latest }) {
		inRange = append(inRange, v.Original())
	}
	if len(inRange) == 0 {
		return "", false
	}
	preferred := inRange
	if slices.Contains(inRange, latest) {
		preferred = append([]string{latest}, inRange...)
	}
	for _, version := range preferred {
		if manifest := p.manifest(version); manifest.Get("deprecated").Str == "" && packages.NodeFits(manifest.Get("engines.node").Str, node) {
			return version, true
		}
	}
	return inRange[0], true
}

type npm struct{ *server }

func (npm) meets(picked *release, n need) bool {
	constraint, err := semver.NewConstraint(cmp.Or(n.Version, "*"))
	version, bad := semver.NewVersion(picked.version)
	return err == nil && bad == nil && constraint.Check(version)
}

func (s npm) read(ctx context.Context, name, accept string) (*packument, error) {
	source := s.registry.Of(name)[0]
	body, _, err := s.get(ctx, source, source.URL+"/"+url.PathEscape(name), accept)
	if err != nil {
		return nil, err
	}
	listed := new(packument)
	if json.Unmarshal(body, listed) != nil || listed.Versions == nil && listed.Time == nil {
		return nil, errors.New("its answer is not a package's description")
	}
	return listed, nil
}

func (s npm) resolve(ctx context.Context, needs []need) (found []*release) {
	// The brief form leaves out dates, which matter only for the command's own packages.
	accept := briefPackument
	if needs[0].by == nil {
		accept = fullPackument
	}
	listed, err := s.read(ctx, needs[0].Name, accept)
	if err != nil {
		s.unread(needs[0], err)
		return nil
	}
	for _, n := range needs {
		version, ok := listed.pick(n.Version, s.node().Versions[0])
		if !ok {
			s.noSuchVersion(n, listed.Tags["latest"])
			continue
		}
		if slices.ContainsFunc(found, func(r *release) bool { return s.meets(r, n) }) {
			continue
		}
		manifest := listed.manifest(version)
		// It also leaves out scripts and, in some registries, libc.
		if accept == briefPackument && (manifest.Get("hasInstallScript").Bool() || manifest.Get("cpu").Exists()) && wrongPlatform(manifest, s.platform()) == "" {
			if listed, err = s.read(ctx, n.Name, fullPackument); err != nil {
				s.unread(n, err)
				return found
			}
			accept, manifest = fullPackument, listed.manifest(version)
		}
		r := &release{need: n, version: version}
		r.loose = n.by != nil && n.by.loose || manifest.Get("_hasShrinkwrap").Bool()
		if !s.checkPlatform(r, manifest) {
			continue
		}
		s.checkScripts(r, manifest)
		s.readNeeds(r, manifest)
		if n.by == nil {
			s.describe(r, listed, manifest)
		}
		found = append(found, r)
	}
	return found
}

// describe reads what matters only of a package that the command names.
func (s npm) describe(r *release, listed *packument, manifest gjson.Result) {
	if deprecated := manifest.Get("deprecated"); deprecated.Type != gjson.False {
		r.deprecated = deprecated.String()
	}
	for version, date := range gjson.ParseBytes(listed.Time).Map() {
		if listed.Versions[version] != nil && date.Time().After(r.newest) {
			r.newest = date.Time()
		}
	}
	switch bin := manifest.Get("bin"); {
	case !bin.Exists() && manifest.Get("directories.bin").Exists():
		s.add("program", Unchecked, tryIt, "%s lists its programs only inside its archive", r)
	case bin.Type == gjson.String:
		r.programs = map[string]string{path.Base(r.Name): bin.Str}
	default:
		r.programs = map[string]string{}
		for name, file := range bin.Map() {
			r.programs[path.Base(name)] = path.Clean(file.Str)
		}
	}
	if r.Package != s.Local.Command.Package {
		return
	}
	s.checkRuntime(r, s.node(), manifest.Get("engines.node").Str, func(yield func(version, declared string) bool) {
		for _, v := range listed.newestFirst(func(v *semver.Version) bool { return v.Prerelease() == "" }) {
			if !yield(v.Original(), listed.manifest(v.Original()).Get("engines.node").Str) {
				return
			}
		}
	})
}

func (s npm) readNeeds(r *release, manifest gjson.Result) {
	ranges, optional := map[string]gjson.Result{}, manifest.Get("optionalDependencies").Map()
	peers := manifest.Get("peerDependenciesMeta").Map()
	for name, wanted := range manifest.Get("peerDependencies").Map() {
		if !peers[name].Get("optional").Bool() {
			ranges[name] = wanted
		}
	}
	maps.Copy(ranges, manifest.Get("dependencies").Map())
	maps.Copy(ranges, optional)
	r.opaque = len(ranges) > 0 && manifest.Get("_hasShrinkwrap").Bool()
	for _, bundled := range slices.Concat(manifest.Get("bundleDependencies").Array(), manifest.Get("bundledDependencies").Array()) {
		if bundled.Type == gjson.True {
			r.opaque = len(ranges) > 0
			return
		}
		r.opaque = r.opaque || bundled.Str != ""
		delete(ranges, bundled.Str)
	}
	for _, name := range slices.Sorted(maps.Keys(ranges)) {
		n := need{Package: packages.Package{Ecosystem: packages.NPM, Name: name, Version: strings.TrimSpace(ranges[name].Str)}, by: r}
		n.optional = r.optional || optional[name].Exists()
		if alias := npmAlias.FindStringSubmatch(n.Version); alias != nil {
			n.Name, n.Version = alias[1], alias[2]
		}
		switch {
		case !npmName.MatchString(n.Name):
			s.add("registry", Unchecked, askPublisher, "%s is not a package's name", n.describe(n.Name))
		case npmGit.MatchString(n.Version):
			s.outsideRegistry(n, n.level(), "git")
		case strings.ContainsAny(n.Version, ":/"): // a URL may be the registry's own, and a folder inside the package
			s.outsideRegistry(n, Warning, "a URL or a folder")
		default:
			r.needs = append(r.needs, n)
		}
	}
}

var (
	npmName  = regexp.MustCompile(`^(@[\w-][\w.~-]*/)?[\w-][\w.~-]*$`)
	npmAlias = regexp.MustCompile(`^npm:(@?[^@]+)@?(.*)$`)
	npmGit   = regexp.MustCompile(`^(git(\+\w+)?|github|gitlab|bitbucket|gist):|^git@|^\w[\w.-]*/[\w.-]+(#.*)?$|\.git(#.*)?$`)
)
