package check

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"sleevedock/sandbox/packages"
)

// maxReleases bounds the walk of one server's dependencies.
const maxReleases = 2000

// A need is a package that a command or a release asks for.
type need struct {
	packages.Package
	by       *release // nil: the command names it
	optional bool     // an install goes on without it
}

// A release is the version of a package that an install would take.
type release struct {
	need
	version string
	needs   []need
	loose   bool // the installer may take another version, so its faults are not certain
	opaque  bool // only its archive says which versions of its dependencies it uses

	deprecated string
	newest     time.Time         // the package's last release, if the registry says
	programs   map[string]string // the file of each; nil if unknown
}

// String says which release it is, and what brings it in.
func (r *release) String() string { return r.describe(r.Name + " " + r.version) }

func (n need) describe(title string) string {
	if n.by == nil {
		return title
	}
	return fmt.Sprintf("%s (needed by %s)", title, n.by.Name)
}

// level is how sure a fault of what is needed is to stop the install.
func (n need) level() Level {
	if n.optional || n.by != nil && n.by.loose {
		return Warning
	}
	return Error
}

// An ecosystem reads one kind of registry, and reports what it finds wrong on the way.
type ecosystem interface {
	// resolve picks releases for needs of one name. It leaves out those that would not be installed.
	resolve(ctx context.Context, needs []need) []*release
	// meets reports whether a release that is already picked serves a need of its name.
	meets(picked *release, n need) bool
}

// walk lists the releases that a command installs, its own first. It goes a level at a time, and
// leaves what is optional to the end, so the answer does not depend on which request is quickest.
func (s *server) walk(ctx context.Context, registry ecosystem) (tree []*release) {
	var level, optional []need
	for _, pkg := range s.Local.Command.Packages() {
		level = append(level, need{Package: pkg})
	}
	picked, asked := map[string][]*release{}, map[packages.Package]bool{}
	for len(level)+len(optional) > 0 {
		if len(level) == 0 {
			level, optional = optional, nil
		}
		byName := map[string][]need{}
		for _, n := range level {
			if !asked[n.Package] && !slices.ContainsFunc(picked[n.Name], func(r *release) bool { return registry.meets(r, n) }) {
				asked[n.Package], byName[n.Name] = true, append(byName[n.Name], n)
			}
		}
		if len(asked) > maxReleases {
			s.add("registry", Unchecked, tryIt, "it needs over %d packages, and the rest were not read", maxReleases)
			break
		}
		level = nil
		for _, r := range resolveAll(ctx, registry, byName) {
			tree, picked[r.Name] = append(tree, r), append(picked[r.Name], r)
			for _, n := range r.needs {
				if n.by, n.optional = r, n.optional || r.optional; n.optional {
					optional = append(optional, n)
				} else {
					level = append(level, n)
				}
			}
		}
	}
	return tree
}

func resolveAll(ctx context.Context, registry ecosystem, byName map[string][]need) []*release {
	found := make([][]*release, len(byName))
	var group errgroup.Group
	group.SetLimit(requestsAtOnce)
	for i, name := range slices.Sorted(maps.Keys(byName)) {
		group.Go(func() error {
			found[i] = registry.resolve(ctx, byName[name])
			return nil
		})
	}
	_ = group.Wait() // faults are findings
	return slices.Concat(found...)
}
