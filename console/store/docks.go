package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"time"

	"sleevedock/dock/link"
	"sleevedock/sealing"
)

// ErrRevoked means that a dock was paired once, and has been revoked or has left.
var ErrRevoked = errors.New("the dock is revoked")

// A Dock is a paired machine.
type Dock struct {
	ID        string
	Name      string // no two paired docks share one
	PublicKey sealing.PublicKey
	PairedAt  time.Time
	LastSeen  time.Time   // zero until it first connects
	Status    link.Status // the last that it sent
}

const pairedDocks = `SELECT id, name, public_key, paired_at, last_seen, status FROM docks WHERE revoked_at = 0`

func scanDock(row *sql.Rows) (d Dock, err error) {
	var key, status []byte
	if err := row.Scan(&d.ID, &d.Name, &key, timeAt(&d.PairedAt), timeAt(&d.LastSeen), &status); err != nil {
		return d, err
	}
	return d, errors.Join(d.PublicKey.UnmarshalText(key), json.Unmarshal(status, &d.Status))
}

func publicKeyText(key sealing.PublicKey) string {
	text, _ := key.MarshalText() // never fails
	return string(text)
}

// Docks returns the paired docks, by name.
func (db *DB) Docks(ctx context.Context) ([]Dock, error) {
	docks, err := list(ctx, db.readers, pairedDocks+` ORDER BY name`, scanDock)
	return docks, doing("reading the docks", err)
}

// Dock returns a paired dock, or [ErrNotFound].
func (db *DB) Dock(ctx context.Context, id string) (Dock, error) {
	dock, err := one(ctx, db.readers, pairedDocks+` AND id = $1`, scanDock, id)
	return dock, doing("reading a dock", err)
}

// DockWithKey returns the paired dock that has this key, or [ErrRevoked], or [ErrNotFound].
func (db *DB) DockWithKey(ctx context.Context, key sealing.PublicKey) (Dock, error) {
	id, err := one(ctx, db.readers, `SELECT id FROM docks WHERE public_key = $1 ORDER BY revoked_at LIMIT 1`, column[string], publicKeyText(key))
	if err != nil {
		return Dock{}, doing("finding a dock", err)
	}
	dock, err := db.Dock(ctx, id)
	if errors.Is(err, ErrNotFound) {
		err = ErrRevoked
	}
	return dock, err
}

// DockNames returns the name of every dock that was ever paired, by id.
func (db *DB) DockNames(ctx context.Context) (map[string]string, error) {
	docks, err := list(ctx, db.readers, `SELECT id, name FROM docks`, func(row *sql.Rows) (d Dock, err error) {
		err = row.Scan(&d.ID, &d.Name)
		return d, err
	})
	names := make(map[string]string, len(docks))
	for _, dock := range docks {
		names[dock.ID] = dock.Name
	}
	return names, doing("reading the docks' names", err)
}

// SaveStatus stores what a dock said of itself, and deletes the boxes that it acknowledged or
// refused. It reports whether there were any. A revoked dock gets [ErrRevoked].
func (db *DB) SaveStatus(ctx context.Context, dockID string, status link.Status) (settled bool, err error) {
	encoded, err := json.Marshal(status)
	if err != nil {
		return false, err
	}
	err = db.transact(ctx, func(tx *sql.Tx) error {
		err := change(ctx, tx, ErrRevoked, `UPDATE docks SET status = $1, last_seen = $2 WHERE id = $3 AND revoked_at = 0`,
			string(encoded), millis(time.Now()), dockID)
		if err != nil {
			return err
		}
		settled, err = settleBoxes(ctx, tx, dockID, status.Keys)
		return err
	})
	return settled, doing("storing a dock's status", err)
}

// SawDocks notes that these docks are linked now.
func (db *DB) SawDocks(ctx context.Context, ids ...string) error {
	return doing("noting when docks were seen", db.transact(ctx, func(tx *sql.Tx) error {
		for _, id := range ids {
			if err := exec(ctx, tx, `UPDATE docks SET last_seen = $1 WHERE id = $2`, millis(time.Now()), id); err != nil {
				return err
			}
		}
		return nil
	}))
}

// RevokeDock ends a dock's pairing, and deletes what was waiting for it.
func (db *DB) RevokeDock(ctx context.Context, id string) error {
	return doing("revoking a dock", db.transact(ctx, func(tx *sql.Tx) error {
		err := change(ctx, tx, ErrNotFound, `UPDATE docks SET revoked_at = $1, status = '{}' WHERE id = $2 AND revoked_at = 0`, millis(time.Now()), id)
		if err != nil {
			return err
		}
		if err := exec(ctx, tx, `DELETE FROM key_deliveries WHERE dock_id = $1`, id); err != nil {
			return err
		}
		return deleteBoxes(ctx, tx, `dock_id = $1`, id)
	}))
}
