package store

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"time"

	"sleevedock/dock/link"
	"sleevedock/sealing"
)

const (
	// PairingLifetime is how long a pairing code lasts.
	PairingLifetime = 10 * time.Minute
	// OpenPairings is the most codes that work at once. Past it, the oldest stops working.
	OpenPairings = 100
)

// A Pairing is the offer of a place to one dock.
type Pairing struct {
	ID        string
	Text      string // the code, known only when the pairing is made
	ExpiresAt time.Time
	DockID    string // the dock that took it, if one has
}

// ConsoleKey returns the secret by which docks know this console, making it the first time.
func (db *DB) ConsoleKey(ctx context.Context) (link.ConsoleKey, error) {
	key := link.NewConsoleKey()
	err := db.transact(ctx, func(tx *sql.Tx) error {
		if err := exec(ctx, tx, `INSERT INTO console_key (id, seed) VALUES (1, $1) ON CONFLICT DO NOTHING`, hex.EncodeToString(key[:])); err != nil {
			return err
		}
		stored, err := one(ctx, tx, `SELECT seed FROM console_key`, column[string])
		if err != nil {
			return err
		}
		if seed, err := hex.DecodeString(stored); err != nil || copy(key[:], seed) != len(key) {
			return errors.New("it is damaged; restore the console from a backup")
		}
		return nil
	})
	return key, doing("reading the console's key", err)
}

// NewPairing makes a code, which works only while its issuer is an owner. The zero
// Member stands for whoever runs the console.
func (db *DB) NewPairing(ctx context.Context, issuer Member) (Pairing, error) {
	now := time.Now()
	code := link.NewPairingCode()
	p := Pairing{ID: newID(), Text: string(code), ExpiresAt: now.Add(PairingLifetime)}
	return p, doing("making a pairing code", db.transact(ctx, func(tx *sql.Tx) error {
		err := exec(ctx, tx, `
			DELETE FROM pairing_codes WHERE expires_at <= $1 OR dock_id = '' AND id NOT IN
				(SELECT id FROM pairing_codes WHERE dock_id = '' ORDER BY expires_at DESC LIMIT $2)`, millis(now), OpenPairings-1)
		if err != nil {
			return err
		}
		return exec(ctx, tx, `INSERT INTO pairing_codes (id, digest, issuer_id, expires_at) VALUES ($1, $2, nullif($3, ''), $4)`,
			p.ID, code.Digest(), issuer.ID, millis(p.ExpiresAt))
	}))
}

// Pairing says how a pairing stands. One that expired unused gives [ErrNotFound].
func (db *DB) Pairing(ctx context.Context, id string) (Pairing, error) {
	p, err := one(ctx, db.readers, `SELECT id, expires_at, dock_id FROM pairing_codes WHERE id = $1 AND (expires_at > $2 OR dock_id <> '')`,
		func(row *sql.Rows) (p Pairing, err error) {
			err = row.Scan(&p.ID, timeAt(&p.ExpiresAt), &p.DockID)
			return p, err
		}, id, millis(time.Now()))
	return p, doing("reading a pairing", err)
}

const usableCode = `digest = $1 AND dock_id = '' AND expires_at > $2
	AND (issuer_id IS NULL OR issuer_id IN (SELECT id FROM members WHERE role >= $3))`

// PairDock uses up a code, for the dock that has key. A dock that is paired already keeps its
// place. A code that is wrong, used or expired gives [ErrNotFound].
func (db *DB) PairDock(ctx context.Context, code link.PairingCode, key sealing.PublicKey, name string) (dock Dock, err error) {
	now := time.Now()
	// Asking a reader first keeps strangers' guesses out of the writer's queue.
	issuerID, err := one(ctx, db.readers, `SELECT coalesce(issuer_id, '') FROM pairing_codes WHERE `+usableCode, column[string],
		code.Digest(), millis(now), Owner)
	issuer := CommandLine
	if err == nil && issuerID != "" {
		issuer, err = db.MemberByID(ctx, issuerID)
	}
	if err != nil {
		return Dock{}, doing("pairing a dock", err)
	}
	err = db.transact(ctx, func(tx *sql.Tx) error {
		dock, err = one(ctx, tx, pairedDocks+` AND public_key = $1`, scanDock, publicKeyText(key))
		if errors.Is(err, ErrNotFound) {
			dock, err = addDock(ctx, tx, Dock{ID: newID(), Name: cmp.Or(name, "dock"), PublicKey: key, PairedAt: now})
		}
		if err != nil {
			return err
		}
		err = change(ctx, tx, ErrNotFound, `UPDATE pairing_codes SET dock_id = $4 WHERE `+usableCode, code.Digest(), millis(now), Owner, dock.ID)
		if err != nil {
			return err
		}
		return audit(ctx, tx, issuer, "paired dock", fmt.Sprintf("%s (%s)", dock.Name, key.Fingerprint()))
	})
	return dock, doing("pairing a dock", err)
}

// addDock numbers the name if another dock has it.
func addDock(ctx context.Context, tx *sql.Tx, dock Dock) (Dock, error) {
	taken, err := list(ctx, tx, `SELECT name FROM docks WHERE revoked_at = 0 AND substr(name, 1, length($1)) = $1`, column[string], dock.Name)
	if err != nil {
		return Dock{}, err
	}
	for wanted, n := dock.Name, 2; slices.Contains(taken, dock.Name); n++ {
		dock.Name = fmt.Sprintf("%s-%d", wanted, n)
	}
	return dock, exec(ctx, tx, `INSERT INTO docks (id, name, public_key, paired_at) VALUES ($1, $2, $3, $4)`,
		dock.ID, dock.Name, publicKeyText(dock.PublicKey), millis(dock.PairedAt))
}
