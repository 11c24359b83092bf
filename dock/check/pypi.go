package check

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"sleevedock/sandbox/packages"
)

type pypi struct {
	*server
	chosen string // the version that the server would run on, once its package is read
}

func (pypi) meets(picked *release, n need) bool { return n.Extras == "" || n.Extras == picked.Extras }

var finalVersion = regexp.MustCompile(`^[\d.]+(post\d+)?$`)

// inRange lists the files that a need allows, newest first. As in uv, a yanked file counts only
// for an exact pin, and a pre-release only where there is nothing else.
func inRange(files []file, n need) []file {
	files = slices.DeleteFunc(slices.Clone(files), func(f file) bool {
		return f.yanked != "" && !n.Pinned() || !packages.PythonFits(n.Version, f.version)
	})
	exact := func(f file) bool { return f.version == strings.TrimLeft(n.Version, "=") }
	for _, preferred := range []func(file) bool{exact, func(f file) bool { return finalVersion.MatchString(f.version) }} {
		if slices.ContainsFunc(files, preferred) {
			files = slices.DeleteFunc(files, func(f file) bool { return !preferred(f) })
		}
	}
	slices.Reverse(files) // indexes list the oldest first, which orders post-releases
	slices.SortStableFunc(files, func(a, b file) int { return packages.ComparePyPI(b.version, a.version) })
	return files
}

func (s *pypi) resolve(ctx context.Context, needs []need) []*release {
	n := needs[0]
	var extras []string
	for i, other := range needs {
		extras = append(extras, strings.FieldsFunc(other.Extras, func(r rune) bool { return strings.ContainsRune("[],", r) })...)
		if i > 0 && other.Version != "" {
			n.Version = strings.TrimPrefix(n.Version+","+other.Version, ",")
		}
	}
	all, err := s.files(ctx, n.Name)
	if err != nil {
		s.unread(n, err)
		return nil
	}
	files := inRange(all, n)
	if len(files) == 0 {
		s.noSuchVersion(n, all[len(all)-1].version)
		return nil
	}
	// uv backtracks, so only below an exact pin is a fault certain.
	r := &release{need: n, version: files[0].version, loose: !n.Pinned() || n.by != nil && n.by.loose}
	python := s.pythonFor(r, files[0], all)
	i := slices.IndexFunc(files, func(f file) bool { return s.forPlatform(f, s.libc) && forPython(f, python) })
	if i < 0 {
		s.noWheel(r, files, python)
		return []*release{r}
	}
	r.version, r.deprecated = files[i].version, files[i].yanked
	r.newest = slices.MaxFunc(all, func(a, b file) int { return a.uploaded.Compare(b.uploaded) }).uploaded
	metadata, programs, err := s.inspect(ctx, files[i], n.by == nil)
	if err == nil && metadata.Get("Name") == "" || errors.Is(err, errNotFound) {
		err = errors.New("its metadata cannot be read")
	}
	if err != nil {
		s.unread(n, err)
		return []*release{r}
	}
	if r.programs = programs; r.deprecated == "" && slices.Contains(metadata.Values("Classifier"), "Development Status :: 7 - Inactive") {
		r.deprecated = "its publisher marks it inactive"
	}
	s.readNeeds(r, metadata.Values("Requires-Dist"), extras, python)
	return []*release{r}
}

// pythonFor gives the Python that a release would be installed for. The server's own package decides it.
func (s *pypi) pythonFor(r *release, newest file, all []file) string {
	if r.by != nil {
		return s.chosen
	}
	runtime := s.python().within(s.Local.Command.Python)
	if r.Package != s.Local.Command.Package {
		return runtime.first(newest.requiresPython)
	}
	s.chosen = runtime.first(newest.requiresPython)
	s.checkRuntime(r, runtime, newest.requiresPython, func(yield func(version, declared string) bool) {
		for _, f := range inRange(all, need{}) {
			if !yield(f.version, f.requiresPython) {
				return
			}
		}
	})
	return s.chosen
}

func (s pypi) machine() string {
	return strings.NewReplacer("amd64", "x86_64", "arm64", "aarch64").Replace(s.arch)
}

func (s pypi) forPlatform(f file, libc string) bool {
	family := map[string]string{"glibc": "manylinux", "musl": "musllinux"}[libc]
	return slices.ContainsFunc(strings.Split(f.platform, "."), func(tag string) bool {
		return tag == "any" || strings.HasSuffix(tag, s.machine()) && (strings.HasPrefix(tag, family) || strings.HasPrefix(tag, "linux"))
	})
}

// forPython reads a wheel's tags. Any wheel passes where the Python is not known.
func forPython(f file, python string) bool {
	return python == "" || packages.PythonFits(f.requiresPython, python) && slices.ContainsFunc(strings.Split(f.python, "."), func(tag string) bool {
		minor, specific := strings.CutPrefix(tag, "cp3")
		switch {
		case !specific:
			return strings.HasPrefix(tag, "py3")
		case f.abi == "abi3":
			return packages.PythonFits(">=3."+minor, python)
		}
		return packages.PythonFits("==3."+minor+".*", python)
	})
}

// noWheel says why none of the files can be installed.
func (s pypi) noWheel(r *release, files []file, python string) {
	some := func(libc string) bool {
		return slices.ContainsFunc(files, func(f file) bool { return s.forPlatform(f, libc) })
	}
	switch {
	case some(s.libc):
		s.add("runtime", Warning, `name a Python that it has wheels for, as in args: ["--python", "3.12", ...]`, "%s has no wheel for Python %s", r, python)
	case some("glibc") || some("musl"):
		level := r.level()
		if s.python().named {
			level = Warning
		}
		s.add("libc", level, otherLibc, "%s has no wheel for %s, which the sandbox has", r, s.libc)
	case slices.ContainsFunc(files, func(f file) bool { return f.platform != "" }):
		s.add("platform", r.level(), "choose a server that runs on Linux "+s.arch, "%s has wheels only for other platforms", r)
	default:
		s.add("source-only", r.level(), "choose a version that has a wheel, or run the server from an `image`",
			"%s is published only as source, and an install builds nothing", r)
	}
}

func (s pypi) readNeeds(r *release, requirements, extras []string, python string) {
	if python == "" {
		python = s.python().Versions[0]
	}
	values := map[string]string{
		"python_full_version": python, "python_version": python[:max(strings.LastIndex(python, "."), 0)],
		"os_name": "posix", "sys_platform": "linux", "platform_system": "Linux", "platform_machine": s.machine(),
		"implementation_name": "cpython", "platform_python_implementation": "CPython",
	}
	for _, line := range requirements {
		requirement, condition, _ := strings.Cut(line, ";")
		if !slices.ContainsFunc(append([]string{""}, extras...), func(extra string) bool {
			values["extra"] = extra
			return holds(condition, values)
		}) {
			continue
		}
		name, location, direct := strings.Cut(requirement, "@")
		pkg, err := packages.ParseRequirement(strings.NewReplacer("(", "", ")", "").Replace(name))
		switch n := (need{Package: pkg, by: r}); {
		case err != nil:
			s.add("registry", Unchecked, askPublisher, "a requirement of %s cannot be read", r)
		case strings.HasPrefix(strings.TrimSpace(location), "git+"):
			s.outsideRegistry(n, n.level(), "git")
		case direct:
			s.outsideRegistry(n, n.level(), "a URL")
		default:
			r.needs = append(r.needs, n)
		}
	}
}
