package check

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"sleevedock/dock/advisory"
	"sleevedock/sandbox/packages"
)

const abandonedAfter = 2 * 365 * 24 * time.Hour

const (
	tryIt        = "start it with `dock check --run`"
	askPublisher = "choose another version, or tell its publisher"
)

func (s *server) checkPackages(ctx context.Context) {
	if s.Local == nil || s.Local.Command.FromWorkspace() {
		return
	}
	var registry ecosystem = npm{s}
	main := s.Local.Command.Package
	switch main.Ecosystem {
	case packages.Image:
		s.add("registry", Unchecked, tryIt, "what is inside an image is not checked, nor are advisories on it")
		return
	case packages.PyPI:
		registry = &pypi{server: s}
	}
	var err error
	if s.registry, err = s.registries[main.Ecosystem](); err != nil {
		s.unread(need{Package: main}, err)
		return
	}
	tree := s.walk(ctx, registry)
	for _, r := range tree {
		s.checkKnown(r)
		if r.by == nil {
			s.checkUpkeep(r)
		}
	}
	s.checkPrograms(tree)
	s.checkBinaries()
	s.checkAdvisories(ctx, tree)
}

// unread reports a package whose metadata could not be had.
func (s *server) unread(n need, err error) {
	switch {
	case !errors.Is(err, errNotFound):
		s.add("registry", Unchecked, "check the registry, its credentials and the proxy; with no dock running, the credentials are npm's and uv's own",
			"%s was not read: %v", n.describe(n.Name), err)
	case n.by == nil:
		s.add("exists", Error, "check its name, and that the registry's credentials may read it", "the registry has no package %s", n.Name)
	case !n.optional:
		s.add("exists", n.level(), askPublisher, "the registry has no package %s", n.describe(n.Name))
	}
}

func (s *server) noSuchVersion(n need, newest string) {
	switch {
	case n.by == nil:
		s.add("exists", Error, "the newest is "+pinned(n.Package, newest), "the registry has no version for %s", n.Package)
	case !n.optional: // the installer reads some ranges more loosely
		s.add("exists", Warning, askPublisher, "the registry has no version for %s", n.describe(n.String()))
	}
}

func (s *server) outsideRegistry(n need, level Level, where string) {
	s.add("git-dependency", level, "choose a version that needs only the registry, or run the server from an `image`",
		"%s comes from %s, and an install reaches only the registry", n.describe(n.Name), where)
}

func (s *server) checkUpkeep(r *release) {
	if !r.Pinned() {
		s.add("pin", Warning, "write "+pinned(r.Package, r.version), "%s is not pinned, so another dock may install other code", r.Package)
	}
	if r.deprecated != "" {
		s.add("deprecated", Warning, "move to a version or a server that is kept up", "%s is deprecated: %s", r, r.deprecated)
	}
	if !r.newest.IsZero() && time.Since(r.newest) > abandonedAfter {
		s.add("abandoned", Warning, "look for a server that is kept up", "%s has had no release since %s", r.Name, r.newest.Format(time.DateOnly))
	}
}

func (s *server) checkPrograms(tree []*release) {
	var files []map[string]string
	for _, pkg := range s.Local.Command.Packages() {
		i := slices.IndexFunc(tree, func(r *release) bool { return r.by == nil && r.Package == pkg })
		if i < 0 || tree[i].programs == nil {
			return // why it was not read is a finding already
		}
		files = append(files, tree[i].programs)
	}
	err := s.Local.Command.CheckPrograms(files)
	switch {
	case err == nil:
	case s.Local.Command.Package.Ecosystem == packages.PyPI && len(tree) > len(files):
		s.add("program", Warning, "it starts only if a dependency has a script of that name; "+tryIt, "%v", err)
	default:
		s.add("program", Error, "name a server's package and, where it has several programs, one of them", "%v", err)
	}
}

func (s *server) checkAdvisories(ctx context.Context, tree []*release) {
	level := Unchecked
	if s.RefuseUnchecked {
		level = Error
	}
	var public []advisory.Package
	releases := map[advisory.Package]*release{}
	for _, r := range tree {
		if r.opaque {
			s.add("advisory", Unchecked, tryIt, "%s bundles or locks its dependencies, so advisories on the versions that it uses are checked only once it is installed", r)
		}
		if s.registry.Public(r.Name) {
			pkg := advisory.Package{Ecosystem: r.Ecosystem, Name: r.Name, Version: r.version}
			public, releases[pkg] = append(public, pkg), r
		}
	}
	if private := len(tree) - len(public); private > 0 {
		s.add("advisory", level, fmt.Sprintf("if it only mirrors the public one, set `%s.mirror: true` in the dock's config", tree[0].Ecosystem),
			"advisories are not checked for %d of its packages, as they come from a private registry", private)
	}
	if len(public) == 0 {
		return
	}
	var found []advisory.Finding
	client, err := advisory.NewClient(s.Dialer)
	if err == nil {
		found, err = client.Check(ctx, public)
	}
	if err != nil {
		s.add("advisory", level, "let this machine reach OSV, or name a mirror of it in DOCK_OSV_URL", "advisories are not checked: %v", err)
	}
	for _, f := range found {
		s.reportAdvisory(f, releases[f.Package].by == nil)
	}
}

func (s *server) reportAdvisory(f advisory.Finding, own bool) {
	if f.NamedBy(s.AcceptAdvisories) {
		return
	}
	level, remedy := Warning, "choose another version or server"
	if f.Blocks(own) {
		level = Error
	}
	if own && f.Fixed != "" {
		remedy = "pin " + pinned(packages.Package{Ecosystem: f.Package.Ecosystem, Name: f.Package.Name}, f.Fixed) + " or later"
	}
	s.add("advisory", level, remedy+", or add "+f.ID+" to its `acceptAdvisories`", "%s", f)
}
