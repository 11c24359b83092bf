package fleet_test

import (
	"errors"
	"reflect"
	"strings"
	"sync"
	"testing"

	"sleevedock/console/fleet"
	"sleevedock/console/store"
	"sleevedock/dock/link"
	"sleevedock/internal/testkit/docktest"
)

func wantError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func TestACodeAdmitsOneDock(t *testing.T) {
	c := start(t)
	code := c.code(t)
	typed := strings.ToLower(strings.ReplaceAll(code, "-", " "))
	results := make([]error, 5)
	var racing sync.WaitGroup
	for i := range results {
		d := docktest.New(t)
		racing.Go(func() { results[i] = d.Join(t.Context(), c.url, typed, "attic") })
	}
	racing.Wait()
	admitted := 0
	for _, err := range results {
		if err == nil {
			admitted++
		} else {
			wantError(t, err, link.BadCode)
		}
	}
	docks, err := c.Docks(t.Context())
	check(t, err)
	if admitted != 1 || len(docks) != 1 {
		t.Errorf("%d were admitted and %d stored", admitted, len(docks))
	}
}

func TestWrongCodesAreLimitedAndLinksAreNot(t *testing.T) {
	c := start(t)
	for range 12 {
		check(t, docktest.New(t).Join(t.Context(), c.url, c.code(t), "right"))
	}
	paired, stranger := c.pair(t, "attic"), docktest.New(t)
	c.disconnect(t, paired)
	for range 10 {
		wantError(t, stranger.Join(t.Context(), c.url, "0000-0000-0000", ""), link.BadCode)
	}
	wantError(t, stranger.Join(t.Context(), c.url, c.code(t), ""), link.TooManyTries)
	_, err := dial(t, paired)
	check(t, err)
}

func TestNamesStayDistinct(t *testing.T) {
	c := start(t)
	first, second := c.pair(t, "attic"), c.pair(t, "attic")
	if a, b := c.dock(t, first).Name, c.dock(t, second).Name; a != "attic" || b != "attic-2" {
		t.Errorf("the docks are %q and %q", a, b)
	}
	id := first.ID
	first.Stop()
	if check(t, first.Join(t.Context(), c.url, c.code(t), "attic")); first.ID != id {
		t.Error("pairing again made a second dock")
	}
}

func TestAnUnpairedKeyIsNotTakenForARevokedOne(t *testing.T) {
	c := start(t)
	stranger := docktest.New(t)
	stranger.Link.Pairing = c.pair(t, "attic").Link.Pairing
	_, err := dial(t, stranger)
	wantError(t, err, link.UnknownDock)
}

func TestASecondConnectionReplacesTheFirst(t *testing.T) {
	c := start(t)
	d := c.pair(t, "attic")
	d.Stop()
	first, err := dial(t, d)
	check(t, err)
	second, err := dial(t, d)
	check(t, err)
	wantError(t, <-first.ended, link.ErrClosed)
	check(t, second.SendStatus(t.Context(), link.Status{Engine: "second"}))
	eventually(t, "the second is heard", func() bool { now := c.dock(t, d); return now.Online && now.Status.Engine == "second" })
}

func TestRevoking(t *testing.T) {
	c := start(t)
	linked, away, other := c.pair(t, "linked"), c.pair(t, "away"), c.pair(t, "other")
	c.disconnect(t, away)
	box := c.setKey(t, "token", "a long enough value", away)[away.ID]
	linked.Stop()
	w, err := dial(t, linked)
	check(t, err)
	check(t, w.SendStatus(t.Context(), link.Status{Engine: "bare"}))
	eventually(t, "it is linked", func() bool { return c.dock(t, linked).Status.Engine == "bare" })

	check(t, c.Revoke(t.Context(), linked.ID))
	check(t, c.Revoke(t.Context(), away.ID))
	wantError(t, <-w.ended, link.Revoked)
	eventually(t, "the box is erased", func() bool { return !c.holds(t, box) })
	c.restart(t)
	away.Start()
	eventually(t, "it learns on its return", away.Revoked)
	if _, held := away.Key("token"); held || other.Revoked() {
		t.Errorf("the revoked dock has the key: %t; the other is revoked: %t", held, other.Revoked())
	}

	away.Stop()
	check(t, away.Join(t.Context(), c.url, c.code(t), "away"))
	away.Start()
	eventually(t, "it is back, with a new code", func() bool { return c.dock(t, away).Online })
}

