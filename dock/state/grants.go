package state

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"

	"sleevedock/sealing"
)

// PutGrant stores a server's sign-in, unless its stack is gone.
func (db *DB) PutGrant(ctx context.Context, stack, server string, sealed sealing.Record) error {
	_, err := db.writer.ExecContext(ctx, `REPLACE INTO grants SELECT name, ?, ? FROM stacks WHERE name = ?`, server, []byte(sealed), stack)
	return doing("storing the sign-in of "+server, err)
}

// Grant returns a server's sign-in, or nil.
func (db *DB) Grant(ctx context.Context, stack, server string) (sealed sealing.Record, err error) {
	err = db.readers.QueryRowContext(ctx, `SELECT sealed FROM grants WHERE stack = ? AND server = ?`, stack, server).Scan((*[]byte)(&sealed))
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	}
	return sealed, doing("reading the sign-in of "+server, err)
}

// DeleteGrant removes a server's sign-in. A missing one is no error.
func (db *DB) DeleteGrant(ctx context.Context, stack, server string) error {
	_, err := db.writer.ExecContext(ctx, `DELETE FROM grants WHERE stack = ? AND server = ?`, stack, server)
	return doing("removing the sign-in of "+server, err)
}

// KeepGrants removes the sign-ins of a stack's other servers.
func (db *DB) KeepGrants(ctx context.Context, stack string, servers []string) error {
	names, err := json.Marshal(append([]string{}, servers...))
	if err == nil {
		_, err = db.writer.ExecContext(ctx, `DELETE FROM grants WHERE stack = ? AND server NOT IN (SELECT value FROM json_each(?))`, stack, string(names))
	}
	return doing("removing the sign-ins of servers that left "+stack, err)
}
