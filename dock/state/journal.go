package state

import (
	"context"
	"database/sql"
	"time"

	"sleevedock/sealing"
)

// A JournalEntry is one sealed step of a run, and what it cost.
type JournalEntry struct {
	Run    string
	Number int // from 0
	Sealed sealing.Record
	Tokens int64
	At     time.Time
}

func dayOf(t time.Time) string { return t.UTC().Format(time.DateOnly) }

// AppendJournal stores an entry. In the same commit it counts the tokens
// against the run and its stack's day, and notes that the run has made progress.
func (db *DB) AppendJournal(ctx context.Context, e JournalEntry) error {
	return doing("storing a step of run "+e.Run, transact(ctx, db.writer, func(tx *sql.Tx) error {
		if _, err := tx.ExecContext(ctx, `INSERT INTO journal VALUES (?, ?, ?)`, e.Run, e.Number, []byte(e.Sealed)); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, `UPDATE runs SET tokens = tokens + ?, attempts = 0 WHERE id = ?`, e.Tokens, e.Run)
		if err != nil || e.Tokens == 0 {
			return err
		}
		_, err = tx.ExecContext(ctx, `
			INSERT INTO run_marks (stack, day, day_tokens) SELECT stack, ?1, ?2 FROM runs WHERE id = ?3
			ON CONFLICT DO UPDATE SET day_tokens = iif(day = ?1, day_tokens, 0) + ?2, day = ?1`, dayOf(e.At), e.Tokens, e.Run)
		return err
	}))
}

// Journal returns a run's entries in order, from the one numbered from.
func (db *DB) Journal(ctx context.Context, run string, from int) ([]sealing.Record, error) {
	entries, err := list(ctx, db.readers, `SELECT entry FROM journal WHERE run = ? AND number >= ? ORDER BY number`,
		func(row *sql.Rows) (entry sealing.Record, err error) {
			err = row.Scan((*[]byte)(&entry))
			return entry, err
		}, run, from)
	return entries, doing("reading the journal of run "+run, err)
}

// TokensOn returns what a stack's runs have used on the present day, in UTC.
func (db *DB) TokensOn(ctx context.Context, stack string, now time.Time) (tokens int64, err error) {
	err = db.readers.QueryRowContext(ctx, `SELECT coalesce(sum(day_tokens), 0) FROM run_marks WHERE stack = ? AND day = ?`, stack, dayOf(now)).Scan(&tokens)
	return tokens, doing("reading the day's tokens of "+stack, err)
}
