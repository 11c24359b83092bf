package spec

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// mapping is a field with fixed names in it. Read each with get, then call refuseUnknown.
type mapping struct {
	field
	entries []field
	known   []string
}

// mapping reports false when the field is left out or is something else.
func (f field) mapping(remedy string) (*mapping, bool) {
	return &mapping{field: f, entries: f.entries(remedy)}, f.is(mappingKind)
}

// isServer tells a server's mapping by a field that no other is asked for.
func (m *mapping) isServer() bool { return slices.Contains(m.known, "enabled") }

func (m *mapping) get(name string) field {
	m.known = append(m.known, name)
	if i := slices.IndexFunc(m.entries, func(f field) bool { return f.name == name }); i >= 0 {
		return m.entries[i]
	}
	return field{child{name: name, line: m.line}, entryPath(m.path, name), m.report}
}

func (m *mapping) refuseUnknown() {
	for _, entry := range m.entries {
		if !slices.Contains(m.known, entry.name) {
			entry.fail("unknown field", m.suggest(entry))
		}
	}
}

// synonyms are other tools' names for our fields.
var synonyms = map[string]string{
	"servers":      "mcpServers",
	"prompt":       "instructions",
	"systemprompt": "instructions",
	"apikey":       "key",
	"serverurl":    "url",
	"httpurl":      "url",
	"environment":  "env",
	"allowedtools": "tools",
	"includetools": "tools",
	"excludetools": "blockedTools",
	"cron":         "schedule",
	"tz":           "timezone",
	"branch":       "ref",
	"token":        "key",
	"repositories": "repos",
	"webhook":      "url",
	"maxtokens":    "maxOutputTokens",
	"maxturns":     "turns",
}

var separators = strings.NewReplacer("_", "", "-", "")

func (m *mapping) suggest(entry field) string {
	name := strings.ToLower(separators.Replace(entry.name))
	switch {
	case !plainName.MatchString(entry.name):
		return m.report.remedyAt(entry.line, quoteRemedy)
	case m.isServer() && name == "type":
		return "remove it: url makes a server remote, and command makes it local"
	case m.isServer() && name == "disabled":
		return "remove it, or write enabled: false"
	}
	best, distance := synonyms[name], 0
	if !slices.Contains(m.known, best) {
		best, distance = "", min(len(name)/2, 2)+1
	}
	for _, known := range m.known {
		if d := levenshtein.ComputeDistance(name, strings.ToLower(known)); d < distance {
			best, distance = known, d
		}
	}
	if best != "" {
		return "did you mean " + best + "?"
	}
	return "check its indentation, or use one of " + strings.Join(slices.Compact(slices.Sorted(slices.Values(m.known))), ", ")
}

// has looks for a field without making it known.
func (m *mapping) has(name string) bool {
	return slices.ContainsFunc(m.entries, func(f field) bool { return f.name == name })
}
