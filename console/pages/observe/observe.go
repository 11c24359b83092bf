// Package observe is the console's view of what docks did: their tool calls as they
// happen, plots of each tool, and the hosts that were blocked.
//
// The three pages share one set of filters, which live in the URL. They show only what
// the store holds, which is metadata, so every member may read them.
package observe

import (
	"embed"
	"errors"
	"time"

	"sleevedock/console/fleet"
	"sleevedock/console/store"
	"sleevedock/console/web"
)

var (
	//go:embed *.html
	files embed.FS
	//go:embed observe.css
	styles []byte

	pages = web.Templates(files)
)

type section struct {
	db    *store.DB
	docks *fleet.Fleet
}

// Register adds the pages under /observe.
func Register(site *web.Site, db *store.DB, docks *fleet.Fleet) {
	s := section{db, docks}
	site.Asset("observe.css", styles)
	site.Handle("GET /observe", store.Viewer, s.calls)
	site.Handle("GET /observe/tools", store.Viewer, s.tools)
	site.Handle("GET /observe/hosts", store.Viewer, s.hosts)
}

// A view is what the three pages have in common.
type view struct {
	selection
	Path      string
	Live      bool
	DockNames map[string]string
	Approvals int // calls that wait, on docks that are online
	Menus     []menu
}

func (view) RetentionDays() int { return int(store.EventRetention / (24 * time.Hour)) }
func (view) MostCalls() int     { return store.MostCalls }

// refreshing reports whether the request is the shared script's, for the live part of a page.
func refreshing(r *web.Request) bool { return r.Header.Get("X-Fragment") != "" }

func (s section) view(r *web.Request) (v view, err error) {
	v.Path, v.Live = r.URL.Path, true
	if v.selection, err = readSelection(r, time.Now()); err != nil {
		return v, err
	}
	docks, docksErr := s.docks.Docks(r.Context())
	v.DockNames, err = s.db.DockNames(r.Context())
	if err := errors.Join(docksErr, err); err != nil {
		return v, err
	}
	for _, dock := range docks {
		for _, stack := range dock.Status.Stacks {
			if dock.Online {
				v.Approvals += stack.Approvals
			}
		}
	}
	if refreshing(r) {
		return v, nil
	}
	names, err := s.db.CallNames(r.Context(), v.Since)
	v.Menus = v.menus(docks, v.DockNames, names)
	return v, err
}

func show(r *web.Request, file string, data any) error {
	if refreshing(r) {
		return r.Fragment(pages, file, "live", data)
	}
	return r.Render(pages, file, "Observe", data)
}
