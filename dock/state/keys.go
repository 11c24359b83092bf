package state

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"sleevedock/sealing"
)

// ErrNotErased means that a change to a key is stored and in force, but that the box it
// displaced may still be in the file until the next such change or the next [Open].
var ErrNotErased = errors.New("the change is stored, but the old sealed value is not yet erased from the disk")

// A Key is a sealed key as it is stored.
type Key struct {
	Name        string
	Box         sealing.Box
	SetAt       time.Time
	FromConsole bool
}

// PutKey stores a key, and erases from the file any box that it replaces.
func (db *DB) PutKey(ctx context.Context, k Key) error {
	err := db.changeKeys(ctx, `REPLACE INTO keys VALUES (?, ?, ?, ?)`, k.Name, []byte(k.Box), k.SetAt.UnixNano(), k.FromConsole)
	return doing("storing key "+k.Name, err)
}

// Keys returns every key, by name.
func (db *DB) Keys(ctx context.Context) ([]Key, error) {
	keys, err := list(ctx, db.readers, `SELECT name, box, set_at, from_console FROM keys ORDER BY name`, scanKey)
	return keys, doing("reading the stored keys", err)
}

// DeleteKey removes a key and erases its box from the file. A missing key is no error.
func (db *DB) DeleteKey(ctx context.Context, name string) error {
	return doing("removing key "+name, db.changeKeys(ctx, `DELETE FROM keys WHERE name = ?`, name))
}

// secure_delete zeroes a deleted row, but not the copies that SQLite left in a page's
// unused space when it moved the row earlier. Emptying the table zeroes whole pages.
const rewriteKeys = `
	CREATE TEMP TABLE kept AS SELECT * FROM keys;
	DELETE FROM keys;
	INSERT INTO keys SELECT * FROM kept;
	DROP TABLE kept`

func (db *DB) changeKeys(ctx context.Context, statement string, args ...any) error {
	err := transact(ctx, db.writer, func(tx *sql.Tx) error {
		if _, err := tx.ExecContext(ctx, statement, args...); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, rewriteKeys)
		return err
	})
	if err != nil {
		return err
	}
	// The change is made, so it is seen through even if its caller has left.
	switch emptied, err := db.emptyJournal(context.WithoutCancel(ctx)); {
	case err != nil:
		return fmt.Errorf("%w: %w", ErrNotErased, err)
	case !emptied:
		return fmt.Errorf("%w: another program is reading the dock's state; close it and try again", ErrNotErased)
	}
	return nil
}

// emptyJournal writes the journal's pages over their old versions in the file, and
// truncates it. It cannot while a reader holds on to an old version.
func (db *DB) emptyJournal(ctx context.Context) (emptied bool, err error) {
	var busy, pages, moved int
	err = db.writer.QueryRowContext(ctx, `PRAGMA wal_checkpoint(TRUNCATE)`).Scan(&busy, &pages, &moved)
	return busy == 0, err
}

func scanKey(row *sql.Rows) (k Key, err error) {
	var setAt int64
	err = row.Scan(&k.Name, (*[]byte)(&k.Box), &setAt, &k.FromConsole)
	k.SetAt = time.Unix(0, setAt).UTC()
	return k, err
}
