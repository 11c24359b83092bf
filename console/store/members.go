package store

import (
	"context"
	"database/sql"
	"errors"
	"strings"
	"time"
)

// ErrLastOwner means that the change would leave the console with no owner.
var ErrLastOwner = errors.New("a console needs an owner; make someone else an owner first")

// A Role is what a member may do. Each includes those below it.
type Role int

// The roles. Their numbers are stored.
const (
	Public    Role = iota // not signed in
	Viewer                // reads
	Architect             // also changes specs, servers and keys, runs tasks and approves
	Owner                 // also manages members and docks
)

func (r Role) String() string { return [...]string{"Public", "Viewer", "Architect", "Owner"}[r] }

// A Member is a person with an account.
type Member struct {
	ID, Name, Email string
	Role            Role
	JoinedAt        time.Time
	HasPassword     bool   // false from a reset until its link is used
	APIKey          string // the name of the key that the member is acting through, if any

	generation int // of the password, when the member was read
}

const memberColumns = `members.id, members.name, members.email, members.role, members.joined_at, members.password <> '', members.generation`

func (m *Member) fields() []any {
	return []any{&m.ID, &m.Name, &m.Email, &m.Role, timeAt(&m.JoinedAt), &m.HasPassword, &m.generation}
}

func scanMember(row *sql.Rows) (m Member, err error) {
	err = row.Scan(m.fields()...)
	return m, err
}

// FoldEmail returns an address in the form in which it is stored and compared.
func FoldEmail(email string) string { return strings.ToLower(strings.TrimSpace(email)) }

// Members returns everyone, by name.
func (db *DB) Members(ctx context.Context) ([]Member, error) {
	members, err := list(ctx, db.readers, `SELECT `+memberColumns+` FROM members ORDER BY lower(name), email`, scanMember)
	return members, doing("listing the members", err)
}

// MemberByID returns a member, or [ErrNotFound].
func (db *DB) MemberByID(ctx context.Context, id string) (Member, error) {
	member, err := memberByID(ctx, db.readers, id)
	return member, doing("reading a member", err)
}

func memberByID(ctx context.Context, from querier, id string) (Member, error) {
	return one(ctx, from, `SELECT `+memberColumns+` FROM members WHERE id = $1`, scanMember, id)
}

// MemberByEmail returns a member, or [ErrNotFound].
func (db *DB) MemberByEmail(ctx context.Context, email string) (Member, error) {
	member, err := one(ctx, db.readers, `SELECT `+memberColumns+` FROM members WHERE email = $1`, scanMember, FoldEmail(email))
	return member, doing("looking for the member "+email, err)
}

// SetRole changes a member's role, for their sessions and API keys too. The links that an
// owner made stop working when they stop being one.
func (db *DB) SetRole(ctx context.Context, id string, role Role) error {
	return doing("changing a role", db.transact(ctx, func(tx *sql.Tx) error {
		if err := change(ctx, tx, ErrNotFound, `UPDATE members SET role = $1 WHERE id = $2`, role, id); err != nil || role == Owner {
			return err
		}
		if err := exec(ctx, tx, `DELETE FROM links WHERE issuer_id = $1 OR (member_id = $1 AND kind = $2)`, id, LinkSignIn); err != nil {
			return err
		}
		return requireOwner(ctx, tx)
	}))
}

// RemoveMember deletes a member with their sessions, API keys and links.
func (db *DB) RemoveMember(ctx context.Context, id string) error {
	return doing("removing a member", db.transact(ctx, func(tx *sql.Tx) error {
		if err := change(ctx, tx, ErrNotFound, `DELETE FROM members WHERE id = $1`, id); err != nil {
			return err
		}
		return requireOwner(ctx, tx)
	}))
}

// unchanged returns [ErrNotFound] if a member's role or password has changed since they were
// read, so that a request under way cannot leave them a way back in.
func unchanged(ctx context.Context, tx *sql.Tx, m Member) error {
	_, err := one(ctx, tx, `SELECT id FROM members WHERE id = $1 AND role = $2 AND generation = $3`, column[string], m.ID, m.Role, m.generation)
	return err
}

func requireOwner(ctx context.Context, tx *sql.Tx) error {
	_, err := firstOwner(ctx, tx)
	if errors.Is(err, ErrNotFound) {
		return ErrLastOwner
	}
	return err
}

func firstOwner(ctx context.Context, from querier) (Member, error) {
	return one(ctx, from, `SELECT `+memberColumns+` FROM members WHERE role = $1 ORDER BY joined_at, id LIMIT 1`, scanMember, Owner)
}
