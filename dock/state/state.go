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
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"

	_ "modernc.org/sqlite" // the driver
)

const (
	// synchronous(FULL) makes a commit survive a power cut. temp_store keeps SQLite from
	// writing any of the state outside its own files.
	writerOptions = "mode=rw&_txlock=immediate&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)" +
		"&_pragma=secure_delete(ON)&_pragma=foreign_keys(ON)&_pragma=temp_store(MEMORY)&_pragma=journal_size_limit(8388608)"
	readerOptions = "mode=ro"
	maxReaders    = 4
)

// A DB is an open state file.
type DB struct {
	writer    *sql.DB // one connection, so writers queue here and not in SQLite's busy loop
	readers   *sql.DB
	retention int64
}

// Open opens the state file at path, creating it if it is absent and upgrading it if it
// is older. A file from a newer release is left as it is, with [ErrNewerFormat].
func Open(path string) (*DB, error) {
	db, err := open(path)
	if err != nil {
		return nil, fmt.Errorf("opening the dock's state at %s: %w", path, err)
	}
	return db, nil
}

func open(path string) (*DB, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if err := create(path); err != nil {
		return nil, err
	}
	db := &DB{retention: EventRetention}
	if db.readers, err = connect(path, readerOptions, maxReaders); err != nil {
		return nil, err
	}
	if db.writer, err = connect(path, writerOptions, 1); err != nil {
		return nil, errors.Join(err, db.readers.Close())
	}
	if err := db.prepare(context.Background(), path); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

// prepare uses no writer until the format is known: a writer changes a file by connecting.
func (db *DB) prepare(ctx context.Context, path string) error {
	steps, err := migrations()
	if err != nil {
		return err
	}
	if err := db.checkFormat(ctx, len(steps)); err != nil {
		return err
	}
	// A file restored from a copy may have lost its mode.
	for _, suffix := range []string{"", "-wal", "-shm"} {
		if err := os.Chmod(path+suffix, 0o600); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if err := db.migrate(ctx, steps); err != nil {
		return err
	}
	// A crash may have come between a key's removal and its erasure.
	_, err = db.emptyJournal(ctx)
	return err
}

// create makes the file before SQLite can, which then gives its side files the same mode.
func create(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return file.Close()
}

// connect returns a pool that opens its connections on first use.
func connect(path, options string, connections int) (*sql.DB, error) {
	name := url.URL{Scheme: "file", Path: path, RawQuery: "_pragma=busy_timeout(10000)&" + options}
	pool, err := sql.Open("sqlite", name.String())
	if err != nil {
		return nil, err
	}
	pool.SetMaxOpenConns(connections)
	return pool, nil
}

// Close closes the file. Close the [observe.Log] that uses it first.
func (db *DB) Close() error {
	// Only the last connection folds the journal into the file, and only a writer can.
	return errors.Join(db.readers.Close(), db.writer.Close())
}

// Engine returns the name of the engine that holds this dock's workspaces, or "" before
// one has been set.
func (db *DB) Engine(ctx context.Context) (string, error) {
	var name string
	err := db.readers.QueryRowContext(ctx, `SELECT value FROM settings WHERE name = 'engine'`).Scan(&name)
	if errors.Is(err, sql.ErrNoRows) {
		return "", nil
	}
	return name, doing("reading the engine's name", err)
}

// SetEngine records the engine's name.
func (db *DB) SetEngine(ctx context.Context, name string) error {
	_, err := db.writer.ExecContext(ctx, `REPLACE INTO settings VALUES ('engine', ?)`, name)
	return doing("storing the engine's name", err)
}

// transact commits what work did, unless it returns an error.
func transact(ctx context.Context, pool *sql.DB, work func(*sql.Tx) error) error {
	tx, err := pool.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // does nothing after Commit
	if err := work(tx); err != nil {
		return err
	}
	return tx.Commit()
}

// list returns every row of a query.
func list[T any](ctx context.Context, pool *sql.DB, query string, scan func(*sql.Rows) (T, error), args ...any) ([]T, error) {
	rows, err := pool.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var all []T
	for rows.Next() {
		one, err := scan(rows)
		if err != nil {
			return nil, err
		}
		all = append(all, one)
	}
	return all, rows.Err()
}

// doing says what was being done when err, if any, happened.
func doing(what string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", what, err)
}
