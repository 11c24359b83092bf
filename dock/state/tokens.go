package state

import (
	"context"
	"database/sql"
	"time"
)

// A Token is a bearer token's hash and what it may do. It is deleted with its stack.
type Token struct {
	Hash                 []byte
	Stack, Name          string
	Builtins, Ask        bool
	CreatedAt, ExpiresAt time.Time
}

// PutToken stores a token, in place of any of the same stack and name.
func (db *DB) PutToken(ctx context.Context, t Token) error {
	_, err := db.writer.ExecContext(ctx, `REPLACE INTO tokens VALUES (?, ?, ?, ?, ?, ?, ?)`,
		t.Hash, t.Stack, t.Name, t.Builtins, t.Ask, t.CreatedAt.UnixNano(), t.ExpiresAt.UnixNano())
	return doing("storing token "+t.Name, err)
}

// Tokens returns every token.
func (db *DB) Tokens(ctx context.Context) ([]Token, error) {
	tokens, err := list(ctx, db.readers, `SELECT hash, stack, name, builtins, ask, created_at, expires_at FROM tokens`, scanToken)
	return tokens, doing("reading the stored tokens", err)
}

// DeleteToken removes a token. A missing one is no error.
func (db *DB) DeleteToken(ctx context.Context, stack, name string) error {
	_, err := db.writer.ExecContext(ctx, `DELETE FROM tokens WHERE stack = ? AND name = ?`, stack, name)
	return doing("removing token "+name, err)
}

// ExpireTokens deletes the tokens that expire before a time.
func (db *DB) ExpireTokens(ctx context.Context, before time.Time) error {
	_, err := db.writer.ExecContext(ctx, `DELETE FROM tokens WHERE expires_at < ?`, before.UnixNano())
	return doing("deleting old tokens", err)
}

func scanToken(row *sql.Rows) (t Token, err error) {
	var created, expires sql.NullInt64
	err = row.Scan(&t.Hash, &t.Stack, &t.Name, &t.Builtins, &t.Ask, &created, &expires)
	t.CreatedAt, t.ExpiresAt = timeOf(created), timeOf(expires)
	return t, err
}
