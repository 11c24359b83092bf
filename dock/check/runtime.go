package check

import (
	"iter"
	"slices"
	"strings"

	"sleevedock/sandbox/images"
	"sleevedock/sandbox/packages"
)

// A runtime is the versions of a language that a server could be given.
type runtime struct {
	images.Offer
	title string
	named bool // the dock's config names an image, whose version and libc are not known here
	fits  func(declared, version string) bool
}

// within keeps the versions in the range that a command asks for.
func (r runtime) within(wanted string) runtime {
	if wanted != "" {
		r.Versions = slices.DeleteFunc(slices.Clone(r.Versions), func(version string) bool { return !r.fits(wanted, version) })
		r.Summary += ", and the command asks for " + wanted
	}
	return r
}

// first gives the version that a package would run on, or "" if none fits or it is not known.
func (r runtime) first(declared string) string {
	if i := slices.IndexFunc(r.Versions, func(version string) bool { return r.fits(declared, version) }); i >= 0 && !r.named {
		return r.Versions[i]
	}
	return ""
}

// checkRuntime takes the range that a release declares, and those of all releases, newest first.
func (s *server) checkRuntime(r *release, have runtime, declared string, releases iter.Seq2[string, string]) {
	if have.named && declared != "" {
		s.add("runtime", Unchecked, tryIt, "%s needs %s %s, and the image that the dock's config names was not opened", r, have.title, declared)
	}
	if have.named || have.first(declared) != "" {
		return
	}
	remedy := "install such a " + have.title + " on the dock's machine, or name an image in its config"
	for version, other := range releases {
		if have.first(other) != "" {
			remedy = "pin " + pinned(r.Package, version) + ", the newest version that fits, or " + remedy
			break
		}
	}
	s.add("runtime", Error, remedy, "%s needs %s, and there is %s", r, strings.TrimSpace(have.title+" "+declared), have.Summary)
}

// pinned writes a package at one version, as a spec's args take it.
func pinned(pkg packages.Package, version string) string {
	if pkg.Version = version; pkg.Ecosystem == packages.PyPI {
		pkg.Version = "==" + version
	}
	return pkg.String()
}
