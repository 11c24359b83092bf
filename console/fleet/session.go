package fleet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"sleevedock/console/store"
	"sleevedock/dock/link"
	"sleevedock/observe"
)

const (
	// statusRate is twice what a dock sends at its busiest. A faster one is made to wait.
	statusRate = 20
	// maxStatusItems bounds the stacks, servers, keys and destinations in one status.
	maxStatusItems = 20_000
)

var errReplaced = errors.New("the same dock connected again")

// A session is one connection of one dock. Whatever arrives on it is stored under that
// dock's id, which the dock never states.
type session struct {
	fleet    *Fleet
	dockID   string
	link     atomic.Pointer[link.ToDock] // set once the dock is welcomed
	statuses *rate.Limiter
	changed  chan struct{}
	cancel   context.CancelCauseFunc
	done     chan struct{}
}

// serve runs a dock's link to its end. An error means that it was not welcomed.
func (f *Fleet) serve(ctx context.Context, arrival *link.Arrival, dock store.Dock) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	s := &session{
		fleet: f, dockID: dock.ID, statuses: rate.NewLimiter(statusRate, statusRate),
		changed: make(chan struct{}, 1), cancel: cancel, done: make(chan struct{}),
	}
	defer f.leave(s)
	f.join(s)

	last, err := f.db.LastEvent(ctx, dock.ID)
	if ctx.Err() != nil {
		return link.Unavailable
	}
	if err != nil {
		return err
	}
	toDock, err := arrival.Welcome(ctx, link.Welcome{DockID: dock.ID, LastEvent: last})
	if err != nil {
		return link.Unavailable
	}
	s.link.Store(toDock)
	f.log.Info("a dock is linked", "dock", dock.Name)

	group, linked := errgroup.WithContext(ctx)
	group.Go(func() error { return toDock.Serve(linked, s) })
	group.Go(func() error { return s.push(linked, toDock) })
	_ = group.Wait() // its error is the context's cause
	s.link.Store(nil)
	f.log.Info("a dock's link ended", "dock", dock.Name, "cause", context.Cause(linked))
	f.report(f.db.SawDocks(f.ctx, dock.ID))
	return nil
}

// join ends the dock's earlier session and waits for it, so that nothing which
// that one still holds is stored over what this one brings.
func (f *Fleet) join(s *session) {
	f.mu.Lock()
	earlier := f.sessions[s.dockID]
	f.sessions[s.dockID] = s
	f.mu.Unlock()
	if earlier != nil {
		earlier.cancel(errReplaced)
		<-earlier.done
	}
}

func (f *Fleet) leave(s *session) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.sessions[s.dockID] == s {
		delete(f.sessions, s.dockID)
	}
	close(s.done)
}

// linkTo returns nil for a dock that is not linked.
func (f *Fleet) linkTo(dockID string) *link.ToDock {
	f.mu.Lock()
	defer f.mu.Unlock()
	if s := f.sessions[dockID]; s != nil {
		return s.link.Load()
	}
	return nil
}

func (f *Fleet) linked() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Collect(maps.Keys(f.sessions))
}

// push sends the desired state now and after each change. If the store fails the link
// ends, and the dock's own backoff paces the next try.
func (s *session) push(ctx context.Context, dock *link.ToDock) error {
	for {
		desired, err := s.desired(ctx)
		if err == nil {
			err = dock.SendDesired(ctx, desired)
		}
		switch {
		case errors.Is(err, store.ErrRevoked):
			dock.Revoke(ctx)
			return err
		case errors.Is(err, link.ErrTooLarge):
			s.fleet.log.Error("a dock's specs and keys cannot be sent; move some stacks to another dock", "dock", s.dockID, "cause", err)
		case err != nil:
			return err
		}
		select {
		case <-s.changed:
		case <-ctx.Done():
			return nil
		}
	}
}

func (s *session) desired(ctx context.Context) (desired link.Desired, err error) {
	db := s.fleet.db
	if desired.Stacks, err = db.DesiredStacks(ctx, s.dockID); err != nil {
		return desired, err
	}
	if desired.Keys, desired.RemoveKeys, err = db.DesiredKeys(ctx, s.dockID); err != nil {
		return desired, err
	}
	// Last, so that a dock gets nothing that was read after its revocation.
	if _, err = db.Dock(ctx, s.dockID); errors.Is(err, store.ErrNotFound) {
		err = store.ErrRevoked
	}
	return desired, err
}

// Status implements [link.Receiver].
func (s *session) Status(ctx context.Context, status link.Status) error {
	if items := countItems(status); items > maxStatusItems {
		return fmt.Errorf("its status lists %d stacks, servers and keys, and the limit is %d", items, maxStatusItems)
	}
	if err := s.statuses.Wait(ctx); err != nil {
		return err
	}
	// The link may end at any moment, and what follows a commit must still follow.
	ctx = context.WithoutCancel(ctx)
	settled, err := s.fleet.db.SaveStatus(ctx, s.dockID, status)
	if err != nil {
		return err
	}
	if settled {
		s.fleet.Changed(s.dockID)
	}
	released, err := s.fleet.db.ReleaseSchedules(ctx, s.dockID, status)
	if released {
		s.fleet.Changed()
	}
	return err
}

func countItems(status link.Status) int {
	items := len(status.Stacks) + len(status.Keys)
	for _, stack := range status.Stacks {
		items += len(stack.Servers)
		for _, server := range stack.Servers {
			items += len(server.Keys)
		}
	}
	for _, key := range status.Keys {
		items += len(key.Destinations)
	}
	return items
}

// Events implements [link.Receiver].
func (s *session) Events(ctx context.Context, events []observe.Event) error {
	return s.fleet.db.AppendEvents(ctx, s.dockID, events)
}
