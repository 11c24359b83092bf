package uplink

import (
	"context"
	"errors"
	"reflect"
	"time"

	"golang.org/x/sync/errgroup"

	"sleevedock/dock/link"
)

const (
	// statusPause gathers a burst of changes into one report.
	statusPause = 100 * time.Millisecond
	// statusPoll catches what changes with no signal, such as the time of the next run.
	statusPoll = 2 * time.Second
)

// connect runs one connection to its end, and says why it ended.
func (l *Link) connect(ctx context.Context) error {
	console, err := l.dial(ctx, link.Hello{})
	if err != nil {
		return err
	}
	l.setState(true, nil)
	l.Log.Info("linked to the console", "url", l.Pairing.Console.Address.Origin())

	wanted, converged := make(chan link.Desired, 1), make(chan struct{}, 1)
	var served error
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		served = console.Serve(ctx, l.Node, func(desired link.Desired) { replace(wanted, desired) })
		return served
	})
	group.Go(func() error { return l.converge(ctx, wanted, converged) })
	group.Go(func() error { return l.sendStatus(ctx, console, converged) })
	group.Go(func() error { return l.sendEvents(ctx, console) })
	err = group.Wait()
	if errors.Is(served, link.Revoked) {
		return served // a sender may have met the closed link first
	}
	return err
}

// replace leaves value as the only one in a channel of capacity one, which has one sender.
func replace[T any](latest chan T, value T) {
	select {
	case <-latest:
	default:
	}
	latest <- value
}

// converge gives the node the newest desired state, again and again if it fails.
func (l *Link) converge(ctx context.Context, wanted <-chan link.Desired, converged chan struct{}) error {
	var desired link.Desired
	var again <-chan time.Time
	var asked <-chan struct{} // nil until there is a desired state: an empty one would remove every stack
	retry := newBackoff()
	for {
		select {
		case desired = <-wanted:
			asked = l.Retry
			retry.Reset()
		case <-asked:
		case <-again:
		case <-ctx.Done():
			return ctx.Err()
		}
		again = nil
		if err := l.Node.Converge(ctx, desired); err != nil && ctx.Err() == nil {
			l.Log.Error("applying the console's stacks and keys", "cause", err)
			again = time.After(retry.NextBackOff())
		}
		replace(converged, struct{}{})
	}
}

func (l *Link) sendStatus(ctx context.Context, console *link.ToConsole, converged <-chan struct{}) error {
	var sent *link.Status
	for {
		changed := l.Node.Changed()
		if status := l.Node.Status(ctx); ctx.Err() == nil && !reflect.DeepEqual(sent, &status) {
			if err := console.SendStatus(ctx, status); err != nil {
				return err
			}
			sent = &status
		}
		if !sleep(ctx, statusPause) {
			return ctx.Err()
		}
		select {
		case <-changed:
		case <-converged:
			sent = nil // the console may be waiting to hear that nothing changed
		case <-time.After(statusPoll):
		case <-ctx.Done():
		}
	}
}
