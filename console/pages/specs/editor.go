package specs

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"sleevedock/console/draft"
	"sleevedock/console/flat"
	"sleevedock/console/store"
	"sleevedock/console/web"
	"sleevedock/dock/spec"
)

// An editor is one request's view of a spec being edited.
type editor struct {
	Name      string // empty until a new spec is first saved
	Base      int    // the version that the edit began from
	Source    string
	AsYAML    bool
	Form      *form // nil in the YAML view
	Problems  []placedProblem
	Preflight *preflight
	Notice    string
	Conflict  *conflict
	Picker    picker
	Cards     []store.ServerCard // those that can be added
	Keys      []store.Key

	stored store.Spec // zero if there is none
	cards  []store.ServerCard
	shares flat.Shares
	parsed *flat.Result // nil while there are errors
}

type placedProblem struct {
	spec.Problem
	Control string // its id, if the form shows the field
}

// Invalid reports whether any problem is more than a warning.
func (e *editor) Invalid() bool {
	return slices.ContainsFunc(e.Problems, func(p placedProblem) bool { return !p.Warning })
}

// Unsaved reports whether leaving the page would lose anything.
func (e *editor) Unsaved() bool { return e.Source != e.stored.Source }

// Gets returns what the spec would get as it stands, or nil while it has errors.
func (e *editor) Gets() *gets { return getsOf(e.parsed, e.Source) }

// Rows is the height of the YAML view.
func (e *editor) Rows() int { return max(strings.Count(e.Source, "\n")+1, 16) }

// A conflict is what someone else did to the spec since the edit began.
type conflict struct {
	Theirs     store.SpecVersion // zero if they deleted it
	Diff       []diffLine
	Combinable bool
}

func (h handlers) newEditor(r *web.Request) (e *editor, err error) {
	e = &editor{Name: r.PathValue("name")}
	e.stored, err = h.db.Spec(r.Context(), e.Name)
	// What was typed outlives the spec's deletion.
	if mayLack := e.Name == "" || r.Method == http.MethodPost; err != nil && (!mayLack || !errors.Is(err, store.ErrNotFound)) {
		return nil, err
	}
	docks, err := h.docks.Docks(r.Context())
	if err != nil {
		return nil, err
	}
	if e.Picker = newPicker(docks, e.stored.Docks); r.Method == http.MethodPost {
		e.Picker = readPicker(r, docks)
	}
	if e.shares, err = h.db.Shares(r.Context()); err != nil {
		return nil, err
	}
	cards, err := h.db.Servers(r.Context())
	e.cards = store.Copyable(cards)
	return e, err
}

func (h handlers) openEditor(r *web.Request) error {
	e, err := h.newEditor(r)
	if err != nil {
		return err
	}
	e.Base, e.Source, e.AsYAML = e.stored.Version, e.stored.Source, r.Field("view") == "yaml"
	if err := e.addServer(r.Field("server")); err != nil {
		return err
	}
	if e.Name != "" {
		e.check()
	}
	return h.renderEditor(r, e, -1)
}

// edit takes in what was typed, then does what the button that was pressed says.
func (h handlers) edit(r *web.Request) error {
	e, err := h.newEditor(r)
	if err != nil {
		return err
	}
	e.Base, e.Source, e.AsYAML = number(r.Field("base")), Text([]byte(r.PostFormValue("source"))), r.Field("view") == "yaml"
	if !e.AsYAML {
		if err := e.change(func(d *draft.Draft) error { newForm(d).write(d, r); return nil }); err != nil {
			return err
		}
	}
	action, argument, _ := strings.Cut(r.Field("do"), ":")
	toolsOf := -1
	switch action {
	case "form", "yaml":
		e.AsYAML = action == "yaml"
	case "add":
		err = e.addServer(r.Field("card"))
	case "drop", "take", "take-but-tools":
		err = e.changeServer(action, number(argument))
	case "tools":
		toolsOf = number(argument)
	case "keep-mine":
		e.Base, e.Notice = number(argument), "Nothing is saved yet. Saving now replaces the other change with yours."
	case "combine":
		err = h.combine(r.Context(), e, number(argument))
	case "save", "apply":
		return h.saveEdit(r, e, action == "apply")
	}
	if err != nil {
		return err
	}
	if e.Source != "" {
		e.check()
	}
	if action == "check" {
		e.Preflight = h.preflight(r.Context(), e)
	}
	return h.renderEditor(r, e, toolsOf)
}

// change edits the source. One that cannot be edited is left for renderEditor to show as text.
func (e *editor) change(edit func(*draft.Draft) error) error {
	text, err := rewrite(e.Source, edit)
	if errors.Is(err, draft.ErrUnreadable) {
		return nil
	}
	e.Source = text
	return err
}

func (e *editor) addServer(name string) error {
	i := slices.IndexFunc(e.cards, func(card store.ServerCard) bool { return card.Name == name })
	if i < 0 {
		return nil
	}
	return e.change(func(d *draft.Draft) error { return addCard(d, e.cards[i]) })
}

func (e *editor) changeServer(action string, index int) error {
	return e.change(func(d *draft.Draft) error {
		servers := newForm(d).Servers
		if index >= len(servers) {
			return nil
		}
		card, _, ok := cardOf(d, servers[index], e.cards)
		switch {
		case action == "drop":
			d.Delete(servers[index].path)
		case ok && action == "take":
			return takeCard(d, servers[index], card, nil)
		case ok:
			return takeCard(d, servers[index], card, toolFields)
		}
		return nil
	})
}

