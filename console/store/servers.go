package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"time"
)

// ErrServerName means that another server has the name.
var ErrServerName = errors.New("another server has that name")

// A ServerCard is one of the organization's MCP servers. A spec takes a copy of its Entry.
type ServerCard struct {
	ID, Name string
	Revision int    // from 1; each edit adds one
	Entry    string // one item of mcpServers, as a YAML mapping
	Catalog  string // the catalog entry that it began as, if any

	// What this revision listed when it last passed a test.
	Tools    []ServerTool
	TestedAt time.Time
}

// A ServerTool is a tool, and about how many tokens its definition costs on each turn.
type ServerTool struct {
	Name   string `json:"name"`
	Tokens int    `json:"tokens"`
}

const selectServers = `SELECT id, name, revision, entry, catalog, tools, tested_at FROM servers `

func scanServer(row *sql.Rows) (card ServerCard, err error) {
	var tools []byte
	if err := row.Scan(&card.ID, &card.Name, &card.Revision, &card.Entry, &card.Catalog, &tools, timeAt(&card.TestedAt)); err != nil {
		return card, err
	}
	return card, json.Unmarshal(tools, &card.Tools)
}

// Servers lists the servers by name.
func (db *DB) Servers(ctx context.Context) ([]ServerCard, error) {
	cards, err := list(ctx, db.readers, selectServers+`ORDER BY lower(name)`, scanServer)
	return cards, doing("listing the servers", err)
}

// Server returns one server, or [ErrNotFound].
func (db *DB) Server(ctx context.Context, id string) (ServerCard, error) {
	card, err := one(ctx, db.readers, selectServers+`WHERE id = $1`, scanServer, id)
	return card, doing("reading a server", err)
}

// AddServer stores a card's name, entry and catalog, and returns its id or [ErrServerName].
func (db *DB) AddServer(ctx context.Context, card ServerCard) (string, error) {
	id := newID()
	err := change(ctx, db.writer, ErrServerName,
		`INSERT INTO servers (id, name, revision, entry, catalog) VALUES ($1, $2, 1, $3, $4) ON CONFLICT DO NOTHING`,
		id, card.Name, card.Entry, card.Catalog)
	return id, doing("adding a server", err)
}

// UpdateServer stores a card's name and entry as the revision after card.Revision.
// It returns [ErrConflict] if that is no longer the newest, or [ErrServerName].
func (db *DB) UpdateServer(ctx context.Context, card ServerCard) error {
	return doing("saving a server", db.transact(ctx, func(tx *sql.Tx) error {
		namesakes, err := list(ctx, tx, `SELECT id FROM servers WHERE lower(name) = lower($1) AND id <> $2`, column[string], card.Name, card.ID)
		if err != nil {
			return err
		}
		if len(namesakes) > 0 {
			return ErrServerName
		}
		return change(ctx, tx, ErrConflict,
			`UPDATE servers SET name = $1, entry = $2, revision = revision + 1, tools = '[]', tested_at = 0 WHERE id = $3 AND revision = $4`,
			card.Name, card.Entry, card.ID, card.Revision)
	}))
}

// SetServerTools records what a test of card listed, unless the card has changed since.
func (db *DB) SetServerTools(ctx context.Context, card ServerCard, tools []ServerTool) error {
	text, err := json.Marshal(tools)
	if err != nil {
		return err
	}
	return doing("recording a server's tools", exec(ctx, db.writer,
		`UPDATE servers SET tools = $1, tested_at = $2 WHERE id = $3 AND revision = $4`, string(text), millis(time.Now()), card.ID, card.Revision))
}

// RemoveServer deletes a server. It returns [ErrConflict] unless revision is the newest.
func (db *DB) RemoveServer(ctx context.Context, id string, revision int) error {
	return doing("removing a server", change(ctx, db.writer, ErrConflict, `DELETE FROM servers WHERE id = $1 AND revision = $2`, id, revision))
}
