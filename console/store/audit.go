package store

import (
	"context"
	"database/sql"
	"fmt"
	"time"
)

// An AuditEntry is one change, and who made it.
type AuditEntry struct {
	ID          string // sorts by time
	At          time.Time
	Name, Email string
	APIKey      string // the key's name, if one was used
	Action      string // follows the name in a sentence, such as "removed member"
	Subject     string
}

// Audit records that a member did action to subject. Neither may hold a secret.
func (db *DB) Audit(ctx context.Context, member Member, action, subject string) error {
	return doing("writing the audit log", audit(ctx, db.writer, member, action, subject))
}

func audit(ctx context.Context, on querier, member Member, action, subject string) error {
	now := time.Now()
	return exec(ctx, on, `INSERT INTO audit (id, at, name, email, api_key, action, subject) VALUES ($1, $2, $3, $4, $5, $6, $7)`,
		fmt.Sprintf("%016x%.8s", now.UnixNano(), newID()), millis(now), member.Name, member.Email, member.APIKey, action, subject)
}

// AuditLog returns up to limit entries, newest first: those older than the entry whose id is
// before, or the newest if that is "".
func (db *DB) AuditLog(ctx context.Context, before string, limit int) ([]AuditEntry, error) {
	if before == "" {
		before = "z" // after every id
	}
	entries, err := list(ctx, db.readers, `SELECT id, at, name, email, api_key, action, subject FROM audit WHERE id < $1 ORDER BY id DESC LIMIT $2`,
		func(row *sql.Rows) (e AuditEntry, err error) {
			err = row.Scan(&e.ID, timeAt(&e.At), &e.Name, &e.Email, &e.APIKey, &e.Action, &e.Subject)
			return e, err
		}, before, limit)
	return entries, doing("reading the audit log", err)
}
