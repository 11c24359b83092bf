// Package pins remembers the definitions that a server's tools had when they
// were first seen, and says how they have changed since.
//
// Give a [Book] each list with [Book.Review]. [Book.Admits] then says whether a
// definition is the pinned one, [Book.Changes] shows those that are not, and
// [Book.Accept] pins them. Keys are masked before anything is compared or stored.
package pins

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"sleevedock/mcpclient"
	"sleevedock/sealing"
)

// ErrStale means that a definition is no longer the one that was shown.
var ErrStale = errors.New("a tool has changed again, or was accepted, since it was shown")

// A Store keeps one book. Load returns nil if there is none, and Save is durable when it returns.
type Store struct {
	Load func() ([]byte, error)
	Save func([]byte) error
}

// A Book holds the pins of one server, and is safe for concurrent use. Until
// they are in its store it admits nothing, so a fault never pins afresh.
type Book struct {
	store Store

	mu      sync.Mutex
	stored  *record // nil: nothing is pinned yet
	fault   error
	masker  *sealing.Masker
	tools   []mcpclient.Tool
	forms   map[string]string // canonical, by the definitions in tools
	changes []Change
}

type record struct {
	Tools     map[string]string `json:"tools"`               // canonical, by masked name
	Announced []string          `json:"announced,omitempty"` // the digests of changes that are no longer news
}

// A Change is a tool that differs from its pin, or has none.
type Change struct {
	Tool   string // masked, and safe to print
	Added  bool
	Digest string        // of the pin and the new definition, and so of the diff
	Diff   func() string // masked, and safe to print

	name, form string
}

// A List is a server's tools, and how its stack treats them.
type List struct {
	Tools           []mcpclient.Tool // sorted by name
	Offers          func(tool string) bool
	Masker          *sealing.Masker
	ShowCredentials bool // in diffs: those that the dock does not hold
}

// NewBook reads nothing until the first Review.
func NewBook(store Store) *Book { return &Book{store: store} }

// Review pins the first list that the store sees, and compares later ones with
// that. It reports whether a tool on offer has a change that it has not reported before.
func (b *Book) Review(list List) (news bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	remask := b.stored == nil || b.masker != list.Masker
	b.take(list)
	if b.fault = b.load(remask); b.fault != nil {
		b.stored, b.changes = nil, nil
		return false
	}
	b.changes = b.compare(list)
	next := record{Tools: b.stored.Tools}
	for _, change := range b.changes {
		next.Announced = append(next.Announced, change.Digest)
		_, known := slices.BinarySearch(b.stored.Announced, change.Digest)
		news = news || !known
	}
	slices.Sort(next.Announced)
	if !slices.Equal(next.Announced, b.stored.Announced) {
		b.fault = b.save(next)
		b.stored = &next // even unsaved, which at worst repeats the news after a restart
	}
	return news
}

func (b *Book) take(list List) {
	same := func(x, y mcpclient.Tool) bool { return bytes.Equal(x.Definition, y.Definition) }
	if b.masker == list.Masker && slices.EqualFunc(b.tools, list.Tools, same) {
		return
	}
	b.masker, b.tools, b.forms = list.Masker, list.Tools, make(map[string]string, len(list.Tools))
	for _, tool := range list.Tools {
		b.forms[string(tool.Definition)] = canonical(tool.Definition, b.masker)
	}
}

// load makes sure of the pins. With remask, it takes from them any text that has since become a key.
func (b *Book) load(remask bool) error {
	if b.stored == nil {
		data, err := b.store.Load()
		if err != nil {
			return err
		}
		if data == nil {
			return b.save(b.firstSight())
		}
		if err := json.Unmarshal(data, &b.stored); err != nil {
			return fmt.Errorf("reading the stored pins: %w", err)
		}
	}
	if !remask {
		return nil
	}
	masked := record{Tools: map[string]string{}, Announced: b.stored.Announced}
	for name, form := range b.stored.Tools {
		masked.Tools[b.masker.Mask(name)] = canonical([]byte(form), b.masker)
	}
	if maps.Equal(masked.Tools, b.stored.Tools) {
		return nil
	}
	return b.save(masked)
}

func (b *Book) firstSight() record {
	first := record{Tools: map[string]string{}}
	for _, tool := range slices.Backward(b.tools) { // of two with one name, the first is the one in use
		first.Tools[b.masker.Mask(tool.Name)] = b.forms[string(tool.Definition)]
	}
	return first
}

func (b *Book) save(next record) error {
	data, err := json.Marshal(next)
	if err == nil {
		err = b.store.Save(data)
	}
	if err == nil {
		b.stored = &next
	}
	return err
}

func (b *Book) compare(list List) (changes []Change) {
	shown := b.masker
	if !list.ShowCredentials {
		shown = shown.WithCredentials()
	}
	for i, tool := range b.tools {
		if tool.Name == "" || i > 0 && tool.Name == b.tools[i-1].Name || !list.Offers(tool.Name) {
			continue
		}
		name, form := b.masker.Mask(tool.Name), b.forms[string(tool.Definition)]
		pinned := b.stored.Tools[name]
		if pinned == form {
			continue
		}
		changes = append(changes, Change{
			Tool: visible(shown.Mask(name)), Added: pinned == "", Digest: fmt.Sprintf("%x", sha256.Sum256([]byte(pinned+"\n"+form))),
			Diff: sync.OnceValue(func() string { return diff(pinned, form, shown) }),
			name: name, form: form,
		})
	}
	return changes
}

// Admits reports whether a definition is the pinned one. It need not be from the last list.
func (b *Book) Admits(tool mcpclient.Tool) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.stored == nil {
		return false
	}
	form, known := b.forms[string(tool.Definition)]
	if !known {
		form = canonical(tool.Definition, b.masker)
	}
	return form == b.stored.Tools[b.masker.Mask(tool.Name)]
}

// Changes returns those of the last list, by name, and why its pins could not be read or stored.
func (b *Book) Changes() ([]Change, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.changes, b.fault
}

// Accept pins the changes with these digests: all of them or, with [ErrStale], none.
func (b *Book) Accept(digests []string) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.stored == nil {
		return ErrStale
	}
	wanted := map[string]bool{}
	for _, digest := range digests {
		wanted[digest] = true
	}
	next := record{Tools: maps.Clone(b.stored.Tools)}
	var left []Change
	for _, change := range b.changes {
		if wanted[change.Digest] {
			next.Tools[change.name] = change.form
			delete(wanted, change.Digest)
		} else {
			left, next.Announced = append(left, change), append(next.Announced, change.Digest)
		}
	}
	if len(wanted) > 0 {
		return ErrStale
	}
	slices.Sort(next.Announced)
	if err := b.save(next); err != nil {
		return err
	}
	b.changes = left
	return nil
}
