package specs_test

import (
	"net/http"
	"net/url"
	"testing"

	"sleevedock/console/store"
	"sleevedock/dock/link"
	"sleevedock/internal/testkit/docktest"
	"sleevedock/sealing"
)

func TestASpecsLife(t *testing.T) {
	m := newTeam(t)
	m.me.Get("/specs").Want(http.StatusOK, "No specs yet")
	attic, barn := m.pair("attic"), m.pair("barn")
	open(m.me, "/specs/_new?view=yaml").press("apply", "source", triage).Want(http.StatusUnprocessableEntity, "Tick at least one", "Sorts new issues")
	m.create(triage, attic)
	m.awaitPage("/specs/triage/live", "1, the newest", "Fires here", "/keys/set?name=github-token", "/runs?dock="+attic.ID+"&amp;stack=triage")

	open(m.me, editor).press("save", "stack.model.name", "newer").Want(http.StatusOK, "Version 2 is saved, but not applied", "1, but the newest is 2")
	m.me.Get("/specs").Want(http.StatusOK, "not the newest")
	m.me.Get("/specs/triage/versions/2").Want(http.StatusOK, "+   name: newer", "-   name: claude-sonnet-4-5", m.Member(t, store.Architect).Name)
	m.me.Post("/specs/triage/apply", url.Values{"version": {"1"}, "dock": {barn.ID}}).Want(http.StatusConflict)
	// This page was opened before attic had it, so leaving attic unticked does not remove it.
	m.me.Post("/specs/triage/apply", url.Values{"version": {"2"}, "dock": {barn.ID}}).Want(http.StatusOK, "Version 2 goes to attic, barn")
	docktest.Eventually(t, "version 2 on both", func() bool { return given(attic).Version == 2 && given(barn).Version == 2 })

	m.me.Post("/specs/triage/rollback", url.Values{"to": {"1"}, "version": {"1"}}).Want(http.StatusConflict)
	m.me.Post("/specs/triage/rollback", url.Values{"to": {"1"}, "version": {"2"}}).Want(http.StatusOK, "rolling back to version 1")
	docktest.Eventually(t, "version 3", func() bool { return given(barn).Version == 3 })
	wantText(t, string(given(barn).Source), triage)
	m.As(t, store.Viewer).Get("/specs/triage").Want(http.StatusOK, "Sorts new issues", "barn").Lacks("/edit", "/apply", "/remove", "/delete")

	m.me.Post("/specs/triage/remove", url.Values{"dock": {attic.ID}}).Want(http.StatusOK, "Removed from attic")
	docktest.Eventually(t, "barn to take over", func() bool { return given(attic).Name == "" && given(barn).Schedule })
	m.me.Post("/specs/triage/delete", url.Values{"version": {"2"}}).Want(http.StatusConflict)
	m.me.Post("/specs/triage/delete", url.Values{"version": {"3"}}).Want(http.StatusOK, "No specs yet")
	docktest.Eventually(t, "barn to drop it", func() bool { return given(barn).Name == "" })
	m.me.Get("/specs/triage/versions/1").Want(http.StatusNotFound)

	wantText(t, m.audited(), `saved spec triage, version 1
applied spec triage, version 1, to attic
saved spec triage, version 2
applied spec triage, version 2, to attic, barn
rolled back spec triage, version 3, a copy of version 1
applied spec triage, version 3, to attic, barn
removed spec triage from attic
deleted spec triage`)
}

func TestAScheduleNeverFiresOnTwoDocks(t *testing.T) {
	m := newTeam(t)
	attic, barn, cellar := m.pair("attic"), m.pair("barn"), m.pair("cellar")
	firesOnly := func(only *docktest.Dock, others ...*docktest.Dock) {
		t.Helper()
		docktest.Eventually(t, "the schedule to arrive", func() bool { return given(only).Schedule })
		for _, other := range others {
			if given(other).Schedule {
				t.Fatal("two docks have the schedule")
			}
		}
	}
	moveTo := func(dock *docktest.Dock) {
		open(m.me, editor).press("apply", "schedule", dock.ID, "stack.model.name", "for-"+dock.ID[:4]).Want(http.StatusOK, "The schedule goes to")
	}
	m.create(triage, attic, barn, cellar)
	firesOnly(attic, barn, cellar)
	moveTo(cellar)
	firesOnly(cellar, attic, barn)

	cellar.Stop()
	m.awaitPage("/specs", "offline")
	moveTo(barn)
	m.awaitPage("/specs/triage", "3, the newest", "once cellar confirms")
	docktest.Eventually(t, "version 3", func() bool { return given(barn).Version == 3 })
	firesOnly(cellar, attic, barn)
	cellar.Start()
	firesOnly(barn, attic, cellar)

	barn.Stop()
	if err := m.Fleet.Revoke(t.Context(), barn.ID); err != nil {
		t.Fatal(err)
	}
	firesOnly(cellar, attic)
	e := open(m.me, editor)
	e.press("apply", "dock", cellar.ID, "schedule", attic.ID).Want(http.StatusUnprocessableEntity, "must be one of those ticked")
}

func TestThePageSaysWhyADockRefused(t *testing.T) {
	m := newTeam(t)
	dock := m.pair("attic")
	m.create(triage, dock)
	dock.Answer(func(a *docktest.Answers) {
		a.Details = func(link.DetailsRequest) (link.StackDetails, error) {
			return link.StackDetails{Servers: []link.ServerDetails{{Name: "github", Detail: "<b>not for github.example", Remedy: "set it again"}}}, nil
		}
	})
	dock.SetStatus(func(status *link.Status) {
		status.Keys = []link.KeyStatus{{Name: "github-token", Fingerprint: dock.Identity.FingerprintOf(must(sealing.NewSecret("a long value")))}}
		status.Stacks = []link.StackStatus{{Name: "triage", Version: 1, State: link.Degraded, Servers: []link.ServerStatus{
			{Name: "github", State: link.Failed, Code: link.CodeKeyNotAllowed},
		}}}
	})
	m.awaitPage("/specs/triage/live", "degraded", "was not sealed for", "Ask the dock why", "name=anthropic-key")
	m.me.Get("/specs/triage/live").Lacks("github-token")
	ask := url.Values{"dock": {dock.ID}}
	m.me.Post("/specs/triage/details", ask).Want(http.StatusOK, "<b>not for github.example", "set it again").Lacks("<b>")

	dock.SetStatus(func(status *link.Status) {
		status.Stacks = []link.StackStatus{{Name: "triage", Local: true, State: link.Ready}}
	})
	m.awaitPage("/specs/triage/live", "refused", "a local one of the same name")
	dock.Stop()
	m.awaitPage("/specs/triage/live", "offline")
	m.me.Post("/specs/triage/details", ask).Want(http.StatusBadGateway, "attic is offline")
}
