// Package importer turns another tool's MCP config into a spec.
//
// [Import] reads the file (files.go), takes each server's entry (entry.go), unwraps its launcher
// (launcher.go), sorts its values into plain ones and keys (server.go, values.go) and writes YAML
// (yaml.go). Each server is checked by spec.Parse on its own, so one that cannot be carried over
// costs only itself.
//
// The only place where a [Result] holds a key is Key.Value, which cannot be printed. Notes and errors
// name fields, and never repeat their values.
package importer

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"sleevedock/dock/spec"
	"sleevedock/sealing"
)

// maxServers is what one stack takes.
const maxServers = 10

// Options adjust an import.
type Options struct {
	Only   []string                 // the servers to take, by their names in the spec; empty: all
	Getenv func(name string) string // fills the placeholders in keys; nil: they stay without a value
}

// Result is what came of a file.
type Result struct {
	Spec    string   // passes spec.Parse; empty if no server could be carried over
	Servers []string // those in Spec
	NoRoom  []string // those left for another stack, to be asked for with Options.Only
	Keys    []Key
	Notes   []Note
}

// A Key is one that the spec names. Each belongs to one server.
type Key struct {
	sealing.Key
	Server  string
	Source  string // where its value is, as in "$GITHUB_TOKEN"
	Missing error  // why Value is not set
}

// A Note tells of something that was changed or left behind.
type Note struct {
	Server  string
	Text    string
	Skipped bool // the whole server was
}

// Import converts the config at path. It fails only if the file as a whole cannot be used.
func Import(path string, options Options) (*Result, error) {
	entries, notes, err := readEntries(path)
	if err != nil {
		return nil, err
	}
	nameEntries(entries)
	for _, name := range options.Only {
		if !slices.ContainsFunc(entries, func(e entry) bool { return e.name == name }) {
			return nil, fmt.Errorf("%s has no server that imports as %q", path, name)
		}
	}
	// The first pass learns the file's keys, to know them where they stand under an innocent name.
	// Both take every server, so that a key's name does not depend on which are chosen.
	known := map[string]bool{}
	convertAll(entries, known, nil)
	servers := slices.DeleteFunc(convertAll(entries, known, options.Getenv), func(s *server) bool {
		return len(options.Only) > 0 && !slices.Contains(options.Only, s.name)
	})
	return assemble(servers, notes), nil
}

func convertAll(entries []entry, known map[string]bool, getenv func(string) string) []*server {
	keyNames := names{}
	servers := make([]*server, len(entries))
	for i, e := range entries {
		servers[i] = &server{entry: e, known: known, keyNames: keyNames, getenv: getenv}
		servers[i].err = servers[i].convert()
	}
	return servers
}

// assemble gives the stack's places to enabled servers first.
func assemble(servers []*server, notes []Note) *Result {
	result := &Result{Notes: notes}
	var chosen []*server
	for _, disabled := range []bool{false, true} {
		for _, s := range servers {
			if s.err != nil || s.disabled != disabled {
				continue
			}
			if len(chosen) < maxServers && check(append(chosen, s)...) == nil {
				chosen = append(chosen, s)
			}
		}
	}
	var inOrder []*server
	for _, s := range servers {
		switch {
		case s.err != nil:
			result.Notes = append(result.Notes, Note{s.name, s.err.Error(), true})
		case !slices.Contains(chosen, s):
			result.NoRoom = append(result.NoRoom, s.name)
		default:
			inOrder = append(inOrder, s)
			result.Servers, result.Keys = append(result.Servers, s.name), append(result.Keys, s.keys...)
			for _, text := range s.notes {
				result.Notes = append(result.Notes, Note{Server: s.name, Text: text})
			}
		}
	}
	if len(inOrder) > 0 {
		result.Spec = render(inOrder)
	}
	return result
}

// check returns the first reason why the servers do not make a spec.
func check(servers ...*server) error {
	_, problems := spec.Parse("imported.yaml", []byte(render(servers)))
	for _, p := range problems {
		if p.Warning {
			continue
		}
		_, field, _ := strings.Cut(p.Field, ".")
		if field == "" || looksRandom(field) {
			field = "the entry"
		}
		return errors.New(field + ": " + p.Message + "; " + p.Remedy)
	}
	return nil
}

// names hands out names that differ, whatever their case.
type names map[string]bool

func (n names) claim(wanted string, limit int) string {
	name := shorten(wanted, limit)
	for i := 2; n[strings.ToLower(name)]; i++ {
		suffix := fmt.Sprint("-", i)
		name = shorten(wanted, limit-len(suffix)) + suffix
	}
	n[strings.ToLower(name)] = true
	return name
}

func shorten(name string, limit int) string {
	if len(name) <= limit {
		return name
	}
	return strings.TrimRight(name[:limit], "-")
}

const maxServerName = 40

var (
	legalName = regexp.MustCompile(`^\w[\w-]{0,39}$`)
	accent    = regexp.MustCompile(`\p{Mn}`)
	nonWord   = regexp.MustCompile(`[^a-z0-9]+`)
)

func slug(text string) string {
	text = accent.ReplaceAllString(norm.NFD.String(strings.ToLower(text)), "")
	return strings.Trim(nonWord.ReplaceAllString(text, "-"), "-")
}

// nameEntries lets every legal name stand, and then finds free ones for the rest. Projects that
// share a name each add their own, so that their order cannot hand one the other's keys.
func nameEntries(entries []entry) {
	taken := names{"dock": true}
	uses := map[string]int{}
	for _, e := range entries {
		uses[slug(e.name)]++
	}
	shared := func(e *entry) bool { return e.project != "" && uses[slug(e.name)] > 1 }
	var rest []*entry
	for i := range entries {
		if e := &entries[i]; legalName.MatchString(e.name) && !taken[strings.ToLower(e.name)] && !looksRandom(e.name) && !shared(e) {
			taken.claim(e.name, maxServerName)
		} else {
			rest = append(rest, e)
		}
	}
	for _, e := range rest {
		wanted := slug(e.name)
		if wanted == "" || looksRandom(e.name) {
			wanted = "server"
		}
		if shared(e) && !looksRandom(e.project) {
			wanted = slug(wanted + " " + e.project)
		}
		e.note("renamed from %s, as a name must be unique and of letters, digits, _ and -", quote(e.name))
		e.name = taken.claim(wanted, maxServerName)
	}
}
