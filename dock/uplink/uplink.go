// Package uplink keeps a dock linked to its console.
//
// [Pair] trades a one-time code for a [Pairing], which the dock stores. A [Link]
// then connects, and reconnects, for as long as it runs:
//
//	up := &uplink.Link{Pairing: pairing, Identity: identity, Dialer: dialer, Events: events, Node: node, Log: log}
//	up.Run(ctx)
//
// The link only reads the event log and asks the [Node], so nothing on a call's
// path ever waits for a console.
package uplink

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v4"

	"sleevedock/dock/link"
	"sleevedock/observe"
	"sleevedock/sandbox/egress"
	"sleevedock/sealing"
)

const (
	firstRetry   = 250 * time.Millisecond
	longestRetry = 20 * time.Second
	// steadyAfter is how long a link must last for the next retry to be quick again.
	steadyAfter = 10 * time.Second
)

// A Node is the dock that a link speaks for.
type Node interface {
	link.Answerer

	// Converge stores the desired state and sets about it. Calls come one at a time, and
	// one that fails is tried again. What the dock refuses belongs in Status, not in the error.
	Converge(context.Context, link.Desired) error
	// Status must list things in a steady order: it is sent only when it differs.
	Status(context.Context) link.Status
	// Changed returns a channel that is closed, or sent on, when Status may next differ.
	// The link calls it again before each Status.
	Changed() <-chan struct{}
	// Revoked stops the console's stacks, deletes its keys and forgets the pairing. Run
	// calls it, with no other call under way, so it must not wait for Run to return.
	Revoked(context.Context) error
}

// A Link is a dock's connection to its console. Set every field before use; Retry may be nil.
type Link struct {
	Pairing  Pairing
	Identity *sealing.Identity
	Dialer   *egress.Dialer
	Events   *observe.Log
	Node     Node
	Log      *slog.Logger
	// Retry is sent on when the node may now accept what it refused.
	Retry <-chan struct{}

	mu        sync.Mutex
	connected bool
	since     time.Time
	failure   error
}

// Run keeps the link up until ctx ends, or the console has revoked the dock and the node has acted on that.
func (l *Link) Run(ctx context.Context) {
	retry := newBackoff()
	for {
		err := l.connect(ctx)
		if connected, since, _ := l.State(); connected && time.Since(since) > steadyAfter {
			retry.Reset()
		}
		if ctx.Err() != nil {
			l.setState(false, nil)
			return
		}
		l.report(err)
		if errors.Is(err, link.Revoked) {
			l.persist(ctx, "removing the console's stacks and keys", l.Node.Revoked)
			return
		}
		if !sleep(ctx, retry.NextBackOff()) {
			return
		}
	}
}

// State says whether the link is up, since when that has been so, and why it is down.
func (l *Link) State() (connected bool, since time.Time, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.connected, l.since, l.failure
}

func (l *Link) setState(connected bool, failure error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if connected != l.connected || l.since.IsZero() {
		l.since = time.Now()
	}
	l.connected, l.failure = connected, failure
}

// report notes why the link is down, and logs each cause once.
func (l *Link) report(err error) {
	if _, _, before := l.State(); fmt.Sprint(before) != err.Error() {
		l.Log.Warn("no link to the console", "cause", err)
	}
	l.setState(false, err)
}

// persist repeats work until it succeeds or ctx ends.
func (l *Link) persist(ctx context.Context, doing string, work func(context.Context) error) {
	_ = backoff.RetryNotify(func() error { return work(ctx) }, backoff.WithContext(newBackoff(), ctx),
		func(err error, _ time.Duration) { l.Log.Error(doing, "cause", err) })
}

// newBackoff is jittered, so that a console's docks do not all return at once, and never gives up.
func newBackoff() *backoff.ExponentialBackOff {
	return backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(firstRetry), backoff.WithMaxInterval(longestRetry), backoff.WithMaxElapsedTime(0))
}

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
