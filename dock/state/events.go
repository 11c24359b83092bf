package state

import (
	"context"
	"database/sql"
	"slices"

	"sleevedock/observe"
)

// EventRetention is how many of the newest events are kept. Older ones are removed a
// batch at a time.
const EventRetention = 2_000_000

// batchSize is the most events in one row.
const batchSize = 1024

var _ observe.Store = (*DB)(nil)

// EventCheckpoint implements [observe.Store].
func (db *DB) EventCheckpoint(ctx context.Context) (at observe.Checkpoint, err error) {
	var open []byte
	err = db.readers.QueryRowContext(ctx, `SELECT last, running, open_calls FROM event_log`).Scan(&at.Last, &at.Running, &open)
	if err != nil {
		return at, err
	}
	at.Open, err = decodeBatch(nil, open, "")
	return at, err
}

// AppendEvents implements [observe.Store].
func (db *DB) AppendEvents(ctx context.Context, events []observe.Event, at observe.Checkpoint) error {
	return transact(ctx, db.writer, func(tx *sql.Tx) error {
		var last, total int64
		if err := tx.QueryRowContext(ctx, `SELECT last, total FROM event_log`).Scan(&last, &total); err != nil {
			return err
		}
		for len(events) > 0 && events[0].Seq <= last {
			events = events[1:]
		}
		// Expiring first lets the new batches take the pages of the old.
		if err := expireEvents(ctx, tx, total+int64(len(events))-db.retention); err != nil {
			return err
		}
		for batch := range slices.Chunk(events, batchSize) {
			total += int64(len(batch))
			if err := insertBatch(ctx, tx, batch, total); err != nil {
				return err
			}
		}
		_, err := tx.ExecContext(ctx, `UPDATE event_log SET last = ?, total = ?, running = ?, open_calls = ?`,
			at.Last, total, at.Running, encodeBatch(at.Open))
		return err
	})
}

func insertBatch(ctx context.Context, tx *sql.Tx, batch []observe.Event, total int64) error {
	last := batch[len(batch)-1].Seq
	if _, err := tx.ExecContext(ctx, `INSERT INTO event_batches VALUES (?, ?, ?)`, last, total, encodeBatch(batch)); err != nil {
		return err
	}
	index, err := tx.PrepareContext(ctx, `INSERT INTO event_stacks VALUES (?, ?)`)
	if err != nil {
		return err
	}
	defer index.Close()
	indexed := make(map[string]bool)
	for i := range batch {
		if stack := batch[i].Stack; !indexed[stack] {
			indexed[stack] = true
			if _, err := index.ExecContext(ctx, last, stack); err != nil {
				return err
			}
		}
	}
	return nil
}

// expireEvents removes the batches that lie wholly within the first n events ever stored.
// It walks from the oldest batch, so it reads one row more than it removes.
func expireEvents(ctx context.Context, tx *sql.Tx, n int64) error {
	if n <= 0 {
		return nil
	}
	_, err := tx.ExecContext(ctx, `
		UPDATE event_log SET expired = coalesce((
			SELECT max(last) FROM event_batches WHERE last < coalesce(
				(SELECT last FROM event_batches WHERE total > ? ORDER BY last LIMIT 1),
				event_log.last + 1)
		), expired);
		DELETE FROM event_batches WHERE last <= (SELECT expired FROM event_log)`, n)
	return err
}
