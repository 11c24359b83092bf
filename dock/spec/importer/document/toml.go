package document

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

const maxTOMLSize = 256 << 10

// A Statement is a table's header or an assignment, with the whole lines that it takes in the text.
type Statement struct {
	Path       []string // of a header, or the first names of what is assigned
	Start, End int
}

// statementDepth is how many names of its path a Statement keeps.
const statementDepth = 4

// TOML reads UTF-8 TOML.
func TOML(text []byte) (*Node, []Statement, error) {
	if err := checkTOML(text); err != nil {
		return nil, nil, err
	}
	root := &Node{Kind: Table}
	table, header := root, []string(nil)
	var statements []Statement
	var parser unstable.Parser
	for parser.Reset(text); parser.NextExpression(); {
		expression := parser.Expression()
		path, span := keyOf(expression)
		switch expression.Kind {
		case unstable.KeyValue:
			table.assign(expression)
			path, span = slices.Concat(header, path), expression.Raw
		case unstable.ArrayTable:
			parent, name := root.descend(path[:len(path)-1]), path[len(path)-1]
			list := parent.Get(name)
			if list.Kind == Absent {
				list = parent.put(name, &Node{Kind: List})
			}
			table = &Node{Kind: Table}
			list.Children = append(list.Children, table)
		default:
			table = root.descend(path)
		}
		path = slices.Clone(path[:min(len(path), statementDepth)])
		if expression.Kind != unstable.KeyValue {
			header = path
		}
		end := int(span.Offset + span.Length)
		rest, _, _ := bytes.Cut(text[end:], []byte("\n"))
		statements = append(statements, Statement{path, bytes.LastIndexByte(text[:span.Offset], '\n') + 1, min(end+len(rest)+1, len(text))})
	}
	return root, statements, nil
}

// checkTOML applies the rules that the parser alone does not, such as that a key is set once.
func checkTOML(text []byte) error {
	if len(text) > maxTOMLSize {
		return fmt.Errorf("it is larger than %d KiB, the limit for TOML; check that it is an MCP config", maxTOMLSize>>10)
	}
	if err := checkText(text); err != nil {
		return err
	}
	err := toml.Unmarshal(text, new(map[string]any))
	if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, column := syntax.Position()
		return syntaxError("TOML", text, line, column)
	}
	if err != nil {
		return errors.New("it is not valid TOML; check that no name is set twice")
	}
	return nil
}

// keyOf also returns where the last name lies.
func keyOf(expression *unstable.Node) (path []string, last unstable.Range) {
	for names := expression.Key(); names.Next(); {
		path, last = append(path, string(names.Node().Data)), names.Node().Raw
	}
	return path, last
}

// descend returns the table at path, making it if need be. A list stands for its last table.
func (n *Node) descend(path []string) *Node {
	for _, name := range path {
		child := n.Get(name)
		switch {
		case child.Kind == Absent:
			child = n.put(name, &Node{Kind: Table})
		case child.Kind == List && len(child.Children) > 0:
			child = child.Children[len(child.Children)-1]
		}
		n = child
	}
	return n
}

func (n *Node) assign(assignment *unstable.Node) {
	path, _ := keyOf(assignment)
	n.descend(path[:len(path)-1]).put(path[len(path)-1], fromTOML(assignment.Value()))
}

func fromTOML(value *unstable.Node) *Node {
	switch value.Kind {
	case unstable.Array:
		list := &Node{Kind: List}
		for items := value.Children(); items.Next(); {
			list.Children = append(list.Children, fromTOML(items.Node()))
		}
		return list
	case unstable.InlineTable:
		table := &Node{Kind: Table}
		for members := value.Children(); members.Next(); {
			table.assign(members.Node())
		}
		return table
	}
	return &Node{Kind: Scalar, Text: string(value.Data)}
}
