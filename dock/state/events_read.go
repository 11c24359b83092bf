package state

import (
	"context"
	"database/sql"
	"slices"

	"sleevedock/observe"
)

// pageBytes is how much of the stored batches one page covers. It bounds a reader's
// memory, and how long it can keep the journal from being emptied.
const pageBytes = 128 << 10

// Both queries give the batches past number ?1, as (last, events). SQLite merges the
// halves of the second straight from the index, so a read stops as early as it likes.
const (
	allBatches   = `SELECT last, events FROM event_batches WHERE last > ?1`
	stackBatches = `
		SELECT batch, events FROM event_stacks CROSS JOIN event_batches ON last = batch WHERE batch > ?1 AND stack = ?2
		UNION ALL
		SELECT batch, events FROM event_stacks CROSS JOIN event_batches ON last = batch WHERE batch > ?1 AND stack = ''`
)

type order string

const (
	oldestFirst order = " ORDER BY 1"
	newestFirst order = " ORDER BY 1 DESC"
)

// ReadEvents implements [observe.Store].
func (db *DB) ReadEvents(ctx context.Context, span observe.Span) (observe.Page, error) {
	page := observe.Page{Through: span.Through}
	err := transact(ctx, db.readers, func(tx *sql.Tx) error {
		if err := tx.QueryRowContext(ctx, `SELECT expired FROM event_log`).Scan(&page.Expired); err != nil {
			return err
		}
		size := 0
		return walkBatches(ctx, tx, span, oldestFirst, func(b storedBatch) bool {
			page.Events = append(page.Events, b.events...)
			size += b.size
			if size < pageBytes && b.last < span.Through {
				return true
			}
			page.Through = min(b.last, span.Through)
			return false
		})
	})
	return page, doing("reading events", err)
}

// NewestEvents implements [observe.Store].
func (db *DB) NewestEvents(ctx context.Context, span observe.Span, n int) (observe.Span, error) {
	newest := span
	err := transact(ctx, db.readers, func(tx *sql.Tx) error {
		return walkBatches(ctx, tx, span, newestFirst, func(b storedBatch) bool {
			if len(b.events) < n {
				n -= len(b.events)
				return true
			}
			newest.After = b.events[len(b.events)-n].Seq - 1
			return false
		})
	})
	return newest, doing("reading events", err)
}

type storedBatch struct {
	last   int64
	size   int
	events []observe.Event // those within the span; valid only during the visit
}

// walkBatches visits the batches that may hold events of the span, until told to stop.
func walkBatches(ctx context.Context, tx *sql.Tx, span observe.Span, by order, visit func(storedBatch) (more bool)) error {
	query, args := allBatches, []any{span.After}
	if span.Stack != "" {
		query, args = stackBatches, append(args, span.Stack)
	}
	rows, err := tx.QueryContext(ctx, query+string(by), args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	var b storedBatch
	var encoded sql.RawBytes
	for rows.Next() {
		previous := b.last
		if err := rows.Scan(&b.last, &encoded); err != nil {
			return err
		}
		if b.last == previous {
			continue // it came from both halves of stackBatches
		}
		if b.events, err = decodeBatch(b.events[:0], encoded, span.Stack); err != nil {
			return err
		}
		b.events = slices.DeleteFunc(b.events, func(e observe.Event) bool { return e.Seq <= span.After || e.Seq > span.Through })
		b.size = len(encoded)
		if !visit(b) {
			return nil
		}
	}
	return rows.Err()
}
