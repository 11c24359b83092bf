package call

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"sleevedock/dock/spec"
	"sleevedock/mcpclient"
	"sleevedock/sealing"
)

// An entry is one of a server's tools, masked and repaired. It passes from
// table to table while the list and the keys stay the same, and only Update touches it.
type entry struct {
	name, maskedName string
	withheld         error
	nameless         []byte // its definition
	tool             Tool   // as last listed
}

// entriesOf prepares a source's tools, unless the table before has already done so.
func (t *table) entriesOf(s source, before *table) []entry {
	if before != nil && before.config.Masker == t.config.Masker {
		if old := before.source(s.Name); old != nil && old.Credentials == s.Credentials && slices.EqualFunc(old.status.Tools, s.status.Tools, sameTool) {
			return old.entries
		}
	}
	entries := make([]entry, len(s.status.Tools))
	for i, tool := range s.status.Tools {
		entries[i] = newEntry(s.Server, tool, t.config.Masker)
	}
	return entries
}

func sameTool(a, b mcpclient.Tool) bool {
	return a.Flaw == b.Flaw && bytes.Equal(a.Definition, b.Definition)
}

func newEntry(server Server, tool mcpclient.Tool, masker *sealing.Masker) entry {
	e := entry{name: tool.Name, maskedName: masker.Mask(tool.Name)}
	if tool.Name == "" {
		tool.Flaw = "it has no name"
	}
	if tool.Flaw != "" {
		e.withheld = fmt.Errorf("%.300s", masker.Mask(tool.Flaw))
		return e
	}
	e.nameless, e.withheld = repairTool(tool.Definition, copier{masker: masker, masksCredentials: server.Credentials != Allow})
	definition := gjson.ParseBytes(e.nameless)
	e.tool = Tool{
		Server: server.Name, ReadOnly: tool.ReadOnly, Description: definition.Get("description").Str,
		InputSchema: json.RawMessage(definition.Get("inputSchema").Raw),
	}
	return e
}

func (e *entry) listedAs(name string) Tool {
	if e.tool.Name != name {
		e.tool.Name, e.tool.Definition = name, json.RawMessage(prepend(`"name":"`+name+`"`, string(e.nameless))) // a listed name needs no escapes
	}
	return e.tool
}

func (s *source) withhold(e *entry, reason error) {
	s.warnings = append(s.warnings, fmt.Sprintf("the tool %.64q is withheld: %v", e.maskedName, reason))
}

// shownWarnings keeps one server's list from burying the faults of others.
const shownWarnings = 20

// Warnings says, masked, which of a server's tools are withheld and why, and
// what in its Expected, Blocked and Guarded it lacks.
func (p *Path) Warnings(server string) []string {
	t := p.table.Load()
	s := t.source(server)
	if s == nil || s.status.State != mcpclient.Ready && len(s.status.Tools) == 0 {
		return nil
	}
	warnings := slices.Clone(s.warnings[:min(len(s.warnings), shownWarnings)])
	if more := len(s.warnings) - shownWarnings; more > 0 {
		warnings = append(warnings, fmt.Sprintf("%d more tools are withheld", more))
	}
	warnings = append(warnings, s.withheldLists()...)
	if _, err := p.ToolChanges(server); err != nil {
		warnings = append(warnings, "its tools cannot be held to their pins: "+err.Error())
	}
	for _, name := range s.Expected {
		if !isGlob(name) && !s.has(name) {
			warnings = append(warnings, fmt.Sprintf("`tools` names %q, which the server does not have", t.config.Masker.Mask(name)))
		}
	}
	for _, name := range s.Blocked {
		if !isGlob(name) && !s.has(name) {
			warnings = append(warnings, fmt.Sprintf("`blockedTools` names %q, which the server does not have, so it blocks nothing", t.config.Masker.Mask(name)))
		}
	}
	for _, pattern := range s.Guarded {
		switch shown := t.config.Masker.Mask(pattern); {
		case s.has(pattern):
		case isGlob(pattern):
			warnings = append(warnings, fmt.Sprintf("`approve` has %q, which matches none of the server's tools, so it holds no call back", shown))
		default:
			warnings = append(warnings, fmt.Sprintf("`approve` names %q, which the server does not have, so all its calls wait for approval: "+
				"give the server's own name for the tool, with no prefix", shown))
		}
	}
	return warnings
}

func isGlob(pattern string) bool { return strings.ContainsAny(pattern, `*?[\`) }

// has reports whether a pattern of the spec matches any of the server's tools, offered or not.
func (s *source) has(pattern string) bool {
	narrowed := spec.Server{Tools: []string{pattern}}
	return slices.ContainsFunc(s.status.Tools, func(tool mcpclient.Tool) bool { return narrowed.Offers(tool.Name) })
}
