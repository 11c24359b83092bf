// Package document reads the JSON and TOML in which other tools keep their settings.
//
// [JSON] and [TOML] give the same kind of tree, in the file's order and with numbers as they were
// written. Such files hold keys, so an error gives a position and never quotes the text.
package document

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"unicode/utf8"
)

// MaxSize is the largest file, in bytes. Claude Code keeps history beside its servers.
const MaxSize = 16 << 20

// Kind is what a Node holds.
type Kind int

// The kinds of Node. JSON's null is Absent.
const (
	Absent Kind = iota
	Scalar
	List
	Table
)

// A Node is a value in a file.
type Node struct {
	Name       string // in its table
	Kind       Kind
	Text       string  // of a Scalar
	Children   []*Node // of a List or a Table
	Start, End int     // where a JSON value lies in the text

	index map[string]int
}

// Get follows names through tables. What is not there is Absent.
func (n *Node) Get(names ...string) *Node {
	for _, name := range names {
		i, ok := n.index[name]
		if !ok {
			return &Node{Name: name}
		}
		n = n.Children[i]
	}
	return n
}

// put adds a member to a table. Of two with one name the last counts, as in JavaScript.
func (n *Node) put(name string, child *Node) *Node {
	child.Name = name
	if i, ok := n.index[name]; ok {
		n.Children[i] = child
		return child
	}
	if n.index == nil {
		n.index = map[string]int{}
	}
	n.index[name] = len(n.Children)
	n.Children = append(n.Children, child)
	return child
}

// Read returns a file's bytes, and refuses one that is over MaxSize.
func Read(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, MaxSize+1))
	if len(data) > MaxSize {
		return nil, fmt.Errorf("%s is larger than %d MiB; check that it is an MCP config", path, MaxSize>>20)
	}
	return data, err
}

// slips are what people paste or type that no parser takes.
var slips = []struct{ marks, remedy string }{
	{"`", "remove the Markdown fence"},
	{"\u00a0\u200b\ufeff", "retype the line: it holds a no-break space or an invisible character"},
	{"“”‘’", "replace the curly quotes with straight ones"},
	{"\r", "save the file with LF or CRLF line ends"},
}

func syntaxError(language string, text []byte, line, column int) error {
	remedy := `check the commas, brackets and quotes there, that no name is set twice, and write \ as \\`
	number := 0
	for content := range bytes.Lines(text) {
		if number++; number != line {
			continue
		}
		for _, slip := range slips {
			if bytes.ContainsAny(bytes.TrimRight(content, "\r\n"), slip.marks) {
				remedy = slip.remedy
			}
		}
	}
	return fmt.Errorf("line %d, column %d is not valid %s; %s", line, column, language, remedy)
}

func checkText(text []byte) error {
	for offset, r := range string(text) {
		if r == 0 || r == utf8.RuneError && !bytes.HasPrefix(text[offset:], []byte("\uFFFD")) {
			return fmt.Errorf("line %d is not UTF-8 text; save the file as UTF-8", 1+bytes.Count(text[:offset], []byte("\n")))
		}
	}
	return nil
}
