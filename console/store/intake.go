package store

import (
	"cmp"
	"context"
	"database/sql"
	"slices"
	"time"

	"sleevedock/observe"
)

// An intake folds new events into the rows that they change.
type intake struct {
	calls         []*Call
	byStart       map[callKey]*Call
	gaps, blocked []dockEvent
}

type dockEvent struct {
	dockID string
	observe.Event
}

type callKey struct {
	dockID string
	seq    int64
}

// bounded keeps a dock's wrong clock or numbers from outliving the retention or spoiling a total.
func bounded(e observe.Event, now time.Time) observe.Event {
	if e.Time.After(now) {
		e.Time = now
	}
	if e.Call <= 0 || e.Call >= e.Seq {
		e.Call = 0
	}
	if !slices.Contains(Outcomes, e.Outcome) {
		e.Outcome = observe.Unknown
	}
	e.Duration = min(max(e.Duration, 0), observe.Duration(EventRetention))
	e.ArgumentBytes, e.ResultChars, e.Lost = max(e.ArgumentBytes, 0), max(e.ResultChars, 0), max(e.Lost, 0)
	return e
}

func (in *intake) add(e dockEvent) {
	switch {
	case e.Kind == observe.Gap:
		in.gaps = append(in.gaps, e)
	case e.Kind == observe.EgressRefused:
		in.blocked = append(in.blocked, e)
	case e.Kind == observe.CallStart:
		in.call(e)
	case e.Kind == observe.CallEnd:
		c := in.call(e)
		c.Outcome, c.Duration, c.ResultChars, c.Cut = e.Outcome, time.Duration(e.Duration), e.ResultChars, e.Cut
		c.Caller = e.Caller
	case e.Call == 0: // nothing ties this approval to its call, whose end makes a row of its own
	case e.Kind == observe.ApprovalWait:
		in.call(e).Outcome = Waiting
	case e.Kind == observe.ApprovalEnd:
		c := in.call(e)
		c.Outcome, c.Decision, c.Decider, c.Waited = Running, observe.Decision(e.Reason), e.Caller, time.Duration(e.Duration)
	}
}

// call returns the row for the call that e is a part of.
func (in *intake) call(e dockEvent) *Call {
	key := callKey{e.dockID, cmp.Or(e.Call, e.Seq)}
	if in.byStart[key] == nil {
		in.byStart[key] = &Call{
			Position: Position{At: e.Time.Add(-time.Duration(e.Duration)), DockID: e.dockID, Seq: key.seq},
			Stack:    e.Stack, Server: e.Server, Tool: e.Tool, Caller: e.Caller, Run: e.Run,
			Outcome: Running, ArgumentBytes: e.ArgumentBytes,
		}
		in.calls = append(in.calls, in.byStart[key])
	}
	return in.byStart[key]
}

func (in *intake) write(ctx context.Context, tx *sql.Tx) error {
	if err := in.writeCalls(ctx, tx); err != nil {
		return err
	}
	if err := addTotals(ctx, tx, in.calls); err != nil {
		return err
	}
	if err := in.writeGaps(ctx, tx); err != nil {
		return err
	}
	return in.writeBlocked(ctx, tx)
}

// writeCalls also completes each call with what earlier events had told of it.
func (in *intake) writeCalls(ctx context.Context, tx *sql.Tx) error {
	upsert, err := tx.PrepareContext(ctx, `INSERT INTO calls (`+callColumns+`)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16)
		ON CONFLICT (dock_id, seq) DO UPDATE SET
			outcome = excluded.outcome, duration = excluded.duration, result_chars = excluded.result_chars, cut = excluded.cut,
			decision = COALESCE(NULLIF(excluded.decision, ''), calls.decision),
			decider = COALESCE(NULLIF(excluded.decider, ''), calls.decider),
			waited = COALESCE(NULLIF(excluded.waited, 0), calls.waited)
		RETURNING at, waited`)
	if err != nil {
		return err
	}
	defer upsert.Close()
	for _, c := range in.calls {
		var at, waited int64
		err := upsert.QueryRowContext(ctx, c.DockID, c.Seq, c.At.UnixMicro(), c.Stack, c.Server, c.Tool, c.Caller, c.Run,
			c.Outcome, c.Duration.Microseconds(), c.ArgumentBytes, c.ResultChars, c.Cut,
			c.Decision, c.Decider, c.Waited.Microseconds()).Scan(&at, &waited)
		if err != nil {
			return err
		}
		c.At, c.Waited = time.UnixMicro(at), microseconds(waited)
	}
	return nil
}

func (in *intake) writeGaps(ctx context.Context, tx *sql.Tx) error {
	for _, gap := range in.gaps {
		err := exec(ctx, tx, `INSERT INTO event_gaps VALUES ($1, $2, $3, $4)`, gap.dockID, gap.Seq, gap.Time.UnixMicro(), gap.Lost)
		if err != nil {
			return err
		}
		err = exec(ctx, tx, `UPDATE calls SET outcome = $3 WHERE dock_id = $1 AND seq < $2 AND outcome IN ('running', 'waiting')`,
			gap.dockID, gap.Seq, Unreported)
		if err != nil {
			return err
		}
	}
	return nil
}

func (in *intake) writeBlocked(ctx context.Context, tx *sql.Tx) error {
	for _, e := range in.blocked {
		for _, g := range grains {
			err := exec(ctx, tx, `INSERT INTO blocked_hosts VALUES ($1, $2, $3, $4, $5, $6, $7, $8, 1, $9)
				ON CONFLICT (grain, at, dock_id, stack, server, host, reason, allow)
				DO UPDATE SET attempts = blocked_hosts.attempts + 1, last_at = excluded.last_at`,
				g.length.Microseconds(), e.Time.Truncate(g.length).UnixMicro(), e.dockID, e.Stack, e.Server,
				e.Host, e.Reason, e.Allow, e.Time.UnixMicro())
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func microseconds(n int64) time.Duration { return time.Duration(n) * time.Microsecond }
