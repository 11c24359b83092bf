package state

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"sleevedock/sealing"
)

// Scheduled is the trigger of the runs that [DB.LastScheduled] goes by.
const Scheduled = "schedule"

// ErrNoRun means that no stored run matches.
var ErrNoRun = errors.New("there is no such run")

// ErrNoStack means that a run's stack has been removed.
var ErrNoStack = errors.New("its stack has been removed")

// A Run is one task as it is stored. It is unfinished while EndedAt is zero.
type Run struct {
	ID, Stack, Trigger, Key, Continues string
	State                              string
	CreatedAt, StartedAt, EndedAt      time.Time
	Tokens                             int64
	Attempts                           int    // starts since it last made progress
	Spec                               []byte // from its start to its end
	Task, Ending                       sealing.Record
}

const selectRuns = `
	SELECT id, stack, origin, coalesce(key, ''), coalesce(continues, ''), state,
		created_at, started_at, ended_at, tokens, attempts, spec, task, ending
	FROM runs CROSS JOIN run_texts ON run = id `

func scanRun(row *sql.Rows) (r Run, err error) {
	var created, started, ended sql.NullInt64
	err = row.Scan(&r.ID, &r.Stack, &r.Trigger, &r.Key, &r.Continues, &r.State,
		&created, &started, &ended, &r.Tokens, &r.Attempts, &r.Spec, (*[]byte)(&r.Task), (*[]byte)(&r.Ending))
	r.CreatedAt, r.StartedAt, r.EndedAt = timeOf(created), timeOf(started), timeOf(ended)
	return r, err
}

func timeOf(nanoseconds sql.NullInt64) time.Time {
	if !nanoseconds.Valid {
		return time.Time{}
	}
	return time.Unix(0, nanoseconds.Int64).UTC()
}

// AddRun stores a run that has not started.
func (db *DB) AddRun(ctx context.Context, r Run) error {
	ended := sql.NullInt64{Int64: r.EndedAt.UnixNano(), Valid: !r.EndedAt.IsZero()}
	return doing("storing the run", transact(ctx, db.writer, func(tx *sql.Tx) error {
		err := changeOne(ctx, tx, ErrNoStack, `
			INSERT INTO runs (id, stack, origin, key, continues, state, created_at, ended_at)
			SELECT ?, name, ?, nullif(?, ''), nullif(?, ''), ?, ?, ? FROM stacks WHERE name = ?`,
			r.ID, r.Trigger, r.Key, r.Continues, r.State, r.CreatedAt.UnixNano(), ended, r.Stack)
		if err != nil {
			return err
		}
		_, err = tx.ExecContext(ctx, `INSERT INTO run_texts VALUES (?, NULL, ?, ?)`, r.ID, []byte(r.Task), []byte(r.Ending))
		if err != nil || r.Trigger != Scheduled {
			return err
		}
		_, err = tx.ExecContext(ctx, `
			INSERT INTO run_marks (stack, scheduled_at) VALUES (?1, ?2)
			ON CONFLICT DO UPDATE SET scheduled_at = max(scheduled_at, ?2)`, r.Stack, r.CreatedAt.UnixNano())
		return err
	}))
}

// changeOne runs a statement, and returns missing if it changed no row.
func changeOne(ctx context.Context, tx *sql.Tx, missing error, statement string, args ...any) error {
	result, err := tx.ExecContext(ctx, statement, args...)
	if err != nil {
		return err
	}
	if changed, err := result.RowsAffected(); err != nil || changed > 0 {
		return err
	}
	return missing
}

// BeginRun records an attempt at an unfinished run, and the spec that it runs under.
func (db *DB) BeginRun(ctx context.Context, id string, spec []byte, at time.Time) error {
	return doing("storing the start of run "+id, transact(ctx, db.writer, func(tx *sql.Tx) error {
		err := changeOne(ctx, tx, ErrNoStack, `
			UPDATE runs SET state = 'running', started_at = coalesce(started_at, ?), attempts = attempts + 1
			WHERE id = ? AND ended_at IS NULL`, at.UnixNano(), id)
		if err != nil {
			return err
		}
		_, err = tx.ExecContext(ctx, `UPDATE run_texts SET spec = ? WHERE run = ? AND spec IS NULL`, spec, id)
		return err
	}))
}

// PauseRun takes back the latest attempt, which did not end in a crash.
func (db *DB) PauseRun(ctx context.Context, id string) error {
	_, err := db.writer.ExecContext(ctx, `UPDATE runs SET attempts = max(attempts - 1, 0) WHERE id = ?`, id)
	return doing("storing the pause of run "+id, err)
}