// onTheKeysPage rewords the CLI's remedies. Followed on a dock, they would make a key that the console cannot replace.
var onTheKeysPage = strings.NewReplacer("with dock key set NAME", "as NAME on the Keys page", "given to dock key set", "that it has on the Keys page")

func (e *editor) check() {
	var problems spec.Problems
	e.parsed, problems = check(e.Name, e.Source, e.shares)
	for _, problem := range problems {
		problem.Remedy = onTheKeysPage.Replace(problem.Remedy)
		e.Problems = append(e.Problems, placedProblem{Problem: problem})
	}
}

func (h handlers) saveEdit(r *web.Request, e *editor, apply bool) error {
	var change store.Placement
	placeable := true
	if apply {
		change, placeable = e.Picker.placement()
	}
	if e.check(); e.parsed == nil || !placeable {
		return h.renderEditor(r.Status(http.StatusUnprocessableEntity), e, -1)
	}
	name := e.parsed.Spec.Name
	if e.Name == "" {
		e.Base = 0
	}
	version, err := h.save(r, store.SpecVersion{Name: name, Source: e.Source}, e.Base)
	if errors.Is(err, store.ErrConflict) {
		if e.Name == "" {
			e.Problems = append(e.Problems, placedProblem{Problem: spec.Problem{Field: "name", Message: "is taken by another spec", Remedy: "choose another name"}})
		}
		return h.renderEditor(r.Status(http.StatusConflict), e, -1)
	}
	if err != nil {
		return err
	}
	saved, news := fmt.Sprintf("Saved version %d.", version), "No dock has it until it is applied."
	if version == e.Base {
		saved, news = fmt.Sprintf("Nothing changed since version %d.", version), ""
	}
	if apply {
		change.Version = version
		if news, err = h.place(r, name, change); err != nil {
			return err
		}
	}
	return r.Redirect("/specs/"+name, saved+" "+news)
}

// sourceOf returns a version's text. A deleted one has none.
func (h handlers) sourceOf(ctx context.Context, name string, version int) (string, error) {
	found, err := h.db.SpecVersion(ctx, name, version)
	if errors.Is(err, store.ErrNotFound) {
		return "", nil
	}
	return found.Source, err
}

// combine takes the newest version's changes into the edit, if it is the one that was shown.
func (h handlers) combine(ctx context.Context, e *editor, shown int) error {
	base, err := h.sourceOf(ctx, e.Name, e.Base)
	if text, ok := combine(base, e.stored.Source, e.Source); ok && shown == e.stored.Version {
		e.Base, e.Source, e.Notice = shown, text, "The spec below has both changes. Nothing is saved yet."
	}
	return err
}

func (h handlers) findConflict(ctx context.Context, e *editor) (*conflict, error) {
	if e.Name == "" {
		return nil, nil
	}
	newest, err := h.db.Spec(ctx, e.Name) // read again, as a save may have lost a race
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, err
	}
	if newest.Version == e.Base {
		return nil, nil
	}
	base, err := h.sourceOf(ctx, e.Name, e.Base)
	_, ok := combine(base, newest.Source, e.Source)
	return &conflict{Theirs: newest.SpecVersion, Diff: diff(base, newest.Source), Combinable: ok && base != "" && newest.Version != 0}, err
}

// renderEditor shows the editor, with the real tools of the server at that index, if any.
func (h handlers) renderEditor(r *web.Request, e *editor, toolsOf int) (err error) {
	if e.Conflict, err = h.findConflict(r.Context(), e); err != nil {
		return err
	}
	e.Picker.noteKeys(e.parsed)
	e.Picker.Scheduled = true
	d, err := draft.Open(e.Source)
	if err != nil && !e.AsYAML {
		e.AsYAML, e.Notice = true, "The form cannot show this text, so it stays as YAML."
	}
	if !e.AsYAML {
		if err := h.fillForm(r, e, d, toolsOf); err != nil {
			return err
		}
	}
	if e.Name == "" {
		return r.Render(pages, "editor.html", "New spec", e)
	}
	return r.Render(pages, "editor.html", "Edit "+e.Name, e)
}

func (h handlers) fillForm(r *web.Request, e *editor, d *draft.Draft, toolsOf int) (err error) {
	e.Form = newForm(d)
	if name := e.Form.Sections[0].Controls[0]; e.Name != "" && (name.Value == e.Name || name.Value == "") {
		e.Form.Sections[0].Controls = e.Form.Sections[0].Controls[1:]
	}
	for i, problem := range e.Problems {
		e.Problems[i].Control = e.Form.place(problem.Problem)
	}
	e.Cards = slices.Clone(e.cards)
	for i, server := range e.Form.Servers {
		e.Cards = slices.DeleteFunc(e.Cards, func(card store.ServerCard) bool { return strings.EqualFold(card.Name, server.Name) })
		if server.Update, err = updateFor(e.Source, d, server, e.cards); err != nil {
			return err
		}
		if e.parsed != nil && i < len(e.parsed.Spec.Servers) {
			server.Keys = e.parsed.Spec.Servers[i].KeyUses()
		}
		if i == toolsOf {
			if server.Tools, err = h.listTools(r, e, d, server); err != nil {
				return err
			}
		}
	}
	e.Keys, err = h.db.Keys(r.Context())
	return err
}
