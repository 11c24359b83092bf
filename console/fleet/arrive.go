package fleet

import (
	"context"
	"errors"
	"net/http"
	"time"

	"sleevedock/console/store"
	"sleevedock/dock/link"
)

// Handler serves docks that come to pair, to link or to leave. It takes a peer's address from
// RemoteAddr, and needs no session: a dock proves its key.
func (f *Fleet) Handler() http.Handler { return http.HandlerFunc(f.arrive) }

func (f *Fleet) arrive(w http.ResponseWriter, r *http.Request) {
	key, err := f.consoleKey()
	f.report(err)
	if err != nil || !f.enter() {
		http.Error(w, link.Unavailable.Error(), http.StatusServiceUnavailable)
		return
	}
	defer f.running.Done()
	arrival, err := link.Accept(w, r.WithContext(f.ctx), key)
	if err != nil {
		f.log.Debug("a link did not open", "from", r.RemoteAddr, "cause", err)
		return
	}
	if arrival.Code != "" {
		err = f.pair(f.ctx, arrival, r.RemoteAddr)
	} else {
		err = f.admit(f.ctx, arrival)
	}
	if err != nil {
		arrival.Refuse(f.ctx, f.refusal(err))
	}
}

// enter counts a request among those that Close waits for, unless that has begun.
func (f *Fleet) enter() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.ctx.Err() != nil {
		return false
	}
	f.running.Add(1)
	return true
}

// refusal never takes a failing store for a revocation, on which a dock deletes its keys.
func (f *Fleet) refusal(err error) link.Refusal {
	refusal, ok := errors.AsType[link.Refusal](err)
	switch {
	case ok:
		return refusal
	case errors.Is(err, store.ErrRevoked):
		return link.Revoked
	case errors.Is(err, store.ErrNotFound):
		return link.UnknownDock
	}
	f.report(err)
	return link.Unavailable
}

func (f *Fleet) pair(ctx context.Context, arrival *link.Arrival, from string) error {
	if !f.guesses.take(from, time.Now()) {
		return link.TooManyTries
	}
	dock, err := f.db.PairDock(ctx, arrival.Code, arrival.PublicKey, arrival.Name)
	if errors.Is(err, store.ErrNotFound) {
		return link.BadCode
	}
	f.guesses.refund(from)
	if err != nil {
		return err
	}
	f.log.Info("paired a dock", "dock", dock.Name, "fingerprint", dock.PublicKey.Fingerprint(), "from", from)
	_ = arrival.Confirm(ctx, dock.ID) // a dock that misses this pairs again, and keeps its place
	return nil
}

func (f *Fleet) admit(ctx context.Context, arrival *link.Arrival) error {
	dock, err := f.db.DockWithKey(ctx, arrival.PublicKey)
	if err != nil {
		return err
	}
	if !arrival.Leaving {
		return f.serve(ctx, arrival, dock)
	}
	if err := f.Revoke(ctx, dock.ID); err != nil {
		return err
	}
	f.report(f.db.Audit(ctx, store.Member{Name: dock.Name}, "unpaired dock", dock.Name))
	_ = arrival.Confirm(ctx, dock.ID) // it is unpaired whether or not it hears
	return nil
}
