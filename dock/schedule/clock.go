// Package schedule decides when a stack's scheduled runs start.
//
// [Next] turns a cron line and a time zone into instants, across daylight-saving changes. A [Clock]
// waits for them and calls Fire. It stores nothing: the caller records each time that fired, under
// a key that refuses the same time twice, and hands the latest back as Last after a restart.
package schedule

import (
	"context"
	"time"

	"sleevedock/dock/spec"
)

// CatchUp is how late a time may still fire.
const CatchUp = 6 * time.Hour

const (
	// longestWait bounds each sleep, as a timer follows neither a clock that is set nor a machine that sleeps.
	longestWait = 30 * time.Second
	// longestSetBack is how far the clock may be behind the last run before that run's time is taken to be wrong.
	longestSetBack = 24 * time.Hour
)

// Clock fires one schedule.
type Clock struct {
	Schedule spec.Schedule
	// Last is the latest time fired, or when the schedule was applied.
	Last time.Time
	// Fire starts the run for a time, and must do nothing for a time that already has one. After an
	// error it is asked again, until a later time is due or CatchUp has passed.
	Fire func(ctx context.Context, due time.Time) error
	// Missed, if set, is given the first time missed when none is recent enough to fire.
	Missed func(due time.Time)
}

// Run fires each time after Last until ctx ends. Of several that have passed only the latest
// fires, and only within [CatchUp].
func (c Clock) Run(ctx context.Context) { c.run(ctx, time.Now) }

func (c Clock) run(ctx context.Context, read func() time.Time) {
	times, ok := compile(c.Schedule)
	if !ok {
		return
	}
	last := c.Last.Round(0) // Round(0) leaves the wall clock alone to be compared
	highest := last
	for ctx.Err() == nil {
		now := read().Round(0)
		highest = later(highest, last)
		switch {
		case highest.Sub(now) <= longestSetBack:
			last = highest
		case last.Sub(now) > longestSetBack: // one run under a wrong date must not stop the schedule for years
			last = now
		}
		last = c.settle(ctx, times, last, now)

		wait := longestWait
		if next := times.next(now); !next.IsZero() {
			wait = min(wait, next.Sub(read()))
		}
		select {
		case <-ctx.Done():
		case <-time.After(wait):
		}
	}
}

// settle deals with the times after last and up to now, and returns the new last.
func (c Clock) settle(ctx context.Context, times timetable, last, now time.Time) time.Time {
	first := times.next(last)
	if first.IsZero() || first.After(now) {
		return last
	}
	var due time.Time
	for t := times.next(later(last, now.Add(-CatchUp))); !t.IsZero() && !t.After(now); t = times.next(t) {
		due = t
	}
	if due.IsZero() {
		if c.Missed != nil {
			c.Missed(first)
		}
		return now.Add(-CatchUp)
	}
	if c.Fire(ctx, due) != nil {
		return last
	}
	return due
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
