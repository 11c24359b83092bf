package advisory

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	cvss30 "github.com/pandatix/go-cvss/30"
	cvss31 "github.com/pandatix/go-cvss/31"
	cvss40 "github.com/pandatix/go-cvss/40"
	"github.com/tidwall/gjson"

	"sleevedock/internal/printable"
	"sleevedock/sandbox/packages"
)

const (
	longestText = 200
	maxAliases  = 50
	// embeddedMalice is the weakness under which GitHub's database files malware.
	embeddedMalice = "CWE-506"
)

// An entry is an advisory in OSV's schema.
type entry struct {
	ID, Summary, Withdrawn string
	Aliases                []string
	Affected               []affected
	ratings
}

type affected struct {
	Package named
	Ranges  []struct {
		Type   string
		Events []struct{ Fixed string }
	}
	ratings
}

// ratings may stand on an entry, or on each package that it affects.
type ratings struct {
	Severity  []struct{ Score string }
	Database  json.RawMessage `json:"database_specific"` // each database has its own shape
	Ecosystem json.RawMessage `json:"ecosystem_specific"`
}

func (e *entry) withdrawn() bool { return e.Withdrawn != "" }

func (e *entry) finding(release Package) Finding {
	f := Finding{ID: brief(e.ID), Package: release, Severity: e.worst(), Summary: brief(e.Summary)}
	for _, alias := range e.Aliases[:min(len(e.Aliases), maxAliases)] {
		f.Aliases = append(f.Aliases, brief(alias))
	}
	f.Malicious = slices.ContainsFunc(f.names(), func(id string) bool { return strings.HasPrefix(id, "MAL-") }) ||
		slices.ContainsFunc(gjson.GetBytes(e.Database, "cwe_ids").Array(), func(id gjson.Result) bool { return id.Str == embeddedMalice })
	var fixes []string
	for _, a := range e.Affected {
		if a.names(release) {
			f.Severity, fixes = f.Severity.orWorse(a.worst()), append(fixes, a.fixes()...)
		}
	}
	f.Fixed = brief(nextFix(release.Version, fixes))
	return f
}

func brief(text string) string { return printable.Shorten(printable.Line(text), longestText) }

func (a affected) names(release Package) bool {
	return a.Package.Ecosystem == ecosystems[release.Ecosystem] &&
		packages.CanonicalName(release.Ecosystem, a.Package.Name) == packages.CanonicalName(release.Ecosystem, release.Name)
}

func (a affected) fixes() (versions []string) {
	for _, span := range a.Ranges {
		for _, event := range span.Events {
			if event.Fixed != "" && span.Type != "GIT" {
				versions = append(versions, event.Fixed)
			}
		}
	}
	return versions
}

// nextFix picks the nearest fix above a version, as a flaw is often fixed once in each line of
// releases. Where it cannot order them, as with Python's 1.0rc1, it names them all.
func nextFix(version string, fixes []string) string {
	current, err := semver.NewVersion(version)
	var nearest *semver.Version
	for _, text := range fixes {
		fix, fixErr := semver.NewVersion(text)
		if err != nil || fixErr != nil {
			return strings.Join(fixes, " or ")
		}
		if fix.GreaterThan(current) && (nearest == nil || fix.LessThan(nearest)) {
			nearest = fix
		}
	}
	if nearest == nil {
		return ""
	}
	return nearest.Original()
}

var labels = map[string]Severity{"LOW": Low, "MODERATE": Medium, "MEDIUM": Medium, "HIGH": High, "CRITICAL": Critical}

// worst takes the highest rating, since databases and versions of CVSS often disagree.
func (r ratings) worst() Severity {
	said := []string{gjson.GetBytes(r.Database, "severity").Str, gjson.GetBytes(r.Ecosystem, "severity").Str}
	for _, rated := range r.Severity {
		label, _ := cvss40.Rating(score(rated.Score)) // CVSS 3 has the same scale
		said = append(said, label)
	}
	worst := Unrated
	for _, label := range said {
		worst = worst.orWorse(labels[strings.ToUpper(label)])
	}
	return worst
}

// score is 0 for what is no CVSS 3 or 4 vector.
func score(vector string) float64 {
	if parsed, err := cvss40.ParseVector(vector); err == nil {
		return parsed.Score()
	}
	if parsed, err := cvss31.ParseVector(vector); err == nil {
		return parsed.BaseScore()
	}
	if parsed, err := cvss30.ParseVector(vector); err == nil {
		return parsed.BaseScore()
	}
	return 0
}