func TestADockThatLeavesIsForgotten(t *testing.T) {
	c := start(t)
	d := c.pair(t, "attic")
	d.Stop()
	check(t, d.Link.Leave(t.Context()))
	_, err := c.Dock(t.Context(), d.ID)
	wantError(t, err, store.ErrNotFound)
}

func TestSpecsReachOnlyTheirDocks(t *testing.T) {
	c := start(t)
	linked, away, other := c.pair(t, "linked"), c.pair(t, "away"), c.pair(t, "other")
	c.disconnect(t, away)
	version, err := c.db.SaveSpec(t.Context(), store.SpecVersion{Name: "triage", Source: "egress: []"}, 0)
	check(t, err)
	_, err = c.db.PlaceSpec(t.Context(), "triage", store.Placement{Version: version, Add: []string{linked.ID, away.ID}})
	check(t, err)
	c.setKey(t, "marker", "a long enough value", other)
	away.Start()
	for _, d := range []*docktest.Dock{linked, away} {
		eventually(t, "the stack is reported", func() bool { return len(c.dock(t, d).Status.Stacks) == 1 })
	}
	c.awaitStanding(t, other, "marker", store.KeyCurrent)
	if stacks := other.Desired().Stacks; len(stacks) > 0 {
		t.Errorf("another dock got %v", stacks)
	}

	before := c.dock(t, linked)
	linked.Stop()
	c.restart(t)
	if after := c.dock(t, linked); after.Online || after.LastSeen.IsZero() || !reflect.DeepEqual(after.Status, before.Status) {
		t.Errorf("after a restart: %+v", after)
	}
}

func TestEventsResumeAfterARestart(t *testing.T) {
	c := start(t)
	d, quiet := c.pair(t, "attic"), c.pair(t, "quiet")
	c.awaitEvent(t, d, d.Record(someCall))
	c.close(t)
	var last int64
	for range 3 * link.EventBatch {
		last = d.Record(someCall)
	}
	c.open(t)
	c.awaitEvent(t, d, last)
	c.awaitEvent(t, quiet, 0)
	d.Stop()
	w, err := dial(t, d)
	if check(t, err); w.Welcome.LastEvent != last {
		t.Errorf("the dock is told to resume after %d, not %d", w.Welcome.LastEvent, last)
	}
}

func TestAnOversizedStatusIsNotStored(t *testing.T) {
	c := start(t)
	d := c.pair(t, "attic")
	d.Stop()
	w, err := dial(t, d)
	check(t, err)
	check(t, w.SendStatus(t.Context(), link.Status{Stacks: make([]link.StackStatus, 20_001)}))
	wantError(t, <-w.ended, link.ErrClosed)
	if stacks := len(c.dock(t, d).Status.Stacks); stacks > 0 {
		t.Errorf("%d stacks were stored", stacks)
	}
}

func TestAnswersAreRelayedAndNotKept(t *testing.T) {
	c := start(t)
	d := c.pair(t, "attic")
	const words = "canary words that only the person who asked may see"
	asked, hangUp := make(chan struct{}), make(chan struct{})
	d.Answer(func(a *docktest.Answers) {
		a.Answer = func(q link.RunRequest) (link.RunAnswer, error) { return link.RunAnswer{Answer: words + q.Run}, nil }
		a.Tools = func(link.ToolsRequest) (link.ToolList, error) { return link.ToolList{}, &link.Fault{Message: words} }
		a.Decide = func(link.Decision) (link.Approval, error) {
			close(asked)
			<-hangUp
			return link.Approval{}, nil
		}
	})
	answer, err := c.Answer(t.Context(), d.ID, link.RunRequest{Run: "7"})
	if check(t, err); answer.Answer != words+"7" {
		t.Errorf("the answer is %q", answer.Answer)
	}
	_, err = c.Tools(t.Context(), d.ID, link.ToolsRequest{})
	if fault, ok := errors.AsType[*link.Fault](err); !ok || fault.Message != words {
		t.Errorf("the fault is %v", err)
	}

	decided := make(chan error)
	go func() {
		_, err := c.Decide(t.Context(), d.ID, link.Decision{})
		decided <- err
	}()
	<-asked
	c.Close()
	if fault, ok := errors.AsType[*link.Fault](<-decided); !ok || !strings.Contains(fault.Remedy, "may have acted") {
		t.Errorf("a broken link gave %v", fault)
	}
	close(hangUp)
	_, err = c.Runs(t.Context(), d.ID, link.RunsRequest{})
	wantError(t, err, fleet.ErrOffline)
	if c.holds(t, []byte(words)) {
		t.Error("the dock's words are in the store or the log")
	}
}
