package state

import (
	"context"
	"database/sql"
	"errors"
)

// Engine returns the name of the engine that holds the workspaces; "" before the first start.
func (db *DB) Engine(ctx context.Context) (string, error) { return db.setting(ctx, "engine") }

// SetEngine records the engine's name.
func (db *DB) SetEngine(ctx context.Context, name string) error { return db.set(ctx, "engine", name) }

// Pairing returns what the dock knows of its console, as JSON; "" when it has none.
func (db *DB) Pairing(ctx context.Context) (string, error) { return db.setting(ctx, "pairing") }

// SetPairing records the console.
func (db *DB) SetPairing(ctx context.Context, pairing string) error {
	return db.set(ctx, "pairing", pairing)
}

func (db *DB) setting(ctx context.Context, name string) (value string, err error) {
	err = db.readers.QueryRowContext(ctx, `SELECT value FROM settings WHERE name = ?`, name).Scan(&value)
	if errors.Is(err, sql.ErrNoRows) {
		return "", nil
	}
	return value, doing("reading the dock's "+name, err)
}

func (db *DB) set(ctx context.Context, name, value string) error {
	_, err := db.writer.ExecContext(ctx, `REPLACE INTO settings VALUES (?, ?)`, name, value)
	return doing("storing the dock's "+name, err)
}
