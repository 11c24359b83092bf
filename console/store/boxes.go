package store

import (
	"context"
	"database/sql"
	"errors"

	"sleevedock/dock/link"
)

// DesiredKeys returns the boxes that wait for a dock, and the names of the keys that it must not hold.
func (db *DB) DesiredKeys(ctx context.Context, dockID string) (waiting []link.SealedKey, remove []string, err error) {
	// One query, so that no name is in both lists.
	rows, err := list(ctx, db.readers, `
		SELECT name, box FROM key_deliveries LEFT JOIN key_boxes USING (dock_id, name)
		WHERE dock_id = $1 AND (removed OR box IS NOT NULL) ORDER BY name`,
		func(row *sql.Rows) (k link.SealedKey, err error) {
			err = row.Scan(&k.Name, (*[]byte)(&k.Box))
			return k, err
		}, dockID)
	for _, key := range rows {
		if key.Box == nil {
			remove = append(remove, key.Name)
		} else {
			waiting = append(waiting, key)
		}
	}
	return waiting, remove, doing("reading a dock's keys", err)
}

// settleBoxes deletes those of a dock's boxes that it names in its status.
func settleBoxes(ctx context.Context, tx *sql.Tx, dockID string, reported []link.KeyStatus) (settled bool, err error) {
	waiting, err := list(ctx, tx, `SELECT name, box_id FROM key_deliveries JOIN key_boxes USING (dock_id, name) WHERE dock_id = $1`,
		func(row *sql.Rows) (k link.KeyStatus, err error) {
			err = row.Scan(&k.Name, &k.BoxID)
			return k, err
		}, dockID)
	if err != nil {
		return false, err
	}
	for _, box := range waiting {
		key := reportedKey(reported, box.Name)
		if key.BoxID != box.BoxID {
			continue
		}
		err := exec(ctx, tx, `UPDATE key_deliveries SET refusal = $3, removed = (removed AND $3 <> '') WHERE dock_id = $1 AND name = $2`,
			dockID, key.Name, string(key.Refused))
		if err != nil {
			return false, err
		}
		if err := deleteBoxes(ctx, tx, `dock_id = $1 AND name = $2`, dockID, key.Name); err != nil {
			return false, err
		}
		settled = true
	}
	return settled, nil
}

// deleteBoxes also leaves word for [DB.EraseBoxes], which a crash cannot lose.
func deleteBoxes(ctx context.Context, tx *sql.Tx, where string, args ...any) error {
	err := change(ctx, tx, ErrNotFound, `DELETE FROM key_boxes WHERE `+where, args...)
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	return exec(ctx, tx, `INSERT INTO key_erasures (id) VALUES ($1)`, newID())
}

// secure_delete zeroes a deleted row, but not the copies that SQLite left in a page's
// unused space when it moved the row earlier. Emptying the table zeroes whole pages.
const rewriteBoxes = `
	CREATE TEMP TABLE kept AS SELECT * FROM key_boxes;
	DELETE FROM key_boxes;
	INSERT INTO key_boxes SELECT * FROM kept;
	DROP TABLE kept`

// EraseBoxes removes the last traces of deleted boxes from the file and its journal.
// It costs one read when there are none. After an error, call it again.
func (db *DB) EraseBoxes(ctx context.Context) error {
	due, err := list(ctx, db.readers, `SELECT id FROM key_erasures`, column[string])
	if err == nil && len(due) > 0 {
		err = db.erase(ctx, due)
	}
	return doing("erasing delivered keys", err)
}

func (db *DB) erase(ctx context.Context, due []string) error {
	if err := db.transact(ctx, func(tx *sql.Tx) error { return exec(ctx, tx, rewriteBoxes) }); err != nil {
		return err
	}
	var busy, pages, moved int
	if err := db.writer.QueryRowContext(ctx, `PRAGMA wal_checkpoint(TRUNCATE)`).Scan(&busy, &pages, &moved); err != nil {
		return err
	}
	if busy != 0 {
		return errors.New("a long read of the store is in the way")
	}
	return db.transact(ctx, func(tx *sql.Tx) error {
		for _, id := range due {
			if err := exec(ctx, tx, `DELETE FROM key_erasures WHERE id = $1`, id); err != nil {
				return err
			}
		}
		return nil
	})
}
