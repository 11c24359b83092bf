package specs

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"sleevedock/console/flat"
	"sleevedock/console/fleet"
	"sleevedock/console/store"
	"sleevedock/console/web"
)

// A picker is the choice of docks that a spec is applied to.
type picker struct {
	Docks     []pickedDock
	Had       []string // the spec's docks when the page was opened
	Schedule  string   // the dock chosen to fire it; empty leaves it where it is
	Scheduled bool     // the spec has a schedule, or may be about to
	Error     string
}

type pickedDock struct {
	fleet.Dock
	Ticked bool
	Lacks  []string // keys
}

// newPicker ticks a spec's docks, or the only dock that there is.
func newPicker(docks []fleet.Dock, placed []string) picker {
	p := picker{Had: placed}
	for _, dock := range docks {
		p.Docks = append(p.Docks, pickedDock{Dock: dock, Ticked: len(docks) == 1 || slices.Contains(placed, dock.ID)})
	}
	return p
}

func readPicker(r *web.Request, docks []fleet.Dock) picker {
	p := newPicker(docks, r.PostForm["had"])
	p.Schedule = r.Field("schedule")
	for i := range p.Docks {
		p.Docks[i].Ticked = slices.Contains(r.PostForm["dock"], p.Docks[i].ID)
	}
	return p
}

func (p *picker) noteKeys(parsed *flat.Result) {
	for i := range p.Docks {
		p.Docks[i].Lacks = missingKeys(parsed, p.Docks[i].Dock)
	}
}

// placement returns what was ticked and unticked, or sets Error.
func (p *picker) placement() (change store.Placement, ok bool) {
	var ticked []string
	for _, dock := range p.Docks {
		switch had := slices.Contains(p.Had, dock.ID); {
		case dock.Ticked && !had:
			change.Add = append(change.Add, dock.ID)
		case !dock.Ticked && had:
			change.Remove = append(change.Remove, dock.ID)
		}
		if dock.Ticked {
			ticked = append(ticked, dock.ID)
		}
	}
	switch change.Schedule = p.Schedule; {
	case len(ticked) == 0:
		p.Error = "Tick at least one dock to apply it to."
	case p.Schedule != "" && !slices.Contains(ticked, p.Schedule):
		p.Error = "The dock that fires the schedule must be one of those ticked."
	}
	return change, p.Error == ""
}

// place changes where a spec runs, tells the docks and audits what changed. It returns that in words.
func (h handlers) place(r *web.Request, name string, change store.Placement) (string, error) {
	names, err := h.db.DockNames(r.Context())
	if err != nil {
		return "", err
	}
	was, err := h.db.Spec(r.Context(), name)
	if err != nil {
		return "", err
	}
	now, err := h.db.PlaceSpec(r.Context(), name, change)
	if err != nil {
		return "", refusal(err)
	}
	h.docks.Changed()

	var news []string
	note := func(docks []string, words, action, subject string) {
		if list := strings.Join(named(docks, names), ", "); list != "" && err == nil {
			news, err = append(news, words+" "+list+"."), r.Audit(action, subject+" "+list)
		}
	}
	given := without(now.Docks, was.Docks)
	if now.Applied != was.Applied {
		given = now.Docks
	}
	note(given, fmt.Sprintf("Version %d goes to", now.Applied), "applied spec", fmt.Sprintf("%s, version %d, to", name, now.Applied))
	note(without(was.Docks, now.Docks), "Removed from", "removed spec", name+" from")
	if slices.Index(now.Docks, change.Schedule) == 0 && slices.Index(was.Docks, change.Schedule) != 0 {
		note(now.Docks[:1], "The schedule goes to", "moved the schedule of", name+" to")
	}
	return strings.Join(news, " "), err
}

func without(ids, others []string) []string {
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return slices.Contains(others, id) })
}

func named(ids []string, names map[string]string) []string {
	all := []string{}
	for _, id := range ids {
		all = append(all, names[id])
	}
	return all
}

func (h handlers) apply(r *web.Request) error {
	page, err := h.overview(r.Context(), r.PathValue("name"))
	if err != nil {
		return err
	}
	chosen := readPicker(r, page.fleet)
	change, ok := chosen.placement()
	if !ok {
		return h.renderOverview(r.Status(http.StatusUnprocessableEntity), page, chosen)
	}
	if change.Version = number(r.Field("version")); change.Version == 0 {
		return web.Refuse(http.StatusBadRequest, "Say which version to apply.")
	}
	news, err := h.place(r, page.Name, change)
	if err != nil {
		return err
	}
	if news == "" {
		news = "Its docks have been given this version already."
	}
	return r.Redirect("/specs/"+page.Name, news)
}

func (h handlers) remove(r *web.Request) error {
	name := r.PathValue("name")
	news, err := h.place(r, name, store.Placement{Remove: []string{r.Field("dock")}})
	if err != nil {
		return err
	}
	return r.Redirect("/specs/"+name, news)
}

func (h handlers) rollBack(r *web.Request) error {
	old, err := h.db.SpecVersion(r.Context(), r.PathValue("name"), number(r.Field("to")))
	if err != nil {
		return err
	}
	shares, err := h.db.Shares(r.Context())
	if err != nil {
		return err
	}
	if parsed, problems := check(old.Name, old.Source, shares); parsed == nil {
		return web.Refuse(http.StatusUnprocessableEntity, "That version is no longer valid: "+problems.String())
	}
	version, err := h.save(r, store.SpecVersion{Name: old.Name, Source: old.Source, Restores: old.Version}, number(r.Field("version")))
	if err != nil {
		return refusal(err)
	}
	news, err := h.place(r, old.Name, store.Placement{Version: version})
	if err != nil {
		return err
	}
	return r.Redirect("/specs/"+old.Name, fmt.Sprintf("Version %d is a copy of version %d. %s", version, old.Version, news))
}

func (h handlers) delete(r *web.Request) error {
	name := r.PathValue("name")
	if err := h.forget(r, name, number(r.Field("version"))); err != nil {
		return err
	}
	return r.Redirect("/specs", "Deleted "+name+". Its workspaces stay on the docks.")
}

func (h handlers) forget(r *web.Request, name string, seen int) error {
	if err := h.db.DeleteSpec(r.Context(), name, seen); err != nil {
		return refusal(err)
	}
	h.docks.Changed()
	return r.Audit("deleted spec", name)
}

// applied returns the version of a spec that its docks get, or nil if it has none that is valid.
func (h handlers) applied(ctx context.Context, stored store.Spec, shares flat.Shares) (*flat.Result, error) {
	if len(stored.Docks) == 0 {
		return nil, nil
	}
	version, err := h.db.SpecVersion(ctx, stored.Name, stored.Applied)
	parsed, _ := check(stored.Name, version.Source, shares)
	return parsed, err
}
