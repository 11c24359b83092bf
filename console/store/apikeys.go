package store

import (
	"context"
	"database/sql"
	"time"
)

const (
	apiKeyPrefix = "dock_" // lets a secret scanner know one
	// useResolution spares a busy key a write for every request.
	useResolution = time.Minute
)

// An APIKey acts as its member, with their present role, or only reads.
type APIKey struct {
	ID, Name  string
	ReadOnly  bool
	CreatedAt time.Time
	UsedAt    time.Time // to the minute; zero if never
}

// NewAPIKey returns a key's secret, which cannot be read again. It returns [ErrConflict] if
// the member has a key of that name.
func (db *DB) NewAPIKey(ctx context.Context, member Member, name string, readOnly bool) (token string, err error) {
	token = apiKeyPrefix + newID()
	return token, doing("making an API key", db.transact(ctx, func(tx *sql.Tx) error {
		if err := unchanged(ctx, tx, member); err != nil {
			return err
		}
		return change(ctx, tx, ErrConflict, `
			INSERT INTO api_keys (id, digest, member_id, name, read_only, created_at, used_at)
			VALUES ($1, $2, $3, $4, $5, $6, 0) ON CONFLICT DO NOTHING`,
			newID(), digest(token), member.ID, name, readOnly, millis(time.Now()))
	}))
}

// APIKeys returns a member's keys, by name.
func (db *DB) APIKeys(ctx context.Context, member Member) ([]APIKey, error) {
	keys, err := list(ctx, db.readers, `SELECT id, name, read_only, created_at, used_at FROM api_keys WHERE member_id = $1 ORDER BY lower(name)`,
		func(row *sql.Rows) (k APIKey, err error) {
			err = row.Scan(&k.ID, &k.Name, &k.ReadOnly, timeAt(&k.CreatedAt), timeAt(&k.UsedAt))
			return k, err
		}, member.ID)
	return keys, doing("listing API keys", err)
}

// RevokeAPIKey deletes one of the member's own keys and returns its name, or [ErrNotFound].
func (db *DB) RevokeAPIKey(ctx context.Context, member Member, id string) (name string, err error) {
	name, err = one(ctx, db.writer, `DELETE FROM api_keys WHERE id = $1 AND member_id = $2 RETURNING name`, column[string], id, member.ID)
	return name, doing("revoking an API key", err)
}

// MemberForAPIKey returns whose key it is, as a [Viewer] if the key only reads, or
// [ErrNotFound]. It notes the use.
func (db *DB) MemberForAPIKey(ctx context.Context, token string) (Member, error) {
	var key APIKey
	member, err := one(ctx, db.readers, `
		SELECT `+memberColumns+`, api_keys.id, api_keys.name, read_only, used_at
		FROM api_keys JOIN members ON members.id = member_id WHERE digest = $1`,
		func(row *sql.Rows) (m Member, err error) {
			err = row.Scan(append(m.fields(), &key.ID, &m.APIKey, &key.ReadOnly, timeAt(&key.UsedAt))...)
			return m, err
		}, digest(token))
	if err == nil && time.Since(key.UsedAt) >= useResolution {
		err = exec(ctx, db.writer, `UPDATE api_keys SET used_at = $1 WHERE id = $2`, millis(time.Now()), key.ID)
	}
	if err != nil {
		return Member{}, doing("checking an API key", err)
	}
	if key.ReadOnly {
		member.Role = Viewer
	}
	return member, nil
}
