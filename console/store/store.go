// Package store is everything a console keeps: its members, docks, specs, servers, keys and
// events, in one SQLite file that only its owner can read.
//
// [Open] creates or upgrades the file. Every change is on the disk before its method returns,
// and a [DB] is safe for concurrent use. Links, sessions and API keys are stored as digests,
// so a copy of the file signs nobody in.
//
// Queries keep to the SQL that SQLite shares with PostgreSQL. To change the format, add the
// next numbered file to migrations/. Released migrations are never edited.
package store

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"database/sql"
	"embed"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"time"

	"sleevedock/internal/database"
)

var (
	// ErrNotFound means that the thing does not exist, or no longer does.
	ErrNotFound = errors.New("not found")
	// ErrConflict means that the name is taken, or that someone else changed the thing first.
	ErrConflict = errors.New("in conflict with what is stored")
)

//go:embed migrations/*.sql
var migrations embed.FS

// A DB is an open store.
type DB struct {
	file    *database.File
	writer  *sql.DB // one connection: inside a transaction, use only the transaction
	readers *sql.DB

	arriving eventQueue
}

// Open opens the store at path, creating it if it is absent and upgrading it if it is older.
func Open(path string) (*DB, error) {
	file, err := database.Open(path, migrations)
	if errors.Is(err, database.ErrDamaged) {
		err = fmt.Errorf("%w; restore it from a backup, or move it away to start an empty console", err)
	}
	if err != nil {
		return nil, fmt.Errorf("opening the console's store at %s: %w", path, err)
	}
	return &DB{file: file, writer: file.Writer, readers: file.Readers}, nil
}

// Close closes the store.
func (db *DB) Close() error { return db.file.Close() }

// A querier is db.readers, db.writer or a transaction.
type querier = database.Querier

// transact commits what work did, unless it returns an error.
func (db *DB) transact(ctx context.Context, work func(*sql.Tx) error) error {
	return database.Transact(ctx, db.writer, work)
}

// list returns every row of a query.
func list[T any](ctx context.Context, from querier, query string, scan func(*sql.Rows) (T, error), args ...any) ([]T, error) {
	return database.List(ctx, from, query, scan, args...)
}

// one returns the first row of a query, or [ErrNotFound].
func one[T any](ctx context.Context, from querier, query string, scan func(*sql.Rows) (T, error), args ...any) (T, error) {
	all, err := list(ctx, from, query, scan, args...)
	if err == nil && len(all) == 0 {
		err = ErrNotFound
	}
	if err != nil {
		var none T
		return none, err
	}
	return all[0], nil
}

// column scans a row that has one column.
func column[T any](row *sql.Rows) (value T, err error) {
	err = row.Scan(&value)
	return value, err
}

// exec runs a statement.
func exec(ctx context.Context, on querier, statement string, args ...any) error {
	_, err := on.ExecContext(ctx, statement, args...)
	return err
}

// change runs a statement, and returns ifNone if it touched no row.
func change(ctx context.Context, on querier, ifNone error, statement string, args ...any) error {
	result, err := on.ExecContext(ctx, statement, args...)
	if err != nil {
		return err
	}
	rows, err := result.RowsAffected()
	if err == nil && rows == 0 {
		return ifNone
	}
	return err
}

// doing says what was being done when err, if any, happened.
func doing(what string, err error) error { return database.Doing(what, err) }

// newID returns 128 random bits as letters and digits, fit for an id or a secret.
func newID() string { return strings.ToLower(rand.Text()) }

// digest is what is stored in place of a random secret.
func digest(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// millis is a time as it is stored. The zero time is 0.
func millis(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}

// timeAt returns a destination for Scan that reads a column written with [millis] into t.
func timeAt(t *time.Time) sql.Scanner { return (*storedTime)(t) }

type storedTime time.Time

func (t *storedTime) Scan(value any) error {
	var stored sql.NullInt64
	err := stored.Scan(value)
	*t = storedTime{}
	if stored.Int64 != 0 {
		*t = storedTime(time.UnixMilli(stored.Int64))
	}
	return err
}
