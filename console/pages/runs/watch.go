package runs

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"sleevedock/console/store"
	"sleevedock/console/web"
	"sleevedock/dock/link"
)

const (
	mostCalls = 500
	// eventLag is ample time for a run's last events to follow its end to the console.
	eventLag = 10 * time.Second
)

type runPage struct {
	link.RunAnswer // empty if there is Trouble
	ID             string
	DockID         string
	DockName       string
	Trouble        *trouble
	Timeline       timeline
	Earlier        bool // it made calls before those in Timeline
	Gap            bool
}

// Settled reports whether the page will not change again.
func (p runPage) Settled() bool {
	return p.Trouble == nil && p.Run.Ended() && time.Since(p.Run.EndedAt) > eventLag &&
		!slices.ContainsFunc(p.Timeline.Spans, func(s span) bool { return s.Open })
}

// watch needs no dock for the timeline, so it also serves one that is offline or revoked.
func (s section) watch(r *web.Request) error {
	ctx := r.Context()
	page := runPage{ID: r.PathValue("run"), DockID: r.PathValue("dock")}
	names, namesErr := s.db.DockNames(ctx)
	calls, callsErr := s.db.RunCalls(ctx, page.DockID, page.ID, mostCalls+1)
	err := errors.Join(namesErr, callsErr)
	if err != nil {
		return err
	}
	if page.DockName = names[page.DockID]; page.DockName == "" {
		return store.ErrNotFound
	}
	page.RunAnswer, err = s.docks.Answer(ctx, page.DockID, link.RunRequest{Run: page.ID})
	if page.Trouble, err = explain(page.DockName, err); err != nil {
		return err
	}
	if page.Earlier = len(calls) > mostCalls; page.Earlier {
		calls = calls[1:]
	}
	page.Timeline = newTimeline(page.Run, calls, time.Now())
	if !page.Timeline.Start.IsZero() {
		end := store.Position{At: page.Timeline.End.Add(eventLag), DockID: page.DockID}
		gaps, err := s.db.Gaps(ctx, store.CallFilter{Since: page.Timeline.Start, DockID: page.DockID}, end, 1)
		if err != nil {
			return err
		}
		page.Gap = len(gaps) > 0
	}
	return show(r, "run.html", fmt.Sprintf("Run %.10s", page.ID), page)
}

func (s section) cancel(r *web.Request) error {
	dock, err := s.docks.Dock(r.Context(), r.PathValue("dock"))
	if err != nil {
		return err
	}
	run, err := s.docks.CancelRun(r.Context(), dock.ID, link.RunRequest{Run: r.PathValue("run")})
	if err != nil {
		return refuse(r, "Cancel the run", dock.Name, runPath(dock.ID, r.PathValue("run")), err)
	}
	if err := r.Audit("cancelled run", runSubject(run, dock)); err != nil {
		return err
	}
	return r.Redirect(runPath(dock.ID, run.ID), "")
}

// refuse replies with why a dock did not do as it was asked, and a way back.
func refuse(r *web.Request, title, dockName, back string, err error) error {
	why, err := explain(dockName, err)
	if err != nil {
		return err
	}
	return r.Status(why.status).Render(pages, "refused.html", title, struct {
		Trouble *trouble
		Back    string
	}{why, back})
}
