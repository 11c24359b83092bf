package store

import (
	"context"
	"database/sql"
	"time"
)

const (
	// SessionLifetime is how long a member stays signed in.
	SessionLifetime = 14 * 24 * time.Hour
	// BrowserLifetime is how long a browser is known after a sign-in.
	BrowserLifetime = 365 * 24 * time.Hour
)

// NewSession returns the secret for a session cookie. It returns [ErrNotFound] if the member
// has been removed, or their password changed, since they were read, so that a sign-in under
// way cannot outlast a reset.
func (db *DB) NewSession(ctx context.Context, member Member) (token string, err error) {
	token, err = db.grant(ctx, "sessions", member, SessionLifetime)
	return token, doing("starting a session", err)
}

// MemberForSession returns whose session it is, with their present role, or [ErrNotFound].
func (db *DB) MemberForSession(ctx context.Context, token string) (Member, error) {
	member, err := db.holder(ctx, "sessions", token)
	return member, doing("reading a session", err)
}

// EndSession ends a session, if there is one.
func (db *DB) EndSession(ctx context.Context, token string) error {
	return doing("ending a session", exec(ctx, db.writer, `DELETE FROM sessions WHERE digest = $1`, digest(token)))
}

// NewBrowser returns a secret that shows only that its holder once signed in as the member.
func (db *DB) NewBrowser(ctx context.Context, member Member) (token string, err error) {
	token, err = db.grant(ctx, "browsers", member, BrowserLifetime)
	return token, doing("remembering a browser", err)
}

// MemberForBrowser returns who was given a secret by [DB.NewBrowser], or [ErrNotFound].
func (db *DB) MemberForBrowser(ctx context.Context, token string) (Member, error) {
	member, err := db.holder(ctx, "browsers", token)
	return member, doing("recognizing a browser", err)
}

func (db *DB) grant(ctx context.Context, table string, member Member, lifetime time.Duration) (string, error) {
	token, now := newID(), time.Now()
	return token, db.transact(ctx, func(tx *sql.Tx) error {
		if err := exec(ctx, tx, `DELETE FROM `+table+` WHERE expires_at <= $1`, millis(now)); err != nil {
			return err
		}
		return change(ctx, tx, ErrNotFound, `
			INSERT INTO `+table+` (digest, member_id, expires_at)
			SELECT $1, id, $2 FROM members WHERE id = $3 AND generation = $4`,
			digest(token), millis(now.Add(lifetime)), member.ID, member.generation)
	})
}

func (db *DB) holder(ctx context.Context, table, token string) (Member, error) {
	return one(ctx, db.readers, `
		SELECT `+memberColumns+` FROM `+table+` JOIN members ON members.id = member_id
		WHERE digest = $1 AND expires_at > $2`, scanMember, digest(token), millis(time.Now()))
}
