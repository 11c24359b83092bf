package spec

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/token"
)

// maxExpansion bounds what aliases may add to a spec, in bytes of text plus nodeWeight a node.
const (
	maxExpansion = 2 * MaxSize
	nodeWeight   = 64
)

type kind int

const (
	refusedKind kind = iota // already reported, so nothing more is said of it
	nullKind
	textKind
	listKind
	mappingKind
)

// node is a YAML value with its anchors and merges resolved. Numbers and booleans are text, as
// written: the field that reads one decides what it means.
type node struct {
	kind     kind
	text     string
	children []child
}

// child is an item of a list, or with a name, an entry of a mapping.
type child struct {
	name string
	line int
	node *node
}

// tree turns the parser's syntax tree into nodes.
type tree struct {
	*report
	anchors  map[string]anchor
	weight   int // of all that has been read, with aliases expanded
	expanded int // the part of weight that aliases added
}

type anchor struct {
	node   *node
	weight int
}

// resolve returns the document's root, or nil having reported why not.
func (r *report) resolve(document ast.Node) *node {
	t := tree{report: r, anchors: map[string]anchor{}}
	root := t.read(document, "")
	if t.expanded > maxExpansion {
		return nil
	}
	return root
}

func (t *tree) read(n ast.Node, path string) *node {
	t.weight += nodeWeight
	switch n := n.(type) {
	case nil, *ast.NullNode:
		return &node{kind: nullKind}
	case *ast.MappingNode:
		return t.mapping(n.Values, path)
	case *ast.SequenceNode:
		list := &node{kind: listKind}
		for i, item := range n.Values {
			list.children = append(list.children, child{line: lineOf(item), node: t.read(item, itemPath(path, i))})
		}
		return list
	case *ast.AnchorNode:
		before := t.weight
		value := t.read(n.Value, path)
		t.anchors[n.Name.GetToken().Value] = anchor{value, t.weight - before}
		return value
	case *ast.AliasNode:
		return t.alias(n, path)
	case *ast.TagNode:
		if n.Start.Value != string(token.StringTag) {
			return t.refuse(n, path, "YAML tags are not read", "put a value that starts with ! in quotes")
		}
		return t.read(n.Value, path)
	case *ast.LiteralNode:
		return t.scalar(n.Value.Value, lineOf(n), n.Value.GetToken(), path)
	case ast.ScalarNode:
		value := n.GetToken()
		if value.Type == token.StringType && curlyQuoted.MatchString(value.Value) && path != "instructions" && path != "schedule.task" {
			return t.refuse(n, path, "is in curly quotes, which YAML keeps as text", "replace them with straight ones")
		}
		return t.scalar(value.Value, lineOf(n), value, path)
	}
	return t.refuse(n, path, "is not a value that a spec can hold", "write text, a list or a mapping")
}

var curlyQuoted = regexp.MustCompile(`^[“„‘].*[”“’]$`)

func (t *tree) scalar(text string, line int, source *token.Token, path string) *node {
	t.weight += len(text)
	if proseHoldsKey(text) {
		t.refuseKey(line, line+strings.Count(strings.TrimSpace(source.Origin), "\n")+1, path)
		return &node{}
	}
	return &node{kind: textKind, text: text}
}

func (t *tree) alias(n *ast.AliasNode, path string) *node {
	target, ok := t.anchors[n.Value.GetToken().Value]
	switch {
	case !ok:
		return t.refuse(n, path, "is an alias, and no anchor above it has that name", "put a value that starts with * in quotes")
	case t.expanded > maxExpansion:
		return &node{}
	}
	t.weight += target.weight
	if t.expanded += target.weight; t.expanded > maxExpansion {
		return t.refuse(n, path, "aliases expand to more than 2 MB", "use fewer aliases")
	}
	return target.node
}

// mapping puts merged entries after the mapping's own, which override them wherever << stands.
func (t *tree) mapping(entries []*ast.MappingValueNode, path string) *node {
	result := &node{kind: mappingKind}
	lines := map[string]int{}
	var merged []child
	for _, entry := range entries {
		if entry.Key.IsMergeKey() {
			merged = append(merged, t.merge(entry, path)...)
			continue
		}
		key := t.read(entry.Key, path)
		if key.kind != textKind {
			if key.kind != refusedKind {
				t.refuse(entry.Key, path, "a field's name must be text", "put the name in quotes")
			}
			continue
		}
		at := entryPath(path, key.text)
		value := t.read(entry.Value, at)
		if first, ok := lines[key.text]; ok {
			t.refuse(entry.Key, at, fmt.Sprintf("is already set on line %d", first), "keep one of the two; each item of a list starts with a dash")
			continue
		}
		lines[key.text] = lineOf(entry.Key)
		result.children = append(result.children, child{key.text, lineOf(entry.Key), value})
	}
	for _, entry := range merged {
		if _, ok := lines[entry.name]; !ok {
			lines[entry.name] = entry.line
			result.children = append(result.children, entry)
		}
	}
	return result
}

func (t *tree) merge(entry *ast.MappingValueNode, path string) (entries []child) {
	value := t.read(entry.Value, path)
	sources := []child{{node: value}}
	if value.kind == listKind {
		sources = value.children
	}
	for _, source := range sources {
		switch source.node.kind {
		case mappingKind:
			entries = append(entries, source.node.children...)
		case refusedKind:
		default:
			t.refuse(entry.Key, path, "<< merges only mappings", "give it the alias of a mapping")
		}
	}
	return entries
}

func (t *tree) refuse(n ast.Node, path, message, remedy string) *node {
	t.add(Problem{Line: lineOf(n), Field: path, Message: message, Remedy: remedy})
	return &node{}
}

func lineOf(n ast.Node) int {
	return n.GetToken().Position.Line
}

func itemPath(list string, index int) string {
	return fmt.Sprintf("%s[%d]", list, index)
}

var plainName = regexp.MustCompile(`^[\w.$-]{1,64}$`)

// entryPath hides an odd name, as a slip in typing can make a key part of one.
func entryPath(mapping, name string) string {
	if !plainName.MatchString(name) || looksRandom(name) || proseHoldsKey(name) {
		name = "(name not shown)"
	}
	if mapping == "" {
		return name
	}
	return mapping + "." + name
}