// EndRun records how a run ended, and that this is yet to be reported.
func (db *DB) EndRun(ctx context.Context, id, state string, ending sealing.Record, at time.Time) error {
	return doing("storing the end of run "+id, transact(ctx, db.writer, func(tx *sql.Tx) error {
		if _, err := tx.ExecContext(ctx, `UPDATE runs SET state = ?, ended_at = ? WHERE id = ?`, state, at.UnixNano(), id); err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, `UPDATE run_texts SET spec = NULL, ending = ? WHERE run = ?`, []byte(ending), id); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, `INSERT OR IGNORE INTO unreported SELECT id, stack FROM runs JOIN stacks ON name = stack WHERE id = ?`, id)
		return err
	}))
}

// Unreported returns the ids of a stack's runs that await [DB.MarkReported], in the order that they ended.
func (db *DB) Unreported(ctx context.Context, stack string) ([]string, error) {
	ids, err := list(ctx, db.readers, `SELECT run FROM unreported WHERE stack = ? ORDER BY rowid`,
		func(row *sql.Rows) (id string, err error) { err = row.Scan(&id); return id, err }, stack)
	return ids, doing("reading the unreported runs of "+stack, err)
}

// MarkReported records that a run's end has been told.
func (db *DB) MarkReported(ctx context.Context, id string) error {
	_, err := db.writer.ExecContext(ctx, `DELETE FROM unreported WHERE run = ?`, id)
	return doing("storing the report of run "+id, err)
}

// Run returns one run, or [ErrNoRun].
func (db *DB) Run(ctx context.Context, id string) (Run, error) {
	return db.oneRun(ctx, `WHERE id = ?`, id)
}

// RunWithKey returns the run that was given an idempotency key, or [ErrNoRun].
func (db *DB) RunWithKey(ctx context.Context, stack, trigger, key string) (Run, error) {
	return db.oneRun(ctx, `WHERE stack = ? AND origin = ? AND key = ?`, stack, trigger, key)
}

func (db *DB) oneRun(ctx context.Context, where string, args ...any) (Run, error) {
	found, err := list(ctx, db.readers, selectRuns+where, scanRun, args...)
	if err != nil {
		return Run{}, doing("reading a run", err)
	}
	if len(found) == 0 {
		return Run{}, ErrNoRun
	}
	return found[0], nil
}

// NewestRuns returns the ids of a stack's runs, or with "" of all, newest first.
func (db *DB) NewestRuns(ctx context.Context, stack string, most int) ([]string, error) {
	ids, err := list(ctx, db.readers, `SELECT id FROM runs WHERE ?1 IN ('', stack) ORDER BY seq DESC LIMIT ?2`,
		func(row *sql.Rows) (id string, err error) { err = row.Scan(&id); return id, err }, stack, most)
	return ids, doing("reading the runs", err)
}

// A Place is an unfinished run in its stack's queue.
type Place struct{ ID, Trigger string }

// Unfinished returns a stack's queue, with the run whose turn it is first.
func (db *DB) Unfinished(ctx context.Context, stack string) ([]Place, error) {
	places, err := list(ctx, db.readers, `SELECT id, origin FROM runs WHERE stack = ? AND ended_at IS NULL ORDER BY seq`,
		func(row *sql.Rows) (p Place, err error) { err = row.Scan(&p.ID, &p.Trigger); return p, err }, stack)
	return places, doing("reading the queue of "+stack, err)
}

// LastScheduled returns when a stack's schedule last fired, or the zero time.
func (db *DB) LastScheduled(ctx context.Context, stack string) (time.Time, error) {
	var at sql.NullInt64
	err := db.readers.QueryRowContext(ctx, `SELECT nullif(max(scheduled_at), 0) FROM run_marks WHERE stack = ?`, stack).Scan(&at)
	return timeOf(at), doing("reading when the schedule of "+stack+" last fired", err)
}

// ExpireRuns deletes the runs that ended before a time, and of each stack all
// but the newest. A run stays while one that continues it does.
func (db *DB) ExpireRuns(ctx context.Context, before time.Time, newest int) error {
	_, err := db.writer.ExecContext(ctx, `
		WITH RECURSIVE kept (id, continues) AS (
			SELECT id, continues FROM (
				SELECT id, continues, ended_at, row_number() OVER (PARTITION BY stack ORDER BY seq DESC) AS age FROM runs
			) WHERE ended_at IS NULL OR ended_at >= ? AND age <= ?
			UNION
			SELECT runs.id, runs.continues FROM runs JOIN kept ON runs.id = kept.continues
		)
		DELETE FROM runs WHERE id NOT IN (SELECT id FROM kept)`, before.UnixNano(), newest)
	return doing("deleting old runs", err)
}

// PurgeRuns deletes all that is stored of a stack's runs, and reports whether there were any.
func (db *DB) PurgeRuns(ctx context.Context, stack string) (found bool, err error) {
	err = transact(ctx, db.writer, func(tx *sql.Tx) error {
		if err := tx.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM runs WHERE stack = ?)`, stack).Scan(&found); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, `DELETE FROM runs WHERE stack = ?1; DELETE FROM run_marks WHERE stack = ?1`, stack)
		return err
	})
	return found, doing("deleting the runs of "+stack, err)
}
