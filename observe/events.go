package observe

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"
)

// A Query selects events. The zero value selects all that are stored.
type Query struct {
	Stack  string // only this stack's events, and gaps
	After  int64  // only events with a higher Seq
	Last   int    // of the events recorded so far, only the newest N; 0 is all
	Follow bool   // then wait for more, until the log is closed or the context ends
}

// errEnough unwinds a read whose consumer has left its loop.
var errEnough = errors.New("the consumer has stopped")

// Events yields the selected events in order, each once, including all that were
// recorded before the loop began. An error, the context's included, is the last item.
//
// Readers are served from the store, so whatever they see survives a crash and a slow
// one holds nothing up. One that falls behind the store's retention gets a gap.
func (l *Log) Events(ctx context.Context, q Query) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		err := l.read(ctx, q, func(e Event) bool { return yield(e, nil) })
		if err != nil && !errors.Is(err, errEnough) {
			yield(Event{}, err)
		}
	}
}

func (l *Log) read(ctx context.Context, q Query, yield func(Event) bool) error {
	now, err := l.flush(ctx)
	if err != nil {
		return err
	}
	span := Span{Stack: q.Stack, After: q.After, Through: now.stored}
	if q.Last > 0 {
		if span, err = l.store.NewestEvents(ctx, span, q.Last); err != nil {
			return err
		}
	}
	for {
		if err := l.readSpan(ctx, span, yield); err != nil {
			return err
		}
		if !q.Follow || now.ended {
			break
		}
		if now, err = l.next(ctx, now); err != nil {
			return err
		}
		span.After, span.Through = max(span.After, span.Through), now.stored
	}
	if now.failure != nil {
		return fmt.Errorf("newer events cannot be stored; check the disk and its free space: %w", now.failure)
	}
	return nil
}

func (l *Log) readSpan(ctx context.Context, span Span, yield func(Event) bool) error {
	for span.After < span.Through {
		page, err := l.store.ReadEvents(ctx, span)
		if err != nil {
			return err
		}
		// A reader with no position asked for whatever is kept, and has missed nothing.
		if span.After > 0 && span.After < page.Expired {
			if !yield(Event{Seq: min(page.Expired, span.Through), Time: time.Now().UTC(), Kind: Gap}) {
				return errEnough
			}
		}
		for _, e := range page.Events {
			if !yield(e) {
				return errEnough
			}
		}
		span.After = page.Through
	}
	return nil
}

// flush waits until everything recorded so far is stored, or a commit has failed.
func (l *Log) flush(ctx context.Context) (now progress, err error) {
	l.mu.Lock()
	now, target := l.progress, l.last
	l.mu.Unlock()
	for now.stored < target && !now.ended {
		signal(l.hurry)
		if now, err = l.next(ctx, now); err != nil || now.failure != nil {
			break
		}
	}
	return now, err
}

// next waits for the writer to move on from where it was.
func (l *Log) next(ctx context.Context, was progress) (progress, error) {
	select {
	case <-was.changed:
		return l.snapshot(), nil
	case <-ctx.Done():
		return was, ctx.Err()
	}
}
