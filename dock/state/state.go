// Package state is what a dock stores: its specs, its sealed keys and runs, the name of its engine
// and its events, in one SQLite file that only its owner can read.
//
// [Open] creates or upgrades the file. Every change is on the disk before its method
// returns. A [DB] is safe for concurrent use, and is the store of an [observe.Log].
//
// To change the format, add the next numbered file to migrations/. Released migrations
// are never edited.
package state

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"

	"sleevedock/internal/database"
)

//go:embed migrations/*.sql
var migrations embed.FS

// A DB is an open state file.
type DB struct {
	file            *database.File
	writer, readers *sql.DB
	retention       int64
}

// Open opens the state file at path, creating it if it is absent and upgrading it if it
// is older. A file from a newer release is left as it is, with [database.ErrNewerFormat].
func Open(path string) (*DB, error) {
	db, err := open(path)
	if errors.Is(err, database.ErrDamaged) {
		err = fmt.Errorf("%w; restore it from a backup, or move it away to start with no stacks and no keys", err)
	}
	return db, doing("opening the dock's state at "+path, err)
}

func open(path string) (*DB, error) {
	file, err := database.Open(path, migrations)
	if err != nil {
		return nil, err
	}
	db := &DB{file: file, writer: file.Writer, readers: file.Readers, retention: EventRetention}
	// A crash may have come between a key's removal and its erasure.
	if _, err := db.emptyJournal(context.Background()); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

// Close closes the file. Close the [observe.Log] that uses it first.
func (db *DB) Close() error { return db.file.Close() }

func transact(ctx context.Context, pool *sql.DB, work func(*sql.Tx) error) error {
	return database.Transact(ctx, pool, work)
}

func list[T any](ctx context.Context, pool *sql.DB, query string, scan func(*sql.Rows) (T, error), args ...any) ([]T, error) {
	return database.List(ctx, pool, query, scan, args...)
}

func doing(what string, err error) error { return database.Doing(what, err) }
