// Package docks is the console's Docks page: every member sees each dock's
// health and stacks, architects sign in to their servers and accept changed
// tools, and owners pair and revoke.
package docks

import (
	"embed"
	"errors"
	"html/template"
	"net/http"

	"sleevedock/console/fleet"
	"sleevedock/console/store"
	"sleevedock/console/web"
	"sleevedock/dock/link"
)

var (
	//go:embed *.html
	files embed.FS
	//go:embed docks.css
	styles []byte

	pages = web.Templates(files, template.FuncMap{"explain": fleet.Explain, "diffLines": diffLines})
)

type section struct {
	db       *store.DB
	docks    *fleet.Fleet
	consents *consents
}

// Register adds the section's routes.
func Register(site *web.Site, db *store.DB, docks *fleet.Fleet) {
	s := section{db, docks, &consents{away: map[consentKey]consent{}}}
	site.Asset("docks.css", styles)
	site.Handle("GET /docks", store.Viewer, s.list)
	site.Handle("GET /docks/live", store.Viewer, s.listLive)
	site.Handle("GET /docks/{id}", store.Viewer, s.show)
	site.Handle("GET /docks/{id}/live", store.Viewer, s.showLive)
	site.Handle("GET /docks/{id}/details", store.Viewer, s.details)
	site.Handle("GET /docks/{id}/changes", store.Viewer, s.changes)
	site.Handle("POST /docks/{id}/accept", store.Architect, s.accept)
	site.Handle("POST /docks/{id}/signin", store.Architect, s.beginSignIn)
	site.Handle("GET "+callbackPath, store.Architect, s.finishSignIn)
	site.Handle("POST /docks/{id}/signout", store.Architect, s.signOut)
	site.Handle("POST /docks/{id}/revoke", store.Owner, s.revoke)
	site.Handle("POST /docks/pair", store.Owner, s.pair)
	site.Handle("GET /docks/pairing", store.Owner, s.pairingLive)
}

// A view is a dock as the templates show it.
type view struct{ fleet.Dock }

// Health is the dock's state in one word.
func (v view) Health() string {
	switch {
	case !v.Online:
		return "offline"
	case v.Troubled() > 0:
		return "degraded"
	}
	return "online"
}

// Troubled counts the stacks that need someone's attention.
func (v view) Troubled() (stacks int) {
	for _, stack := range v.Status.Stacks {
		if stack.State == link.Failed || stack.State == link.Degraded || stack.Code != "" {
			stacks++
		}
	}
	return stacks
}

func (s section) views(r *web.Request) ([]view, error) {
	docks, err := s.docks.Docks(r.Context())
	views := make([]view, len(docks))
	for i, dock := range docks {
		views[i] = view{dock}
	}
	return views, err
}

func (s section) list(r *web.Request) error {
	views, err := s.views(r)
	if err != nil {
		return err
	}
	return r.Render(pages, "list.html", "Docks", views)
}

func (s section) listLive(r *web.Request) error {
	views, err := s.views(r)
	if err != nil {
		return err
	}
	return r.Fragment(pages, "list.html", "live", views)
}

func (s section) show(r *web.Request) error {
	dock, err := s.docks.Dock(r.Context(), r.PathValue("id"))
	if err != nil {
		return err
	}
	return r.Render(pages, "dock.html", dock.Name, view{dock})
}

func (s section) showLive(r *web.Request) error {
	dock, err := s.docks.Dock(r.Context(), r.PathValue("id"))
	if errors.Is(err, store.ErrNotFound) {
		return r.Fragment(pages, "dock.html", "gone", nil)
	}
	if err != nil {
		return err
	}
	return r.Fragment(pages, "dock.html", "live", view{dock})
}

type details struct {
	Dock  fleet.Dock
	Stack string
	link.StackDetails
	Fault *link.Fault // why the dock gave none
}

func (s section) details(r *web.Request) (err error) {
	page := details{Stack: r.Field("stack")}
	if page.Dock, err = s.docks.Dock(r.Context(), r.PathValue("id")); err != nil {
		return err
	}
	if page.Stack == "" {
		return web.Refuse(http.StatusBadRequest, "The address names no stack. Choose one on the dock's page.")
	}
	page.StackDetails, err = s.docks.Details(r.Context(), page.Dock.ID, link.DetailsRequest{Stack: page.Stack})
	if errors.Is(err, fleet.ErrOffline) {
		err = &link.Fault{Message: err.Error(), Remedy: "details stay on the dock, so try again when it is back"}
	}
	if err != nil && !errors.As(err, &page.Fault) {
		return err
	}
	return r.Render(pages, "details.html", page.Stack, page)
}

func (s section) revoke(r *web.Request) error {
	dock, err := s.docks.Dock(r.Context(), r.PathValue("id"))
	if err != nil {
		return err
	}
	if err := s.docks.Revoke(r.Context(), dock.ID); err != nil {
		return err
	}
	if err := r.Audit("revoked dock", dock.Name); err != nil {
		return err
	}
	if !dock.Online {
		return r.Redirect("/docks", "Revoked "+dock.Name+". It is offline, so it keeps its stacks and keys until it next connects.")
	}
	return r.Redirect("/docks", "Revoked "+dock.Name+".")
}
