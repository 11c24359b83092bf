// Package docktest is a simulated dock, for tests of a console. It runs a dock's real uplink and
// event log, with no containers behind them: it takes every spec, and opens every box.
//
//	dock := docktest.Pair(t, console.URL, console.Fleet, "attic")
//	dock.Answer(func(a *docktest.Answers) { a.Tools = ... })
//	dock.Record(observe.Event{Kind: observe.CallStart, Stack: "triage", Tool: "shell"})
package docktest

import (
	"context"
	"log/slog"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"sleevedock/console/fleet"
	"sleevedock/dock/link"
	"sleevedock/dock/state"
	"sleevedock/dock/uplink"
	"sleevedock/observe"
	"sleevedock/sandbox/egress"
	"sleevedock/sealing"
)

// A Dock is safe for concurrent use, except for Start and Stop.
type Dock struct {
	ID       string
	Identity *sealing.Identity
	Link     *uplink.Link

	node *node
	stop func()
}

// New returns a dock that is not yet paired.
func New(t testing.TB) *Dock {
	t.Helper()
	home, quiet := t.TempDir(), slog.New(slog.DiscardHandler)
	identity, err := sealing.OpenIdentity(filepath.Join(home, "identity"))
	check(t, err)
	db, err := state.Open(filepath.Join(home, "state.db"))
	check(t, err)
	t.Cleanup(func() { check(t, db.Close()) })
	events, err := observe.Open(db, quiet)
	check(t, err)
	t.Cleanup(func() { check(t, events.Close()) })
	dialer, err := egress.NewDialer(egress.Config{NoProxy: "*"})
	check(t, err)

	d := &Dock{Identity: identity, node: newNode(identity), stop: func() {}}
	d.Link = &uplink.Link{Identity: identity, Dialer: dialer, Events: events, Node: d.node, Log: quiet}
	t.Cleanup(d.Stop)
	return d
}

// Pair returns a dock that is paired with the console at url, is linked, and has reported.
func Pair(t testing.TB, url string, docks *fleet.Fleet, name string) *Dock {
	t.Helper()
	pairing, err := docks.NewCode(t.Context())
	check(t, err)
	d := New(t)
	check(t, d.Join(t.Context(), url, pairing.Text, name))
	d.Start()
	Eventually(t, "the console has the dock's status", func() bool {
		stored, err := docks.Dock(t.Context(), d.ID)
		return err == nil && stored.Status.Engine != ""
	})
	return d
}

// Join pairs, as `dock pair` does, but does not connect.
func (d *Dock) Join(ctx context.Context, url, code, name string) error {
	pairing, err := uplink.Pair(ctx, d.Link.Dialer, d.Identity, d.Link.Events, url, code, name)
	if err == nil {
		d.ID, d.Link.Pairing = pairing.DockID, pairing
	}
	return err
}

// Start connects, and reconnects until Stop. It does not wait.
func (d *Dock) Start() {
	d.Stop()
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { d.Link.Run(ctx) })
	d.stop = func() {
		cancel()
		running.Wait()
	}
}

// Stop hangs up. The console notices a moment later.
func (d *Dock) Stop() { d.stop() }

// Record numbers an event, gives it the time, and sends it when it can.
func (d *Dock) Record(event observe.Event) (seq int64) { return d.Link.Events.Record(event) }

// Desired returns what the console sent last.
func (d *Dock) Desired() link.Desired {
	d.node.mu.Lock()
	defer d.node.mu.Unlock()
	return d.node.desired
}

// Key returns a key that the dock has opened and holds.
func (d *Dock) Key(name string) (key sealing.Key, held bool) {
	d.node.mu.Lock()
	defer d.node.mu.Unlock()
	key, held = d.node.keys[name]
	return key, held
}

// Revoked reports whether the console has said that the dock is.
func (d *Dock) Revoked() bool {
	d.node.mu.Lock()
	defer d.node.mu.Unlock()
	return d.node.revoked
}

// SetStatus has edit change every status from now on, in place of any earlier edit.
// Unedited, the console's stacks and their servers are all ready.
func (d *Dock) SetStatus(edit func(*link.Status)) { d.node.update(func() { d.node.edit = edit }) }

// Answer has set change how the dock answers the console's questions.
func (d *Dock) Answer(set func(*Answers)) { d.node.update(func() { set(&d.node.answers) }) }

// Eventually waits until holds is true, or fails the test.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
