package importer

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"sleevedock/dock/spec/importer/document"
)

const maxEntries = 200

// A found is a server's settings, and where in the file they were.
type found struct {
	node     *document.Node
	project  string // of ~/.claude.json
	disabled bool   // by that project
}

// readEntries returns every server of a file, and notes on what it includes in vain.
func readEntries(path string) ([]entry, []Note, error) {
	root, err := readDocument(path)
	if err != nil {
		return nil, nil, err
	}
	all, notes := findServers(root), []Note(nil)
	// Only the named file's includes are followed, as in Crucible, so they cannot loop.
	for _, target := range includes(root) {
		included, err := readIncluded(path, target)
		if err != nil {
			notes = append(notes, Note{Server: "include", Text: err.Error(), Skipped: true})
			continue
		}
		if len(includes(included)) > 0 {
			notes = append(notes, Note{Server: "include", Text: "an included file's own includes are not followed; import that file by itself", Skipped: true})
		}
		all = append(all, findServers(included)...)
	}
	switch {
	case len(all) > maxEntries:
		return nil, nil, fmt.Errorf("%s has %d servers, and the limit is %d; split it", path, len(all), maxEntries)
	case len(all)+len(notes) == 0:
		return nil, nil, fmt.Errorf("%s has no MCP servers: they belong under mcpServers, servers, mcp_servers or mcp.servers", path)
	}
	var entries, seen []entry
	for _, f := range all {
		e := readEntry(f.node)
		e.disabled = e.disabled || f.disabled
		if slices.ContainsFunc(seen, func(other entry) bool { return reflect.DeepEqual(e, other) }) {
			continue // the same server in another project
		}
		seen = append(seen, e)
		if e.project = f.project; e.project != "" {
			e.note("comes from the project %s", quote(e.project))
		}
		entries = append(entries, e)
	}
	return entries, notes, nil
}

func readDocument(path string) (*document.Node, error) {
	data, err := document.Read(path)
	if err != nil {
		return nil, err
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	var root *document.Node
	switch start := bytes.TrimSpace(text); {
	case err != nil:
	case strings.EqualFold(filepath.Ext(path), ".json") || bytes.HasPrefix(start, []byte("{")) || bytes.HasPrefix(start, []byte("/")):
		root, err = document.JSON(text)
	default:
		root, _, err = document.TOML(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")))
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return root, nil
}

// sections are where the tools keep their servers.
var sections = [][]string{
	{"mcpServers"},         // Claude Desktop, Claude Code, Cursor
	{"servers"},            // VS Code's mcp.json, a file that Crucible includes
	{"mcp", "servers"},     // VS Code's settings.json, Crucible
	{"gateway", "servers"}, // Crucible
	{"mcp_servers"},        // Codex
}

func findServers(root *document.Node) (all []found) {
	for _, section := range sections {
		for _, node := range root.Get(section...).Children {
			all = append(all, found{node: node})
		}
	}
	for _, project := range root.Get("projects").Children {
		off := map[string]bool{}
		for _, name := range project.Get("disabledMcpServers").Children {
			off[name.Text] = true
		}
		for _, node := range project.Get("mcpServers").Children {
			all = append(all, found{node, baseName(project.Name), off[node.Name]})
		}
	}
	return all
}

// baseName is the last part of a path from any system.
func baseName(path string) string {
	path = strings.TrimRight(path, `/\`)
	return path[strings.LastIndexAny(path, `/\`)+1:]
}

// includes lists the files of Crucible's `[include] mcp = "PATH"` and `mcp = "{file:PATH}"`.
func includes(root *document.Node) (paths []string) {
	for _, section := range []string{"mcp", "gateway"} {
		if path := root.Get("include", section).Text; path != "" {
			paths = append(paths, path)
		}
		if path, ok := strings.CutPrefix(root.Get(section).Text, "{file:"); ok {
			paths = append(paths, strings.TrimSuffix(path, "}"))
		}
	}
	return paths
}

func readIncluded(from, target string) (*document.Node, error) {
	path := target
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		home, err := os.UserHomeDir()
		if err != nil {
			return nil, err
		}
		path = filepath.Join(home, rest)
	} else if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(from), path)
	}
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil, fmt.Errorf("there is no file at %s; a relative path starts at the config's folder", quote(target))
	}
	return readDocument(path)
}
