package draft

import (
	"slices"

	"go.yaml.in/yaml/v3"
)

func target(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// entries returns a mapping's names and values in turn: its own, then those that << brings.
func entries(mapping *yaml.Node) []*yaml.Node {
	if mapping.Kind != yaml.MappingNode {
		return nil
	}
	var own, merged []*yaml.Node
	for pair := range slices.Chunk(mapping.Content, 2) {
		if pair[0].Tag != "!!merge" {
			own = append(own, pair...)
			continue
		}
		sources := []*yaml.Node{pair[1]}
		if pair[1].Kind == yaml.SequenceNode {
			sources = pair[1].Content
		}
		for _, source := range sources {
			merged = append(merged, entries(target(source))...)
		}
	}
	for pair := range slices.Chunk(merged, 2) {
		if index(&yaml.Node{Content: own}, pair[0].Value) < 0 {
			own = append(own, pair...)
		}
	}
	return own
}

// own returns the list or mapping at a path, having made sure that no other path leads to it.
func (d *Draft) own(path Path) *yaml.Node {
	d.changed = true
	node := d.document.Content[0]
	for _, step := range path {
		if index(node, step) < 0 {
			value := &yaml.Node{Kind: yaml.MappingNode}
			if merged := child(node, step); merged != nil {
				value = Copy(merged)
			}
			add(node, step, value)
			if node.Kind == yaml.SequenceNode {
				node = value
				continue
			}
		}
		node = node.Content[index(node, step)]
		if node.Kind == yaml.AliasNode {
			expand(node)
		}
		d.unshare(node)
		if node.Kind == yaml.ScalarNode {
			*node = yaml.Node{Kind: yaml.MappingNode, HeadComment: node.LineComment}
		}
	}
	return node
}

// unshare gives each alias of a node a copy of it.
func (d *Draft) unshare(node *yaml.Node) {
	if node.Anchor == "" {
		return
	}
	walk(d.document, func(other *yaml.Node) {
		if other.Alias == node {
			expand(other)
		}
	})
	node.Anchor = ""
}

func expand(alias *yaml.Node) {
	value := Copy(alias.Alias)
	value.HeadComment, value.FootComment = alias.HeadComment, alias.FootComment
	if value.Kind == yaml.ScalarNode || value.Style&yaml.FlowStyle != 0 {
		value.LineComment = alias.LineComment
	}
	*alias = *value
}

// flatten writes out what a mapping merges, so that an entry can be removed from it.
func (d *Draft) flatten(mapping *yaml.Node) {
	merge := index(mapping, "<<")
	if mapping.Kind != yaml.MappingNode || merge < 0 {
		return
	}
	walk(mapping.Content[merge], d.unshare)
	all := entries(mapping)
	for i := len(mapping.Content) - 2; i < len(all); i++ {
		all[i] = Copy(all[i])
	}
	mapping.Content = all
}

// Copy returns a value that shares nothing with its document: aliases are written out.
func Copy(node *yaml.Node) *yaml.Node {
	copied := *target(node)
	copied.Anchor, copied.Content = "", nil
	for _, child := range target(node).Content {
		copied.Content = append(copied.Content, Copy(child))
	}
	return &copied
}
