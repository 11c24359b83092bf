package state

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// ErrNewerFormat means that a newer release of Dock wrote the file.
var ErrNewerFormat = errors.New("it was written by a newer release of Dock")

//go:embed migrations/*.sql
var migrationFiles embed.FS

// migrations returns the scripts in order. A file's format, which is SQLite's
// user_version, is the number of them that it has had.
func migrations() ([]string, error) {
	names, err := fs.Glob(migrationFiles, "migrations/*.sql")
	if err != nil {
		return nil, err
	}
	steps := make([]string, len(names))
	for i, name := range names {
		script, err := migrationFiles.ReadFile(name)
		if err != nil {
			return nil, err
		}
		steps[i] = string(script)
	}
	return steps, nil
}

// checkFormat refuses, without writing to it, a file that this release cannot use.
func (db *DB) checkFormat(ctx context.Context, newest int) error {
	_, err := readFormat(db.readers.QueryRowContext(ctx, `PRAGMA user_version`), newest)
	if cause, ok := errors.AsType[*sqlite.Error](err); ok {
		switch cause.Code() {
		case sqlite3.SQLITE_READONLY_ROLLBACK:
			return nil // its creation was cut short, which the writer undoes
		case sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT:
			return fmt.Errorf("%w; restore it from a backup, or move it away to start with no stacks and no keys", err)
		}
	}
	return err
}

func readFormat(userVersion *sql.Row, newest int) (format int, err error) {
	if err := userVersion.Scan(&format); err != nil {
		return 0, err
	}
	if format < 0 || format > newest {
		return 0, fmt.Errorf("%w (format %d; this one reads up to %d) and was left as it is; upgrade Dock", ErrNewerFormat, format, newest)
	}
	return format, nil
}

// migrate applies the steps that the file has not had: all of them or none.
func (db *DB) migrate(ctx context.Context, steps []string) error {
	return transact(ctx, db.writer, func(tx *sql.Tx) error {
		format, err := readFormat(tx.QueryRowContext(ctx, `PRAGMA user_version`), len(steps))
		if err != nil {
			return err
		}
		for _, step := range steps[format:] {
			format++
			if _, err := tx.ExecContext(ctx, fmt.Sprintf("%s\nPRAGMA user_version = %d", step, format)); err != nil {
				return fmt.Errorf("upgrading to format %d: %w", format, err)
			}
		}
		return nil
	})
}
