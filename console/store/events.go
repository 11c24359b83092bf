package store

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"sleevedock/observe"
)

const (
	// EventRetention is how long calls, their totals, gaps and blocked hosts are kept.
	EventRetention = 14 * 24 * time.Hour
	// MostCalls is how many calls are kept one by one. Older ones still count in the totals.
	MostCalls = 5_000_000

	// expiryStep is how many rows one transaction deletes, so that docks never wait long to write.
	expiryStep = 2000
)

// AppendEvents stores a dock's events, which come in the order of their numbers.
// It drops any whose number is not above [DB.LastEvent].
func (db *DB) AppendEvents(ctx context.Context, dockID string, events []observe.Event) error {
	return doing("storing events", db.transact(ctx, func(tx *sql.Tx) error {
		return appendEvents(ctx, tx, dockID, events)
	}))
}

func appendEvents(ctx context.Context, tx *sql.Tx, dockID string, events []observe.Event) error {
	// Writing the cursor to read it locks its row, so two links of one dock take turns.
	last, err := one(ctx, tx, `INSERT INTO event_cursors VALUES ($1, 0)
		ON CONFLICT (dock_id) DO UPDATE SET last = event_cursors.last RETURNING last`, column[int64], dockID)
	if err != nil {
		return err
	}
	news, now := newIntake(dockID), time.Now()
	for _, event := range events {
		if event.Seq > last {
			last = event.Seq
			news.add(bounded(event, now))
		}
	}
	if err := news.write(ctx, tx); err != nil {
		return err
	}
	return exec(ctx, tx, `UPDATE event_cursors SET last = $2 WHERE dock_id = $1`, dockID, last)
}

// LastEvent returns the number of the last event stored for a dock, expired or not, or 0.
func (db *DB) LastEvent(ctx context.Context, dockID string) (int64, error) {
	last, err := one(ctx, db.readers, `SELECT last FROM event_cursors WHERE dock_id = $1`, column[int64], dockID)
	if errors.Is(err, ErrNotFound) {
		return 0, nil
	}
	return last, doing("reading a dock's last event", err)
}

// HasRuns reports whether any stored call was made by a run.
func (db *DB) HasRuns(ctx context.Context) (bool, error) {
	found, err := one(ctx, db.readers, `SELECT EXISTS (SELECT 1 FROM calls WHERE run <> '')`, column[bool])
	return found, doing("looking for runs", err)
}

// ExpireEvents deletes what is past [EventRetention] or [MostCalls].
func (db *DB) ExpireEvents(ctx context.Context) error {
	return doing("deleting old events", db.expireEvents(ctx, time.Now(), MostCalls))
}

func (db *DB) expireEvents(ctx context.Context, now time.Time, mostCalls int) error {
	oldest := now.Add(-EventRetention).UnixMicro()
	surplus, err := one(ctx, db.readers, `SELECT at FROM calls ORDER BY at DESC LIMIT 1 OFFSET $1`, column[int64], mostCalls)
	if err != nil && !errors.Is(err, ErrNotFound) {
		return err
	}
	errs := []error{
		db.deleteBefore(ctx, "calls", "TRUE", max(oldest, surplus+1)),
		db.deleteBefore(ctx, "event_gaps", "TRUE", oldest),
	}
	for _, g := range grains {
		for _, table := range []string{"call_totals", "blocked_hosts"} {
			errs = append(errs, db.deleteBefore(ctx, table, g.condition(), now.Add(-g.kept).UnixMicro()))
		}
	}
	return errors.Join(errs...)
}

// deleteBefore deletes a table's rows that meet the condition and are older than end, a step at a time.
func (db *DB) deleteBefore(ctx context.Context, table, condition string, end int64) error {
	rows := ` FROM ` + table + ` WHERE ` + condition + ` AND at < $1`
	for {
		at, err := one(ctx, db.readers, `SELECT at`+rows+` ORDER BY at LIMIT 1 OFFSET $2`, column[int64], end, expiryStep)
		if errors.Is(err, ErrNotFound) {
			return exec(ctx, db.writer, `DELETE`+rows, end)
		}
		if err != nil {
			return err
		}
		if err := exec(ctx, db.writer, `DELETE`+rows, at+1); err != nil {
			return err
		}
	}
}
