package call

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"sleevedock/observe"
)

const (
	maxWaiting      = 100
	maxWaitingBytes = 32 << 20 // of arguments
)

// A desk holds the calls that wait for approval. Whoever takes one off it
// gives the verdict, so a call is decided exactly once.
type desk struct {
	mu      sync.Mutex
	waiting []*wait
	closed  bool
}

// A wait is an approval whose arguments are not yet masked.
type wait struct {
	Approval
	decided chan verdict
}

type verdict struct {
	decision observe.Decision
	by       string
	refusal  *refusal // nil: approved
}

var (
	callerLeft   = verdict{decision: observe.Withdrawn, refusal: &refusal{observe.NotSent, "its caller left while it waited for approval"}}
	stackStopped = verdict{decision: observe.Withdrawn, refusal: &refusal{observe.NotSent, "the stack stopped before the call was approved"}}
)

// add says why w cannot wait.
func (d *desk) add(w *wait) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	size := len(w.Arguments)
	for _, other := range d.waiting {
		if other.ID == w.ID {
			return errors.New("this very call is already waiting for approval")
		}
		size += len(other.Arguments)
	}
	switch {
	case d.closed:
		return errors.New(stackStopped.refusal.reason)
	case len(d.waiting) == maxWaiting || size > maxWaitingBytes:
		return fmt.Errorf("it needs approval, and a stack holds at most %d waiting calls and %d MiB of their arguments; "+
			"try again when some have been decided", maxWaiting, maxWaitingBytes>>20)
	}
	d.waiting = append(d.waiting, w)
	return nil
}

func (d *desk) list() []*wait {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.waiting)
}

// await returns the first verdict on w: a person's, the clock's or its caller's.
func (d *desk) await(ctx context.Context, w *wait) verdict {
	select {
	case v := <-w.decided:
		return v
	case <-ctx.Done():
		d.end(w, callerLeft)
	case <-time.After(time.Until(w.Deadline)):
		reason := fmt.Sprintf("it needs approval, and nobody gave that within %v", w.Deadline.Sub(w.Since))
		d.end(w, verdict{decision: observe.TimedOut, refusal: &refusal{observe.Denied, reason}})
	}
	return <-w.decided
}

// decide reports whether a call was waiting under id, and still in time.
func (d *desk) decide(id string, v verdict) bool {
	for _, w := range d.list() {
		if w.ID == id {
			return time.Now().Before(w.Deadline) && d.end(w, v)
		}
	}
	return false
}

// end gives w its verdict, unless it already has one.
func (d *desk) end(w *wait, v verdict) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	at := slices.Index(d.waiting, w)
	if at >= 0 {
		d.waiting = slices.Delete(d.waiting, at, at+1)
		w.decided <- v
	}
	return at >= 0
}

func (d *desk) close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, w := range d.waiting {
		w.decided <- stackStopped
	}
	d.waiting, d.closed = nil, true
}
