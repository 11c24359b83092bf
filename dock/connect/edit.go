package connect

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"sleevedock/dock/spec/importer/document"
)

var firstIndent = regexp.MustCompile(`(?m)^([ \t]+)"`)

func member(name, value string) string { return quote(name) + ": " + value }

// editJSON puts a new member first in its object, where it needs no comma from its neighbours.
func (c Client) editJSON(text []byte, root *document.Node, entry Entry) []byte {
	step := "  "
	if match := firstIndent.FindSubmatch(text); match != nil {
		step = string(match[1])
	}
	line := func(depth int) string { return "\n" + strings.Repeat(step, depth) }
	object := func(depth int, members ...string) string {
		return "{" + line(depth+1) + strings.Join(members, ","+line(depth+1)) + line(depth) + "}"
	}
	splice := func(start, end int, addition string) []byte {
		return slices.Concat(text[:start], withLineEnds(text, addition), text[end:])
	}
	insert := func(into *document.Node, depth int, addition string) []byte {
		if len(into.Children) > 0 {
			addition += ","
		} else if !bytes.Contains(text[into.Start:into.End], []byte("\n")) {
			addition += line(depth)
		}
		return splice(into.Start+1, into.Start+1, line(depth+1)+addition)
	}

	fields := entry.fields(member)
	if c.typed {
		fields = slices.Insert(fields, 0, member("type", `"stdio"`))
	}
	value := object(2, fields...)
	servers := object(1, member(entry.Name, value))
	section := root.Get(c.section)
	switch existing := section.Get(entry.Name); {
	case existing.End > 0:
		return splice(existing.Start, existing.End, value)
	case section.Kind == document.Table:
		return insert(section, 1, member(entry.Name, value))
	case section.End > 0: // null
		return splice(section.Start, section.End, servers)
	case root.Kind == document.Table:
		return insert(root, 0, member(c.section, servers))
	}
	return splice(0, 0, object(0, member(c.section, servers))+"\n")
}

// editTOML drops the lines of an entry of the same name, and adds the new one at the end, where its
// header cannot claim another table's settings.
func (c Client) editTOML(text []byte, statements []document.Statement, entry Entry) []byte {
	var kept []byte
	var from int
	for _, s := range statements {
		if len(s.Path) >= 2 && s.Path[0] == c.section && s.Path[1] == entry.Name {
			kept, from = append(kept, text[from:s.Start]...), s.End
		}
	}
	kept = append(kept, text[from:]...)

	var gap string
	switch ending := string(bytes.ReplaceAll(kept[max(len(kept)-4, 0):], []byte("\r"), nil)); {
	case ending == "" || strings.HasSuffix(ending, "\n\n"):
	case strings.HasSuffix(ending, "\n"):
		gap = "\n"
	default:
		gap = "\n\n"
	}
	fields := entry.fields(func(name, value string) string { return name + " = " + value })
	return append(kept, withLineEnds(text, gap+"["+c.section+"."+entry.Name+"]\n"+strings.Join(fields, "\n")+"\n")...)
}
