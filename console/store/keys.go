package store

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"time"

	"sleevedock/dock/link"
	"sleevedock/sealing"
)

// A Standing says how a key stands on one dock.
type Standing string

// The standings.
const (
	KeyPending  Standing = "pending"  // its box waits for the dock
	KeyCurrent  Standing = "current"  // the dock holds the value that was set last
	KeyOld      Standing = "old"      // the key has been set again, for other docks
	KeyMissing  Standing = "missing"  // the dock does not hold it
	KeyRefused  Standing = "refused"  // the dock would not take it
	KeyRejected Standing = "rejected" // the dock holds it, and a server or provider answered 401
)

// A Key is all that a console knows of a key, which is never its value.
type Key struct {
	Name         string
	SetAt        time.Time
	Destinations []sealing.Destination // as a dock that holds the newest value reports them
	Docks        []KeyOnDock           // one for each paired dock

	revision string
}

// A KeyOnDock is a key as one dock last reported it.
type KeyOnDock struct {
	DockID, DockName string
	Standing         Standing
	Fingerprint      string // keyed by that dock, so it cannot be compared with another's
	Destinations     []sealing.Destination
	Code             link.Code // why it was refused
}

// A delivery is what a dock was last given under a name.
type delivery struct {
	deliveryID
	revision, boxID string
	refusal         link.Code
	waiting         bool
}

type deliveryID struct{ dockID, name string }

// QueueKey sets a key, keeping each box until the dock that it is for acknowledges it.
// If one of them is not a paired dock, it stores nothing and returns [ErrNotFound].
func (db *DB) QueueKey(ctx context.Context, name string, boxes map[string]sealing.Box) error {
	if err := sealing.CheckName(name); err != nil {
		return err
	}
	revision := newID()
	return doing("storing key "+name, db.transact(ctx, func(tx *sql.Tx) error {
		err := exec(ctx, tx, `
			INSERT INTO keys (name, revision, set_at) VALUES ($1, $2, $3)
			ON CONFLICT (name) DO UPDATE SET revision = $2, set_at = $3`, name, revision, millis(time.Now()))
		if err != nil {
			return err
		}
		for dockID, box := range boxes {
			if err := queueBox(ctx, tx, dockID, name, revision, box); err != nil {
				return err
			}
		}
		return nil
	}))
}

func queueBox(ctx context.Context, tx *sql.Tx, dockID, name, revision string, box sealing.Box) error {
	if len(box) == 0 {
		return errors.New("a box is empty")
	}
	err := change(ctx, tx, ErrNotFound, `
		INSERT INTO key_deliveries (dock_id, name, revision, box_id, refusal, removed)
		SELECT id, $2, $3, $4, '', FALSE FROM docks WHERE id = $1 AND revoked_at = 0
		ON CONFLICT (dock_id, name) DO UPDATE SET revision = $3, box_id = $4, refusal = ''`, dockID, name, revision, link.BoxID(box))
	if err != nil {
		return err
	}
	if err := deleteBoxes(ctx, tx, `dock_id = $1 AND name = $2`, dockID, name); err != nil {
		return err
	}
	return exec(ctx, tx, `INSERT INTO key_boxes (dock_id, name, box) VALUES ($1, $2, $3)`, dockID, name, []byte(box))
}

// RemoveKey forgets a key, and has every dock delete it, however long that dock is away.
func (db *DB) RemoveKey(ctx context.Context, name string) error {
	return doing("removing a key", db.transact(ctx, func(tx *sql.Tx) error {
		if err := change(ctx, tx, ErrNotFound, `DELETE FROM keys WHERE name = $1`, name); err != nil {
			return err
		}
		err := exec(ctx, tx, `
			INSERT INTO key_deliveries (dock_id, name, revision, box_id, refusal, removed)
			SELECT id, $1, '', '', '', TRUE FROM docks WHERE revoked_at = 0
			ON CONFLICT (dock_id, name) DO UPDATE SET revision = '', box_id = '', refusal = '', removed = TRUE`, name)
		if err != nil {
			return err
		}
		return deleteBoxes(ctx, tx, `name = $1`, name)
	}))
}

// Keys returns every key, by name.
func (db *DB) Keys(ctx context.Context) ([]Key, error) {
	keys, err := list(ctx, db.readers, `SELECT name, revision, set_at FROM keys ORDER BY name`, func(row *sql.Rows) (k Key, err error) {
		err = row.Scan(&k.Name, &k.revision, timeAt(&k.SetAt))
		return k, err
	})
	if err != nil {
		return nil, doing("reading the keys", err)
	}
	// Before the statuses, so that a box is never gone while its acknowledgement is unseen.
	deliveries, err := db.deliveries(ctx)
	if err != nil {
		return nil, err
	}
	docks, err := db.Docks(ctx)
	for i := range keys {
		key := &keys[i]
		for _, dock := range docks {
			held := key.on(dock, deliveries[deliveryID{dock.ID, key.Name}])
			if held.Standing == KeyCurrent || held.Standing == KeyRejected {
				key.Destinations = held.Destinations
			}
			key.Docks = append(key.Docks, held)
		}
	}
	return keys, err
}

func (db *DB) deliveries(ctx context.Context) (map[deliveryID]delivery, error) {
	rows, err := list(ctx, db.readers, `
		SELECT dock_id, name, revision, box_id, refusal, box IS NOT NULL
		FROM key_deliveries LEFT JOIN key_boxes USING (dock_id, name) WHERE revision <> ''`,
		func(row *sql.Rows) (d delivery, err error) {
			err = row.Scan(&d.dockID, &d.name, &d.revision, &d.boxID, &d.refusal, &d.waiting)
			return d, err
		})
	byID := make(map[deliveryID]delivery, len(rows))
	for _, row := range rows {
		byID[row.deliveryID] = row
	}
	return byID, doing("reading the keys", err)
}

func (k Key) on(dock Dock, given delivery) KeyOnDock {
	held := reportedKey(dock.Status.Keys, k.Name)
	on := KeyOnDock{DockID: dock.ID, DockName: dock.Name, Fingerprint: held.Fingerprint, Destinations: held.Destinations}
	switch {
	case given.waiting:
		on.Standing = KeyPending
	case held.Local:
		on.Standing, on.Code = KeyRefused, link.CodeLocalName
	case given.refusal != "":
		on.Standing, on.Code = KeyRefused, given.refusal
	case held.Fingerprint == "":
		on.Standing = KeyMissing
	case given.revision != k.revision || given.boxID != held.BoxID:
		on.Standing = KeyOld
	case slices.ContainsFunc(dock.Status.Stacks, k.rejectedIn):
		on.Standing = KeyRejected
	default:
		on.Standing = KeyCurrent
	}
	return on
}

func (k Key) rejectedIn(stack link.StackStatus) bool {
	return stack.RejectedKey == k.Name ||
		slices.ContainsFunc(stack.Servers, func(server link.ServerStatus) bool { return server.RejectedKey == k.Name })
}

// reportedKey returns the zero value for a key that the dock did not mention.
func reportedKey(reported []link.KeyStatus, name string) link.KeyStatus {
	if i := slices.IndexFunc(reported, func(k link.KeyStatus) bool { return k.Name == name }); i >= 0 {
		return reported[i]
	}
	return link.KeyStatus{}
}
