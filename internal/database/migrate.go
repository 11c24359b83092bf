package database

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

var (
	// ErrNewerFormat means that a newer release of Dock wrote the file.
	ErrNewerFormat = errors.New("it was written by a newer release of Dock")
	// ErrDamaged means that SQLite cannot read the file.
	ErrDamaged = errors.New("it is damaged")
)

// readSteps returns the scripts in order. A file's format, which is SQLite's
// user_version, is the number of them that it has had.
func readSteps(migrations fs.FS) ([]string, error) {
	names, err := fs.Glob(migrations, "migrations/*.sql")
	if err != nil {
		return nil, err
	}
	steps := make([]string, len(names))
	for i, name := range names {
		script, err := fs.ReadFile(migrations, name)
		if err != nil {
			return nil, err
		}
		steps[i] = string(script)
	}
	return steps, nil
}

// checkFormat refuses, without writing to it, a file that this release cannot use.
func (f *File) checkFormat(ctx context.Context, newest int) error {
	_, err := readFormat(f.Readers.QueryRowContext(ctx, `PRAGMA user_version`), newest)
	if cause, ok := errors.AsType[*sqlite.Error](err); ok {
		switch cause.Code() {
		case sqlite3.SQLITE_READONLY_ROLLBACK:
			return nil // its creation was cut short, which the writer undoes
		case sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT:
			return fmt.Errorf("%w: %w", ErrDamaged, err)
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
func (f *File) migrate(ctx context.Context, steps []string) error {
	return Transact(ctx, f.Writer, func(tx *sql.Tx) error {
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
