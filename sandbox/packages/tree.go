package packages

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"sleevedock/internal/printable"
)

// A Tree stands for all the releases in one install. [Store.Releases] lists them.
type Tree struct {
	// ID is the same for installs of the same packages and versions. It is empty where
	// nothing came from npm or PyPI.
	ID string

	own     []installed
	lock    string
	sources Sources
}

func (i install) tree() Tree {
	if len(i.Packages) == 0 {
		return Tree{}
	}
	digest := sha256.New()
	fmt.Fprintln(digest, i.Resolution)
	for _, pkg := range i.Packages {
		fmt.Fprintln(digest, pkg.Ecosystem, pkg.Name)
	}
	return Tree{ID: fmt.Sprintf("%x", digest.Sum(nil)[:16]), own: i.Packages, lock: i.Lock, sources: i.Sources}
}

// A Release is one version of a package in a tree.
type Release struct {
	Ecosystem, Name, Version string

	Own    bool // the command names it; the others are dependencies
	Public bool // it came from the public registry, or a declared mirror
}

// Releases lists a tree, each release once and the command's own first.
func (s *Store) Releases(ctx context.Context, tree Tree) ([]Release, error) {
	ecosystem := tree.own[0].Ecosystem
	sources, err := s.withMirror(ctx, ecosystem, tree.sources)
	if err != nil {
		return nil, err
	}
	var releases []Release
	for _, pkg := range tree.own {
		releases = append(releases, Release{ecosystem, pkg.Name, pkg.Resolved, true, sources.Public(pkg.Name)})
	}
	read := readNpmLock
	if ecosystem == PyPI {
		read = readPins
	}
	locked, err := read(tree.lock, sources)
	if err != nil {
		return nil, err
	}
	seen := map[[2]string]bool{}
	return slices.DeleteFunc(append(releases, locked...), func(r Release) bool {
		key := [2]string{r.Name, r.Version}
		defer func() { seen[key] = true }()
		return seen[key]
	}), nil
}

// withMirror takes in a mirror that was declared after the install. Any other change of settings
// says nothing of where the packages came from.
func (s *Store) withMirror(ctx context.Context, ecosystem string, then Sources) (Sources, error) {
	declared := map[string]bool{NPM: s.config.NPM.Mirror, PyPI: s.config.PyPI.Mirror}[ecosystem]
	if !declared || then.Public("") {
		return then, nil
	}
	now, err := s.config.Sources(ctx, ecosystem)
	if err != nil {
		return Sources{}, err
	}
	then.Main = slices.Clone(then.Main)
	for i, source := range then.Main {
		then.Main[i].Public = source.Public || slices.ContainsFunc(now.Main, func(s Source) bool { return s.Public && s.URL == source.URL })
	}
	return then, nil
}

func readNpmLock(text string, sources Sources) (releases []Release, err error) {
	var lock struct {
		Packages map[string]struct {
			Name, Version string // the name only where the folder has an alias
			InBundle      bool
		}
	}
	if json.Unmarshal([]byte(text), &lock) != nil {
		return nil, errors.New("the install's lock file cannot be read")
	}
	for _, dir := range slices.Sorted(maps.Keys(lock.Packages)) {
		entry := lock.Packages[dir]
		nesting := strings.Split("/"+dir, "/node_modules/")[1:]
		if len(nesting) == 0 || entry.Version == "" {
			continue // the project itself, or a link
		}
		folder := nesting[len(nesting)-1]
		name := folder
		if entry.Name != "" {
			name = entry.Name
		}
		// A bundled package came in the tarball of one around it, as did a file: dependency.
		bundledPrivately := !sources.Public(folder) || entry.InBundle && slices.ContainsFunc(nesting, func(outer string) bool { return !sources.Public(outer) })
		releases = append(releases, Release{Ecosystem: NPM, Name: printable.Line(name), Version: printable.Line(entry.Version), Public: sources.Public(name) && !bundledPrivately})
	}
	return releases, nil
}

func readPins(text string, sources Sources) (releases []Release, err error) {
	for line := range strings.Lines(text) {
		name, version, ok := strings.Cut(printable.Line(line), "==")
		if !ok {
			return nil, errors.New("the install's list of versions cannot be read")
		}
		releases = append(releases, Release{Ecosystem: PyPI, Name: canonicalPyPI(name), Version: strings.TrimSpace(version), Public: sources.Public(name)})
	}
	return releases, nil
}
