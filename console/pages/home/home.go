// Package home is the console's first page: a guide through setting up, ticked
// from what is really there, and then an overview of what needs attention.
package home

import (
	"context"
	"embed"
	"errors"
	"slices"

	"sleevedock/console/fleet"
	"sleevedock/console/store"
	"sleevedock/console/web"
)

//go:embed *.html
var files embed.FS

var pages = web.Templates(files)

// Register adds the page, and the fragment that keeps it current.
func Register(site *web.Site, db *store.DB, docks *fleet.Fleet) {
	site.Handle("GET /{$}", store.Viewer, func(r *web.Request) error {
		now, err := read(r.Context(), db, docks)
		if err != nil {
			return err
		}
		return r.Render(pages, "home.html", "Overview", now.overview())
	})
	site.Handle("GET /overview", store.Viewer, func(r *web.Request) error {
		now, err := read(r.Context(), db, docks)
		if err != nil {
			return err
		}
		return r.Fragment(pages, "home.html", "overview", now.overview())
	})
}

// state is what the page is made from.
type state struct {
	docks   []fleet.Dock
	keys    []store.Key
	servers []store.ServerCard
	specs   []store.Spec
	hasRuns bool
}

func read(ctx context.Context, db *store.DB, docks *fleet.Fleet) (state, error) {
	var s state
	var errs [5]error
	s.docks, errs[0] = docks.Docks(ctx)
	s.keys, errs[1] = db.Keys(ctx)
	s.servers, errs[2] = db.Servers(ctx)
	s.specs, errs[3] = db.Specs(ctx)
	s.hasRuns, errs[4] = db.HasRuns(ctx)
	return s, errors.Join(errs[:]...)
}

// A guide is the way from an empty console to a first answer.
type guide struct {
	Steps []step
	Done  int
}

type step struct {
	Title, Text, Path string
	Role              string // the least that can take the step
	Done, Next        bool
}

// guide is nil once a task has run: a team that got there without a step did not need it.
func (s state) guide() *guide {
	if len(s.docks) > 0 && s.hasRuns {
		return nil
	}
	g := &guide{Steps: []step{{
		Title: "Pair a dock", Path: "/docks", Role: "owner", Done: len(s.docks) > 0,
		Text: "A dock runs your agents on a machine of yours. Pairing takes one command.",
	}, {
		Title: "Seal a key", Path: "/keys", Role: "architect", Done: len(s.keys) > 0,
		Text: "Start with your model's API key. It is sealed in your browser, and only your docks can open it.",
	}, {
		Title: "Add a server", Path: "/mcp", Role: "architect", Done: len(s.servers) > 0,
		Text: "MCP servers give an agent its tools. Pick one from the catalog, or type in your own.",
	}, {
		Title: "Apply a spec", Path: "/specs", Role: "architect",
		Done: slices.ContainsFunc(s.specs, func(spec store.Spec) bool { return len(spec.Docks) > 0 }),
		Text: "A spec names a model, instructions and servers. A dock runs it in a locked-down container.",
	}, {
		Title: "Run a task", Path: "/runs", Role: "architect", Done: s.hasRuns,
		Text: "Give your agent something to do, read its answer, and watch each tool call in Observe.",
	}}}
	for i := range g.Steps {
		if g.Steps[i].Done {
			g.Done++
		} else {
			g.Steps[i].Next = g.Done == i
		}
	}
	return g
}
