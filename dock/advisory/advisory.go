// Package advisory asks OSV (osv.dev) what is known against releases of npm and PyPI packages.
//
//	client, err := advisory.NewClient(dialer)
//	...
//	findings, err := client.Check(ctx, []advisory.Package{{Ecosystem: "npm", Name: "left-pad", Version: "1.3.0"}})
//
// Every name given to [Client.Check] is sent, so the caller leaves out those of a private registry.
// An error means unchecked, never clean. [Finding.Blocks] says which findings keep a server from its
// first start, and a [Report] is what a dock remembers of a tree between checks.
package advisory

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// A Package is one release.
type Package struct {
	Ecosystem string `json:"ecosystem"` // packages.NPM or packages.PyPI
	Name      string `json:"name"`
	Version   string `json:"version"`
}

func (p Package) String() string { return p.Name + " " + p.Version }

// A Severity is one of CVSS's ratings.
type Severity string

// The severities, from the least.
const (
	Unrated  Severity = "unrated"
	Low      Severity = "low"
	Medium   Severity = "medium"
	High     Severity = "high"
	Critical Severity = "critical"
)

var severities = []Severity{Unrated, Low, Medium, High, Critical}

func (s Severity) rank() int { return slices.Index(severities, s) }

func (s Severity) orWorse(other Severity) Severity {
	if other.rank() > s.rank() {
		return other
	}
	return s
}

// A Finding is one advisory on one release. Its text is on one line, and safe to print.
type Finding struct {
	ID        string   `json:"id"`
	Aliases   []string `json:"aliases,omitempty"`
	Package   Package  `json:"package"`
	Severity  Severity `json:"severity"`
	Malicious bool     `json:"malicious,omitempty"`
	Summary   string   `json:"summary,omitempty"`
	Fixed     string   `json:"fixed,omitempty"` // the next version without it, if there is one
}

func (f Finding) String() string {
	kind := string(f.Severity)
	if f.Malicious {
		kind = "malicious"
	}
	if f.Fixed != "" {
		kind += ", fixed in " + f.Fixed
	}
	return strings.TrimSuffix(fmt.Sprintf("%s in %s (%s): %s", f.ID, f.Package, kind, f.Summary), ": ")
}

// Blocks reports whether the finding keeps a server from its first start, unless it is accepted.
// own says that it is on the server's own package, and not on a dependency.
func (f Finding) Blocks(own bool) bool { return f.Malicious || own && f.Severity.rank() >= High.rank() }

// NamedBy reports whether ids hold the finding's id or one of its aliases, in any case.
func (f Finding) NamedBy(ids []string) bool {
	return slices.ContainsFunc(f.names(), func(name string) bool {
		return slices.ContainsFunc(ids, func(id string) bool { return strings.EqualFold(id, name) })
	})
}

func (f Finding) names() []string { return append([]string{f.ID}, f.Aliases...) }

// merge makes one finding of those that several databases have for the same flaw in the same
// release, and puts the worst first.
func merge(findings []Finding) []Finding {
	byPackage := map[Package][]Finding{}
	for _, next := range findings {
		var others []Finding
		for _, known := range byPackage[next.Package] {
			if known.NamedBy(next.names()) {
				next = known.join(next)
			} else {
				others = append(others, known)
			}
		}
		byPackage[next.Package] = append(others, next)
	}
	var merged []Finding
	for _, list := range byPackage {
		merged = append(merged, list...)
	}
	slices.SortFunc(merged, func(a, b Finding) int {
		return cmp.Or(b.weight()-a.weight(), cmp.Compare(a.Package.String(), b.Package.String()), cmp.Compare(a.ID, b.ID))
	})
	return merged
}

func (f Finding) weight() int {
	if f.Malicious {
		return len(severities)
	}
	return f.Severity.rank()
}

// join keeps the id of the worse of two findings.
func (f Finding) join(other Finding) Finding {
	if other.weight() > f.weight() {
		f, other = other, f
	}
	names := slices.Compact(slices.Sorted(slices.Values(slices.Concat(f.names(), other.names()))))
	f.Aliases = slices.DeleteFunc(names, func(name string) bool { return name == f.ID })
	f.Severity = f.Severity.orWorse(other.Severity)
	f.Summary, f.Fixed = cmp.Or(f.Summary, other.Summary), cmp.Or(f.Fixed, other.Fixed)
	return f
}
