// Package draft edits a spec's YAML without disturbing the rest of it.
//
// [Open] a text, read values by their [Path], [Draft.Set] or [Draft.Delete] some, and take
// [Draft.Text]. Unknown fields, comments, order and blank lines survive, and a text in which nothing
// was set comes back as it was. A change to a value that an anchor shares reaches that value alone.
package draft

import (
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// maxNodes is above any valid spec's count. The library's check for repeated names is quadratic.
const maxNodes = 20_000

// ErrUnreadable means that a text is not one YAML mapping, and can be mended only as text.
var ErrUnreadable = errors.New("the text is not one YAML mapping")

// A Path leads from the top of a document to a value, by names and by indexes in digits.
type Path []string

// In returns the path of a value below p.
func (p Path) In(steps ...string) Path { return slices.Concat(p, steps) }

// A Draft is a YAML document being edited.
type Draft struct {
	text     string
	document *yaml.Node
	changed  bool
}

// Open reads a text with LF line ends. An empty one is an empty mapping.
func Open(text string) (*Draft, error) {
	document, err := parse(text)
	if err != nil {
		return nil, err
	}
	return &Draft{text: text, document: document}, nil
}

func parse(text string) (*yaml.Node, error) {
	var document, next yaml.Node
	decoder := yaml.NewDecoder(strings.NewReader(text))
	err := decoder.Decode(&document)
	if errors.Is(err, io.EOF) {
		empty := &yaml.Node{Kind: yaml.MappingNode, HeadComment: strings.TrimSpace(text)}
		return &yaml.Node{Kind: yaml.DocumentNode, Content: []*yaml.Node{empty}}, nil
	}
	if err != nil || document.Content[0].Kind != yaml.MappingNode {
		return nil, ErrUnreadable
	}
	for !errors.Is(err, io.EOF) {
		if err = decoder.Decode(&next); err == nil && next.Content[0].Tag != "!!null" || err != nil && !errors.Is(err, io.EOF) {
			return nil, ErrUnreadable
		}
	}
	var nodes int
	walk(&document, func(*yaml.Node) { nodes++ })
	// Decoding refuses an alias that holds itself, and aliases that multiply.
	if nodes > maxNodes || document.Decode(new(any)) != nil {
		return nil, ErrUnreadable
	}
	return &document, nil
}

func walk(node *yaml.Node, visit func(*yaml.Node)) {
	visit(node)
	for _, child := range node.Content {
		walk(child, visit)
	}
}

// Get returns the value at a path, through aliases and merges, or nil. It is for reading only.
func (d *Draft) Get(path Path) *yaml.Node {
	node := d.document.Content[0]
	for _, step := range path {
		if node = child(node, step); node == nil {
			return nil
		}
	}
	return node
}

// Steps returns the indexes of the list at a path, or the names of the mapping there.
func (d *Draft) Steps(path Path) []string {
	node := d.Get(path)
	if node == nil {
		return nil
	}
	var steps []string
	for i := range node.Content {
		if node.Kind == yaml.SequenceNode {
			steps = append(steps, strconv.Itoa(i))
		}
	}
	for pair := range slices.Chunk(entries(node), 2) {
		steps = append(steps, pair[0].Value)
	}
	return steps
}

func child(node *yaml.Node, step string) *yaml.Node {
	flat := *node
	if node.Kind == yaml.MappingNode {
		flat.Content = entries(node)
	}
	if i := index(&flat, step); i >= 0 {
		return target(flat.Content[i])
	}
	return nil
}

// index returns where in its Content a node has its own value for a step, or -1.
func index(node *yaml.Node, step string) int {
	if node.Kind == yaml.SequenceNode {
		if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(node.Content) {
			return i
		}
		return -1
	}
	for i := 0; i < len(node.Content); i += 2 {
		if target(node.Content[i]).Value == step {
			return i + 1
		}
	}
	return -1
}

// Set puts a value at a path, keeping the comments of the one that it replaces. It makes the
// mappings that are missing. In a list, an index past the end appends.
func (d *Draft) Set(path Path, value *yaml.Node) {
	parent, step := d.own(path[:len(path)-1]), path[len(path)-1]
	i := index(parent, step)
	if i < 0 {
		add(parent, step, value)
		return
	}
	old := parent.Content[i]
	walk(old, d.unshare)
	inheritLook(value, old)
	if value.Kind != yaml.ScalarNode && value.Style&yaml.FlowStyle == 0 && parent.Kind == yaml.MappingNode && value.LineComment != "" {
		parent.Content[i-1].LineComment, value.LineComment = value.LineComment, "" // a block has no line of its own
	}
	parent.Content[i] = value
}

func add(parent *yaml.Node, step string, value *yaml.Node) {
	if len(parent.Content) == 0 {
		parent.Style = 0 // [] and {} are the only ways to write an empty one, not a taste
	}
	end := len(parent.Content)
	if parent.Kind != yaml.MappingNode {
		parent.Content = append(parent.Content, value)
		return
	}
	if end > 0 && parent.Content[end-2].Value == "mcpServers" && parent.Content[end-2].HeadComment == "" {
		end -= 2 // the longest part of a spec reads best last
	}
	parent.Content = slices.Insert(parent.Content, end, Scalar(step), value)
}

func inheritLook(value, old *yaml.Node) {
	if value.HeadComment+value.LineComment+value.FootComment == "" {
		value.HeadComment, value.LineComment, value.FootComment = old.HeadComment, old.LineComment, old.FootComment
	}
	switch {
	case value.Kind != old.Kind:
	case value.Kind == yaml.ScalarNode && value.Style == 0:
		value.Style = old.Style & (yaml.DoubleQuotedStyle | yaml.SingleQuotedStyle)
	case value.Kind == yaml.SequenceNode && len(old.Content) > 0 && len(value.Content) > 0:
		value.Style = old.Style
		for i, item := range value.Content {
			same := func(was *yaml.Node) bool { return was.Kind == yaml.ScalarNode && was.Value == item.Value }
			if j := slices.IndexFunc(old.Content, same); j >= 0 && item.Kind == yaml.ScalarNode {
				value.Content[i] = old.Content[j]
			}
		}
	}
}

// Delete removes the value at a path, if there is one.
func (d *Draft) Delete(path Path) {
	if d.Get(path) == nil {
		return
	}
	parent, step := d.own(path[:len(path)-1]), path[len(path)-1]
	d.flatten(parent)
	end := index(parent, step) + 1
	start := end - 1
	if parent.Kind == yaml.MappingNode {
		start--
	}
	walk(parent.Content[end-1], d.unshare)
	parent.Content = slices.Delete(parent.Content, start, end)
}

// Scalar returns a text as a value. Numbers and booleans go unquoted, as a spec reads them as text.
func Scalar(text string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Value: text}
	if node.ShortTag() == "!!null" || text == "<<" {
		node.Tag = "!!str"
	}
	if strings.Contains(text, "\n") {
		node.Tag, node.Style = "!!str", yaml.LiteralStyle
		if strings.TrimLeft(text, " \t\n") != text { // the library writes such a block wrongly
			node.Style = yaml.DoubleQuotedStyle
		}
	}
	return node
}

// List returns texts as a list, on one line if they are few.
func List(texts []string) *yaml.Node {
	list := &yaml.Node{Kind: yaml.SequenceNode}
	if len(strings.Join(texts, ", ")) <= 80 {
		list.Style = yaml.FlowStyle
	}
	for _, text := range texts {
		list.Content = append(list.Content, Scalar(text))
	}
	return list
}

// Texts returns the items of a list. It reports false for anything but a list of single values.
func Texts(list *yaml.Node) ([]string, bool) {
	if list == nil || list.Kind != yaml.SequenceNode {
		return nil, false
	}
	texts := []string{}
	for _, item := range list.Content {
		if item = target(item); item.Kind != yaml.ScalarNode {
			return nil, false
		}
		texts = append(texts, item.Value)
	}
	return texts, true
}
