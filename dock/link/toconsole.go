package link

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"sleevedock/internal/printable"
	"sleevedock/observe"
)

const (
	// EventBatch is the most events in one message.
	EventBatch = 128
	// eventWindow is how many batches may await the console's acknowledgement.
	eventWindow = 8
	// longestEventText fits any host name, and keeps a batch under maxReportBytes.
	longestEventText = 262

	maxRequests    = 32
	requestTimeout = 2 * time.Minute
)

// ToConsole is the dock's end of a link. It is safe for concurrent use.
// Call Serve or Close.
type ToConsole struct {
	Console Console
	Welcome Welcome

	*conn
	unstored chan struct{} // one for each batch of events in flight

	mu       sync.Mutex
	requests map[int64]context.CancelFunc
}

// Serve runs the link until it breaks or ctx ends, and says why it did, which may be [Revoked].
// It passes each desired state to desire, which must not block.
func (c *ToConsole) Serve(ctx context.Context, dock Answerer, desire func(Desired)) error {
	group, ctx := errgroup.WithContext(ctx)
	c.requests = map[int64]context.CancelFunc{}
	return c.serve(ctx, group, func(f frame) error {
		switch f.Kind {
		case kindRefusal:
			return refusalIn(f)
		case kindDesired:
			var desired Desired
			if err := json.Unmarshal(f.Body, &desired); err != nil {
				return fmt.Errorf("reading the console's desired state: %w", err)
			}
			desire(desired)
		case kindStored:
			select {
			case <-c.unstored:
			default:
			}
		case kindRequest:
			return c.startRequest(ctx, group, dock, f)
		case kindCancel:
			c.cancelRequest(f.ID)
		}
		return nil
	})
}

func (c *ToConsole) startRequest(ctx context.Context, group *errgroup.Group, dock Answerer, request frame) error {
	working, cancel := context.WithTimeout(ctx, requestTimeout)
	if !c.admit(request.ID, cancel) {
		cancel()
		return c.write(ctx, faultFrame(request.ID, &Fault{Message: "the dock is busy with other requests", Remedy: "try again in a moment"}))
	}
	group.Go(func() error {
		defer c.release(request.ID)
		defer cancel()
		_ = c.write(ctx, reply(working, dock, request)) // the reader reports a broken link
		return nil
	})
	return nil
}

func (c *ToConsole) admit(id int64, cancel context.CancelFunc) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.requests) >= maxRequests || c.requests[id] != nil {
		return false
	}
	c.requests[id] = cancel
	return true
}

func (c *ToConsole) release(id int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.requests, id)
}

func (c *ToConsole) cancelRequest(id int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if cancel := c.requests[id]; cancel != nil {
		cancel()
	}
}

// SendStatus reports the dock's status.
func (c *ToConsole) SendStatus(ctx context.Context, status Status) error {
	return c.send(ctx, kindStatus, status.scrubbed())
}

// SendEvents sends events that follow those sent before, or [Welcome.LastEvent].
// While the console is a window behind it waits, until ctx ends.
func (c *ToConsole) SendEvents(ctx context.Context, events []observe.Event) error {
	for batch := range slices.Chunk(events, EventBatch) {
		select {
		case c.unstored <- struct{}{}:
		case <-ctx.Done():
			return ctx.Err()
		}
		if err := c.send(ctx, kindEvents, each(batch, shortened)); err != nil {
			return err
		}
	}
	return nil
}

// shortened bounds an event, so that no one event can stop the rest from being sent.
func shortened(e observe.Event) observe.Event {
	for _, name := range []*string{&e.Stack, &e.Server, &e.Tool, &e.Caller, &e.Run, &e.Host, &e.Allow} {
		*name = printable.Shorten(*name, longestEventText)
	}
	e.Kind, e.Outcome, e.Reason = only(codeForm, e.Kind), only(codeForm, e.Outcome), only(codeForm, e.Reason)
	return e
}
