package pins

import (
	"bytes"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"sleevedock/sealing"
)

// A node is a JSON value. It keeps numbers as they were written, and members that
// repeat a name, since readers differ over which of those counts.
type node struct {
	name     string // in its object
	kind     jsontext.Kind
	text     string // a string's value, or a literal
	children []node
}

// parse reads a definition with its keys masked, and with the order and white space that mean nothing evened out.
func parse(definition []byte, masker *sealing.Masker) node {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(definition), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	root, err := read(decoder, "", masker)
	if err != nil {
		return node{kind: '"', text: masker.Mask(string(definition))}
	}
	return root
}

func read(decoder *jsontext.Decoder, name string, masker *sealing.Masker) (node, error) {
	token, err := decoder.ReadToken()
	if err != nil {
		return node{}, err
	}
	n := node{name: name, kind: token.Kind()}
	if n.kind != '{' && n.kind != '[' {
		written := token.String()
		if n.text = masker.Mask(written); n.text != written {
			n.kind = '"'
		}
		if name == "description" {
			n.text = strings.Join(strings.Fields(n.text), " ")
		}
		return n, nil
	}
	for next := decoder.PeekKind(); next != '}' && next != ']'; next = decoder.PeekKind() {
		member := ""
		if n.kind == '{' {
			if token, err = decoder.ReadToken(); err != nil {
				return node{}, err
			}
			member = masker.Mask(token.String())
		}
		child, err := read(decoder, member, masker)
		if err != nil {
			return node{}, err
		}
		n.children = append(n.children, child)
	}
	if n.kind == '{' {
		slices.SortStableFunc(n.children, func(a, b node) int { return strings.Compare(a.name, b.name) })
	} else if name == "required" || name == "enum" || name == "type" { // sets, in JSON Schema
		slices.SortStableFunc(n.children, func(a, b node) int { return strings.Compare(a.text, b.text) })
	}
	_, err = decoder.ReadToken()
	return n, err
}

// canonical is the form in which definitions are compared and stored.
func canonical(definition []byte, masker *sealing.Masker) string {
	return string(parse(definition, masker).appendJSON(nil))
}

func (n node) appendJSON(out []byte) []byte {
	switch n.kind {
	case '"':
		return appendQuoted(out, n.text)
	case '{', '[':
		out = append(out, byte(n.kind))
		for i, child := range n.children {
			if i > 0 {
				out = append(out, ',')
			}
			if n.kind == '{' {
				out = append(appendQuoted(out, child.name), ':')
			}
			out = child.appendJSON(out)
		}
		if n.kind == '{' {
			return append(out, '}')
		}
		return append(out, ']')
	}
	return append(out, n.text...)
}

func appendQuoted(out []byte, text string) []byte {
	out, _ = jsontext.AppendQuote(out, text) // its only error is for invalid UTF-8, which it replaces
	return out
}
