package specs

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"sleevedock/console/draft"
	"sleevedock/console/store"
)

// A copy of a card says where it came from in a comment, which also survives a trip through git.
const origin = "# from the MCP card %s, revision %d"

var originComment = regexp.MustCompile(`# from the MCP card ([\w-]+), revision (\d+)`)

// toolFields are what a spec usually decides for itself.
var toolFields = []string{"tools", "blockedTools", "approve"}

// A cardUpdate is what a server's card has that the spec's copy lacks.
type cardUpdate struct {
	Card       store.ServerCard
	Behind     bool // it is known to be a copy, of another revision
	Diff       []diffLine
	OtherTools bool // the card's choice of tools is not the only difference, but is one
}

func addCard(d *draft.Draft, card store.ServerCard) error {
	list := d.Get(serversPath)
	step := card.Name
	if list == nil || list.Kind == yaml.ScalarNode {
		d.Set(serversPath, &yaml.Node{Kind: yaml.SequenceNode})
	}
	if list == nil || list.Kind != yaml.MappingNode {
		step = strconv.Itoa(len(d.Steps(serversPath)))
	}
	d.Set(serversPath.In(step), &yaml.Node{Kind: yaml.MappingNode})
	return takeCard(d, &serverForm{Name: card.Name, path: serversPath.In(step)}, card, nil)
}

// takeCard makes a server the same as its card, but for its name, its switch and the fields to keep.
func takeCard(d *draft.Draft, s *serverForm, card store.ServerCard, keep []string) error {
	entry, err := draft.Open(card.Entry)
	if err != nil {
		return fmt.Errorf("reading the card of %s: %w", card.Name, err)
	}
	name := draft.Scalar(s.Name)
	name.LineComment = fmt.Sprintf(origin, card.Name, card.Revision)
	if old := d.Get(s.path.In("name")); old != nil {
		name.LineComment = strings.TrimSpace(name.LineComment + " " + strings.TrimSpace(originComment.ReplaceAllString(old.LineComment, "")))
	}
	d.Set(s.path.In("name"), name)
	for _, field := range slices.Concat(d.Steps(s.path), entry.Steps(nil)) {
		value, path := entry.Get(draft.Path{field}), s.path.In(field)
		switch {
		case field == "name" || field == "enabled" && d.Get(path) != nil || slices.Contains(keep, field):
		case value == nil:
			d.Delete(path)
		case !draft.Equal(value, d.Get(path)):
			d.Set(path, draft.Copy(value))
		}
	}
	return nil
}

// copiedFrom reads a server's comment. One that is not known to be a copy gives zero values.
func copiedFrom(d *draft.Draft, s *serverForm) (card string, revision int) {
	if node := d.Get(s.path.In("name")); node != nil {
		if match := originComment.FindStringSubmatch(node.LineComment); match != nil {
			return match[1], number(match[2])
		}
	}
	return "", 0
}

// cardOf returns a server's card, and the revision that was copied, or 0 if that is not known.
func cardOf(d *draft.Draft, s *serverForm, cards []store.ServerCard) (card store.ServerCard, revision int, ok bool) {
	name, revision := copiedFrom(d, s)
	name = cmp.Or(name, s.Name)
	i := slices.IndexFunc(cards, func(card store.ServerCard) bool { return strings.EqualFold(card.Name, name) })
	if i < 0 {
		return card, 0, false
	}
	return cards[i], revision, true
}

// updateFor returns nil for a server with no card, or with nothing new on it.
func updateFor(text string, d *draft.Draft, s *serverForm, cards []store.ServerCard) (*cardUpdate, error) {
	card, revision, ok := cardOf(d, s, cards)
	if !ok || revision == card.Revision {
		return nil, nil
	}
	whole, err := rewrite(text, func(d *draft.Draft) error { return takeCard(d, s, card, nil) })
	if err != nil {
		return nil, err
	}
	partial, err := rewrite(text, func(d *draft.Draft) error { return takeCard(d, s, card, toolFields) })
	onlyTools := draft.Same(partial, text)
	if err != nil || draft.Same(whole, text) || revision == 0 && onlyTools {
		return nil, err
	}
	return &cardUpdate{Card: card, Behind: revision != 0, Diff: diff(text, whole), OtherTools: !onlyTools && !draft.Same(partial, whole)}, nil
}

// rewrite returns a text as an edit leaves it.
func rewrite(text string, edit func(*draft.Draft) error) (string, error) {
	d, err := draft.Open(text)
	if err != nil {
		return text, err
	}
	if err := edit(d); err != nil {
		return text, err
	}
	return d.Text()
}
