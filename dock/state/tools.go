package state

import (
	"context"
	"database/sql"
	"errors"
)

// A ListID names one server's tool list. Source is the URL or package that
// the list came from, so that a name given to another server inherits nothing.
type ListID struct{ Stack, Server, Source string }

// PutToolList stores a server's tools, a JSON array, unless its stack is gone.
func (db *DB) PutToolList(ctx context.Context, id ListID, tools []byte) error {
	_, err := db.writer.ExecContext(ctx, `REPLACE INTO tool_lists SELECT name, ?, ?, ? FROM stacks WHERE name = ?`, id.Server, id.Source, tools, id.Stack)
	return doing("storing the tools of "+id.Server, err)
}

// ToolList returns a server's stored tools, or nil.
func (db *DB) ToolList(ctx context.Context, id ListID) (tools []byte, err error) {
	err = db.readers.QueryRowContext(ctx, `SELECT tools FROM tool_lists WHERE stack = ? AND server = ? AND source = ?`, id.Stack, id.Server, id.Source).Scan(&tools)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	}
	return tools, doing("reading the stored tools of "+id.Server, err)
}

// PutToolPins stores a server's pins, unless its stack is gone. Unlike a list, they outlast a change of source.
func (db *DB) PutToolPins(ctx context.Context, stack, server string, pins []byte) error {
	_, err := db.writer.ExecContext(ctx, `REPLACE INTO tool_pins SELECT name, ?, ? FROM stacks WHERE name = ?`, server, pins, stack)
	return doing("storing the pins of "+server, err)
}

// ToolPins returns a server's stored pins, or nil.
func (db *DB) ToolPins(ctx context.Context, stack, server string) (pins []byte, err error) {
	err = db.readers.QueryRowContext(ctx, `SELECT pins FROM tool_pins WHERE stack = ? AND server = ?`, stack, server).Scan(&pins)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	}
	return pins, doing("reading the pins of "+server, err)
}
