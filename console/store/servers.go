package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"
	"time"

	"sleevedock/console/flat"
)

// ErrServerName means that another server has the name, in the same project or also in none.
var ErrServerName = errors.New("another server has that name")

// A ServerCard is one of the organization's MCP servers. A spec takes a copy of its Entry, or has
// it shared. Any change to one may return a [*BreakError].
type ServerCard struct {
	ID, Name string
	Revision int        // from 1; each change to Entry adds one
	Entry    string     // one item of mcpServers, as a YAML mapping
	Catalog  string     // the catalog entry that it began as, if any
	Sharing  *flat.Rule // nil: not shared

	// What this revision listed when it last passed a test.
	Tools    []ServerTool
	TestedAt time.Time
}

// A ServerTool is a tool, and about how many tokens its definition costs on each turn.
type ServerTool struct {
	Name   string `json:"name"`
	Tokens int    `json:"tokens"`
}

const selectServers = `SELECT id, name, revision, entry, catalog, tools, tested_at, project, roles, is_on FROM servers `

func scanServer(row *sql.Rows) (card ServerCard, err error) {
	var tools []byte
	var rule flat.Rule
	var roles string
	err = row.Scan(&card.ID, &card.Name, &card.Revision, &card.Entry, &card.Catalog, &tools, timeAt(&card.TestedAt), &rule.Project, &roles, &rule.On)
	if err != nil {
		return card, err
	}
	if rule.Roles = strings.Fields(roles); roles != "" {
		card.Sharing = &rule
	}
	return card, json.Unmarshal(tools, &card.Tools)
}

// Servers lists the servers by name, with those of a project last among their namesakes.
func (db *DB) Servers(ctx context.Context) ([]ServerCard, error) {
	cards, err := list(ctx, db.readers, selectServers+`ORDER BY lower(name), project`, scanServer)
	return cards, doing("listing the servers", err)
}

// Server returns one server, or [ErrNotFound].
func (db *DB) Server(ctx context.Context, id string) (ServerCard, error) {
	card, err := one(ctx, db.readers, selectServers+`WHERE id = $1`, scanServer, id)
	return card, doing("reading a server", err)
}

// Rule returns the card's Sharing or, if it is not shared, a rule that reaches no spec.
func (card ServerCard) Rule() flat.Rule {
	if card.Sharing == nil {
		return flat.Rule{}
	}
	return *card.Sharing
}

// Copyable returns, of cards as [DB.Servers] lists them, those that a spec can copy: the first of
// each name, as a copy knows its card by name alone.
func Copyable(cards []ServerCard) []ServerCard {
	return slices.CompactFunc(slices.Clone(cards), func(a, b ServerCard) bool { return strings.EqualFold(a.Name, b.Name) })
}

// AddServer stores a card's name, entry, catalog and sharing, and returns its id or [ErrServerName].
func (db *DB) AddServer(ctx context.Context, card ServerCard) (string, error) {
	id, rule := newID(), card.Rule()
	return id, doing("adding a server", db.reshare(ctx, func(tx *sql.Tx) error {
		return change(ctx, tx, ErrServerName, `INSERT INTO servers (id, name, revision, entry, catalog, project, roles, is_on)
			VALUES ($1, $2, 1, $3, $4, $5, $6, CASE WHEN $7 THEN 1 ELSE 0 END) ON CONFLICT DO NOTHING`,
			id, card.Name, card.Entry, card.Catalog, rule.Project, strings.Join(rule.Roles, " "), rule.On)
	}))
}

// UpdateServer gives a card the name, entry and sharing of now. It returns [ErrConflict] if the
// card's revision or sharing is no longer that of was, or [ErrServerName].
func (db *DB) UpdateServer(ctx context.Context, was, now ServerCard) error {
	rule := now.Rule()
	return doing("saving a server", db.reshare(ctx, func(tx *sql.Tx) error {
		if err := stillIs(ctx, tx, was); err != nil {
			return err
		}
		err := change(ctx, tx, ErrServerName, `UPDATE servers SET name = $1, project = $2, roles = $3, is_on = CASE WHEN $4 THEN 1 ELSE 0 END
			WHERE id = $5 AND NOT EXISTS (SELECT 1 FROM servers WHERE lower(name) = lower($1) AND project = $2 AND id <> $5)`,
			now.Name, rule.Project, strings.Join(rule.Roles, " "), rule.On, was.ID)
		if err != nil {
			return err
		}
		return exec(ctx, tx, `UPDATE servers SET entry = $1, revision = revision + 1, tools = '[]', tested_at = 0
			WHERE id = $2 AND entry <> $1`, now.Entry, was.ID)
	}))
}

// stillIs covers the sharing too, as that decides who may change the card.
func stillIs(ctx context.Context, tx *sql.Tx, was ServerCard) error {
	card, err := one(ctx, tx, selectServers+`WHERE id = $1`, scanServer, was.ID)
	if errors.Is(err, ErrNotFound) || err == nil && (card.Revision != was.Revision || !reflect.DeepEqual(card.Sharing, was.Sharing)) {
		return ErrConflict
	}
	return err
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

// RemoveServer deletes a card. It returns [ErrConflict] as [DB.UpdateServer] does.
func (db *DB) RemoveServer(ctx context.Context, was ServerCard) error {
	return doing("removing a server", db.reshare(ctx, func(tx *sql.Tx) error {
		if err := stillIs(ctx, tx, was); err != nil {
			return err
		}
		return exec(ctx, tx, `DELETE FROM servers WHERE id = $1`, was.ID)
	}))
}
