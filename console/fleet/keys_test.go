package fleet_test

import (
	"fmt"
	"strings"
	"testing"

	"sleevedock/console/store"
	"sleevedock/dock/link"
	"sleevedock/internal/testkit/docktest"
	"sleevedock/sealing"
)

func holdsKey(d *docktest.Dock, name string) bool {
	_, held := d.Key(name)
	return held
}

func TestABoxIsErasedOnceItsDockHasIt(t *testing.T) {
	c := start(t)
	first, second := c.pair(t, "first"), c.pair(t, "second")
	c.disconnect(t, first)
	c.disconnect(t, second)
	// Enough, of mixed sizes, that SQLite moves rows between pages.
	var boxes []map[string]sealing.Box
	for i := range 40 {
		boxes = append(boxes, c.setKey(t, fmt.Sprint("key-", i), strings.Repeat("a value ", 1+i*i%90), first, second))
	}
	c.restart(t)
	first.Start()
	for i, box := range boxes {
		on := c.awaitStanding(t, first, fmt.Sprint("key-", i), store.KeyCurrent)
		if key, _ := first.Key(fmt.Sprint("key-", i)); on.Fingerprint != first.Identity.FingerprintOf(key.Value) {
			t.Errorf("the fingerprint is %q", on.Fingerprint)
		}
		eventually(t, "the box is erased", func() bool { return !c.holds(t, box[first.ID]) })
		if !c.holds(t, box[second.ID]) {
			t.Error("the box of a dock that is away is gone")
		}
	}
	second.Start()
	c.awaitStanding(t, second, "key-39", store.KeyCurrent)
}

func TestStandings(t *testing.T) {
	c := start(t)
	d, other := c.pair(t, "attic"), c.pair(t, "other")
	c.setKey(t, "token", "the first value", d)
	c.awaitStanding(t, d, "token", store.KeyCurrent)
	c.awaitStanding(t, other, "token", store.KeyMissing)

	d.SetStatus(func(s *link.Status) {
		s.Stacks = []link.StackStatus{{Name: "triage", Servers: []link.ServerStatus{{Name: "github", RejectedKey: "token"}}}}
	})
	c.awaitStanding(t, d, "token", store.KeyRejected)

	c.setKey(t, "token", "the second value", other)
	c.awaitStanding(t, other, "token", store.KeyCurrent)
	c.awaitStanding(t, d, "token", store.KeyOld)

	misdirected := seal(t, other, "token", "the third value")
	check(t, c.db.QueueKey(t.Context(), "token", map[string]sealing.Box{d.ID: misdirected}))
	c.Changed(d.ID)
	if on := c.awaitStanding(t, d, "token", store.KeyRefused); on.Code != link.CodeBadBox {
		t.Errorf("it was refused with %q", on.Code)
	}
	eventually(t, "the refused box is erased", func() bool { return !c.holds(t, misdirected) })
}

func TestOnlyItsOwnDockAcknowledgesABox(t *testing.T) {
	c := start(t)
	away, other := c.pair(t, "away"), c.pair(t, "other")
	c.setKey(t, "token", "the first value", away)
	c.awaitStanding(t, away, "token", store.KeyCurrent)
	c.disconnect(t, away)
	box := c.setKey(t, "token", "the second value", away)[away.ID]

	other.SetStatus(func(s *link.Status) { s.Keys = []link.KeyStatus{{Name: "token", BoxID: link.BoxID(box)}} })
	eventually(t, "the claim is stored", func() bool { return len(c.dock(t, other).Status.Keys) == 1 })
	_, err := c.db.SaveStatus(t.Context(), away.ID, c.dock(t, away).Status) // names the first box
	check(t, err)
	c.awaitStanding(t, away, "token", store.KeyPending)
}

func TestRemovalReachesADockThatWasAway(t *testing.T) {
	c := start(t)
	d, other := c.pair(t, "attic"), c.pair(t, "other")
	for _, name := range []string{"gone", "moved", "back", "botched"} {
		c.setKey(t, name, "the first value", d)
		c.awaitStanding(t, d, name, store.KeyCurrent)
	}
	c.disconnect(t, d)
	for _, name := range []string{"gone", "moved", "back", "botched"} {
		check(t, c.db.RemoveKey(t.Context(), name))
	}
	wantError(t, c.db.RemoveKey(t.Context(), "gone"), store.ErrNotFound)
	c.setKey(t, "moved", "the second value", other)
	c.setKey(t, "back", "the second value", d)
	check(t, c.db.QueueKey(t.Context(), "botched", map[string]sealing.Box{d.ID: seal(t, other, "botched", "the second value")}))
	c.restart(t)

	d.Start()
	eventually(t, "the removed keys are gone", func() bool { return !holdsKey(d, "gone") && !holdsKey(d, "moved") && !holdsKey(d, "botched") })
	if key, held := d.Key("back"); !held || key.Value.Reveal() != "the second value" {
		t.Error("a key that was set again is not there")
	}
}

func TestAKeyForARevokedDockIsNotStored(t *testing.T) {
	c := start(t)
	d, revoked := c.pair(t, "attic"), c.pair(t, "revoked")
	check(t, c.Revoke(t.Context(), revoked.ID))
	boxes := map[string]sealing.Box{d.ID: seal(t, d, "token", "the first value"), revoked.ID: seal(t, revoked, "token", "the first value")}
	wantError(t, c.db.QueueKey(t.Context(), "token", boxes), store.ErrNotFound)
	keys, err := c.db.Keys(t.Context())
	if check(t, err); len(keys) > 0 {
		t.Errorf("stored: %v", keys)
	}
}
