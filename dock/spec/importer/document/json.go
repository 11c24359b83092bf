package document

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/tailscale/hujson"
)

// The parser recurses, and spends far more on a value than its text takes.
const (
	maxDepth  = 200
	maxValues = 500_000
)

// JSON reads UTF-8 JSON that may have comments and trailing commas. A text with no value is Absent.
func JSON(text []byte) (*Node, error) {
	if err := checkText(text); err != nil {
		return nil, err
	}
	if err := checkLimits(text); err != nil {
		return nil, err
	}
	if len(bytes.TrimSpace(text)) == 0 {
		return &Node{}, nil
	}
	value, err := hujson.Parse(slices.Concat(text, []byte("\n"))) // which ends a last comment
	if err != nil {
		var line, column int
		_, _ = fmt.Sscanf(err.Error(), "hujson: line %d, column %d", &line, &column) // the rest quotes the file
		return nil, syntaxError("JSON", text, line, column)
	}
	return fromJSON(value), nil
}

func fromJSON(value hujson.Value) *Node {
	node := &Node{Start: value.StartOffset, End: value.EndOffset}
	switch value := value.Value.(type) {
	case *hujson.Object:
		node.Kind = Table
		for _, member := range value.Members {
			node.put(fromJSON(member.Name).Text, fromJSON(member.Value))
		}
	case *hujson.Array:
		node.Kind = List
		for _, element := range value.Elements {
			node.Children = append(node.Children, fromJSON(element))
		}
	case hujson.Literal:
		if value.Kind() != 'n' {
			node.Kind, node.Text = Scalar, value.String()
		}
	}
	return node
}

func checkLimits(text []byte) error {
	var depth, values int
	for i := 0; i < len(text); i++ {
		switch rest := text[i:]; {
		case rest[0] == '"':
			for i++; i < len(text) && text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
		case bytes.HasPrefix(rest, []byte("//")):
			comment, _, _ := bytes.Cut(rest, []byte("\n"))
			i += len(comment)
		case bytes.HasPrefix(rest, []byte("/*")):
			comment, _, _ := bytes.Cut(rest[2:], []byte("*/"))
			i += len(comment) + 3
		case rest[0] == '{' || rest[0] == '[':
			depth++
			values++
		case rest[0] == '}' || rest[0] == ']':
			depth--
		case rest[0] == ',':
			values++
		}
		if depth > maxDepth || values > maxValues {
			return fmt.Errorf("it has more than %d levels or %d values; check that it is an MCP config", maxDepth, maxValues)
		}
	}
	return nil
}
