// Package database opens the SQLite files of a dock and of a console.
//
// [Open] creates or upgrades a file that only its owner can read, and in which a commit
// survives a power cut. Write through [File.Writer] and read through [File.Readers], with
// [Transact] and [List] where they fit. [Backup] copies a file that is in use.
package database

import (
	"context"
	"database/sql"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"

	_ "modernc.org/sqlite" // the driver
)

const (
	// synchronous(FULL) makes a commit survive a power cut. temp_store keeps SQLite from
	// writing any of the data outside its own files.
	writerOptions = "mode=rw&_txlock=immediate&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)" +
		"&_pragma=secure_delete(ON)&_pragma=foreign_keys(ON)&_pragma=temp_store(MEMORY)&_pragma=journal_size_limit(8388608)"
	readerOptions = "mode=ro"
	maxReaders    = 4
)

// A File is an open database.
type File struct {
	Writer  *sql.DB // one connection, so writers queue here and not in SQLite's busy loop
	Readers *sql.DB
}

// Open opens the file at path, creating it if it is absent, and applies the scripts named
// migrations/*.sql that it has not had, in the order of their names. It leaves a file as it
// is that gives [ErrNewerFormat] or [ErrDamaged].
func Open(path string, migrations fs.FS) (*File, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if err := create(path); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	f := &File{}
	if f.Readers, err = connect(path, readerOptions, maxReaders); err != nil {
		return nil, err
	}
	if f.Writer, err = connect(path, writerOptions, 1); err != nil {
		return nil, errors.Join(err, f.Readers.Close())
	}
	if err := f.prepare(context.Background(), path, migrations); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// prepare uses no writer until the format is known: a writer changes a file by connecting.
func (f *File) prepare(ctx context.Context, path string, migrations fs.FS) error {
	steps, err := readSteps(migrations)
	if err != nil {
		return err
	}
	if err := f.checkFormat(ctx, len(steps)); err != nil {
		return err
	}
	// A file restored from a copy may have lost its mode.
	for _, suffix := range []string{"", "-wal", "-shm"} {
		if err := os.Chmod(path+suffix, 0o600); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return f.migrate(ctx, steps)
}

// create makes the file before SQLite can, which then gives its side files the same mode.
func create(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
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
	pool.SetMaxIdleConns(connections)
	return pool, nil
}

// Close closes the file.
func (f *File) Close() error {
	// Only the last connection folds the journal into the file, and only a writer can.
	return errors.Join(f.Readers.Close(), f.Writer.Close())
}

// Backup writes the database at source, as it was at one moment, to a new file at target that
// only its owner can read. It changes nothing in source and holds up no writer, in this
// process or another.
func Backup(ctx context.Context, source, target string) error {
	source, err := filepath.Abs(source)
	if err != nil {
		return err
	}
	if target, err = filepath.Abs(target); err != nil {
		return err
	}
	if _, err := os.Stat(source); err != nil {
		return err
	}
	reader, err := connect(source, readerOptions+"&_pragma=synchronous(FULL)", 1)
	if err != nil {
		return err
	}
	defer reader.Close()
	if err := create(target); err != nil {
		return err
	}
	if _, err := reader.ExecContext(ctx, `VACUUM INTO ?`, target); err != nil {
		return errors.Join(Doing("copying "+source, err), os.Remove(target))
	}
	return nil
}
