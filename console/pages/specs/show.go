package specs

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"sleevedock/console/flat"
	"sleevedock/console/fleet"
	"sleevedock/console/store"
	"sleevedock/console/web"
	"sleevedock/dock/link"
	"sleevedock/dock/spec"
)

// A row is a spec with its state on each of its docks.
type row struct {
	store.Spec
	Standings []standing
}

func (h handlers) rows(ctx context.Context) ([]row, error) {
	stored, err := h.db.Specs(ctx)
	if err != nil {
		return nil, err
	}
	docks, err := h.docks.Docks(ctx)
	var rows []row
	for _, s := range stored {
		rows = append(rows, row{s, standings(s, nil, docks)})
	}
	return rows, err
}

// A listing is the Specs page.
type listing struct {
	Rows  []row
	Local []localStack
}

// A localStack runs from a file on its dock's machine, so the console has no spec for it.
type localStack struct{ Name, DockID, Dock string }

func (h handlers) listing(ctx context.Context) (page listing, err error) {
	if page.Rows, err = h.rows(ctx); err != nil {
		return page, err
	}
	docks, err := h.docks.Docks(ctx)
	for _, dock := range docks {
		for _, stack := range dock.Status.Stacks {
			if stack.Local {
				page.Local = append(page.Local, localStack{stack.Name, dock.ID, dock.Name})
			}
		}
	}
	return page, err
}

func (h handlers) list(r *web.Request) error {
	page, err := h.listing(r.Context())
	if err != nil {
		return err
	}
	return r.Render(pages, "list.html", "Specs", page)
}

func (h handlers) liveList(r *web.Request) error {
	page, err := h.listing(r.Context())
	if err != nil {
		return err
	}
	return r.Fragment(pages, "list.html", "rows", page)
}

// An overview is a spec's own page.
type overview struct {
	row
	Versions []store.SpecVersion
	Warnings spec.Problems
	Picker   picker
	Gets     *gets // nil if the newest version is not valid
	fleet    []fleet.Dock
	shares   flat.Shares
}

func (h handlers) overview(ctx context.Context, name string) (page overview, err error) {
	if page.Spec, err = h.db.Spec(ctx, name); err != nil {
		return page, err
	}
	if page.fleet, err = h.docks.Docks(ctx); err != nil {
		return page, err
	}
	if page.shares, err = h.db.Shares(ctx); err != nil {
		return page, err
	}
	applied, err := h.applied(ctx, page.Spec, page.shares)
	page.Standings = standings(page.Spec, applied, page.fleet)
	return page, err
}

func (h handlers) show(r *web.Request) error {
	page, err := h.overview(r.Context(), r.PathValue("name"))
	if err != nil {
		return err
	}
	return h.renderOverview(r, page, newPicker(page.fleet, page.Docks))
}

func (h handlers) renderOverview(r *web.Request, page overview, chosen picker) (err error) {
	if page.Versions, err = h.db.SpecVersions(r.Context(), page.Name); err != nil {
		return err
	}
	parsed, problems := check(page.Name, page.Source, page.shares)
	chosen.noteKeys(parsed)
	chosen.Scheduled = parsed != nil && parsed.Spec.Schedule != nil
	page.Picker, page.Warnings, page.Gets = chosen, problems, getsOf(parsed, page.Source)
	return r.Render(pages, "spec.html", page.Name, page)
}

func (h handlers) liveDocks(r *web.Request) error {
	page, err := h.overview(r.Context(), r.PathValue("name"))
	if errors.Is(err, store.ErrNotFound) {
		return r.Fragment(pages, "spec.html", "deleted", nil)
	}
	if err != nil {
		return err
	}
	return r.Fragment(pages, "spec.html", "docks", page)
}

// version shows one version, and what it changes in another: by default the one before it.
func (h handlers) version(r *web.Request) error {
	ctx, name := r.Context(), r.PathValue("name")
	shown, err := h.db.SpecVersion(ctx, name, number(r.PathValue("version")))
	if err != nil {
		return err
	}
	all, err := h.db.SpecVersions(ctx, name)
	if err != nil {
		return err
	}
	against := number(r.Field("against"))
	if against == 0 {
		against = shown.Version - 1
	}
	other, err := h.db.SpecVersion(ctx, name, against)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	return r.Render(pages, "version.html", fmt.Sprintf("Version %d", shown.Version), struct {
		store.SpecVersion
		Against  int
		Diff     []diffLine
		Versions []store.SpecVersion
	}{shown, other.Version, diff(other.Source, shown.Source), all})
}

const detailsTimeout = 15 * time.Second

// details relays a dock's own words on a stack. They are shown once and not stored.
func (h handlers) details(r *web.Request) error {
	ctx, cancel := context.WithTimeout(r.Context(), detailsTimeout)
	defer cancel()
	stored, err := h.db.Spec(ctx, r.PathValue("name"))
	if err != nil {
		return err
	}
	dock, err := h.docks.Dock(ctx, r.Field("dock"))
	if err != nil {
		return err
	}
	details, err := h.docks.Details(ctx, dock.ID, link.DetailsRequest{Stack: stored.Name})
	if err != nil {
		return web.Refuse(http.StatusBadGateway, unanswered(dock.Name, err).Message)
	}
	details.Servers = slices.DeleteFunc(details.Servers, func(s link.ServerDetails) bool {
		return s.Detail == "" && len(s.Warnings)+len(s.Advisories) == 0
	})
	return r.Fragment(pages, "spec.html", "details", struct {
		link.StackDetails
		Dock string
	}{details, dock.Name})
}

// unanswered words the failure of a request to a dock.
func unanswered(dock string, err error) *link.Fault {
	if fault, ok := errors.AsType[*link.Fault](err); ok {
		return fault
	}
	if errors.Is(err, fleet.ErrOffline) {
		return &link.Fault{Message: dock + " is offline."}
	}
	return &link.Fault{Message: dock + " did not answer. Try again."}
}
