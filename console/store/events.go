package store

import (
	"context"
	"database/sql"
	"errors"
	"sync"
	"time"

	"sleevedock/observe"
)

const (
	// EventRetention is how long calls, their totals, gaps and blocked hosts are kept.
	EventRetention = 14 * 24 * time.Hour
	// MostCalls is how many calls are kept one by one. Older ones still count in the totals.
	MostCalls = 5_000_000

	// rowsAtOnce is about how many rows one transaction adds or deletes, so that no writer waits long.
	rowsAtOnce = 2000
)

// A batch is one call of [DB.AppendEvents].
type batch struct {
	dockID string
	events []observe.Event
	done   bool
	err    error
}

// An eventQueue lets the batches that arrive during one commit share the next. A fleet
// sends many small ones, and a commit costs far more than a row.
type eventQueue struct {
	turn    sync.Mutex // held for a commit; guards each batch's done and err
	mu      sync.Mutex
	waiting []*batch
}

// take removes the oldest batches, up to about rowsAtOnce events.
func (q *eventQueue) take() (batches []*batch) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for size := 0; size < rowsAtOnce && len(q.waiting) > 0; q.waiting = q.waiting[1:] {
		batches, size = append(batches, q.waiting[0]), size+len(q.waiting[0].events)
	}
	return batches
}

// AppendEvents stores a dock's events, which come in the order of their numbers.
// It drops any whose number is not above [DB.LastEvent].
func (db *DB) AppendEvents(ctx context.Context, dockID string, events []observe.Event) error {
	queue, mine := &db.arriving, &batch{dockID: dockID, events: events}
	queue.mu.Lock()
	queue.waiting = append(queue.waiting, mine)
	queue.mu.Unlock()

	ctx = context.WithoutCancel(ctx) // this dock's leaving must not fail the others' batches
	queue.turn.Lock()
	defer queue.turn.Unlock()
	for !mine.done {
		batches := queue.take()
		err := db.transact(ctx, func(tx *sql.Tx) error { return appendBatches(ctx, tx, batches) })
		for _, b := range batches {
			b.done, b.err = true, err
		}
	}
	return doing("storing events", mine.err)
}

func appendBatches(ctx context.Context, tx *sql.Tx, batches []*batch) error {
	// Writing a cursor locks its row, so two links of one dock take turns.
	advance, err := tx.PrepareContext(ctx, `INSERT INTO event_cursors VALUES ($1, $2)
		ON CONFLICT (dock_id) DO UPDATE SET last = CASE WHEN $2 > event_cursors.last THEN $2 ELSE event_cursors.last END RETURNING last`)
	if err != nil {
		return err
	}
	defer advance.Close()
	news, now := &intake{byStart: map[callKey]*Call{}}, time.Now()
	for _, b := range batches {
		var last int64
		if err := advance.QueryRowContext(ctx, b.dockID, 0).Scan(&last); err != nil {
			return err
		}
		for _, event := range b.events {
			if event.Seq > last {
				last = event.Seq
				news.add(dockEvent{b.dockID, bounded(event, now)})
			}
		}
		if err := advance.QueryRowContext(ctx, b.dockID, last).Scan(&last); err != nil {
			return err
		}
	}
	return news.write(ctx, tx)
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
		at, err := one(ctx, db.readers, `SELECT at`+rows+` ORDER BY at LIMIT 1 OFFSET $2`, column[int64], end, rowsAtOnce)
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
