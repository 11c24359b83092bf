package store

import (
	"context"
	"database/sql"
	"errors"
	"time"
)

// A LinkKind is what a one-time link lets its holder do.
type LinkKind string

// The kinds of link.
const (
	LinkFirstOwner LinkKind = "first-owner" // make the console's first account
	LinkInvitation LinkKind = "invitation"  // make an account with a given address and role
	LinkReset      LinkKind = "reset"       // choose a member's password
	LinkSignIn     LinkKind = "sign-in"     // sign in as an owner
)

var linkLifetimes = map[LinkKind]time.Duration{
	LinkFirstOwner: 24 * time.Hour,
	LinkInvitation: 7 * 24 * time.Hour,
	LinkReset:      24 * time.Hour,
	LinkSignIn:     time.Hour,
}

// A Link works once, until it expires. Reading it does not use it up.
type Link struct {
	ID        string
	Kind      LinkKind
	Email     string // whom it is for; empty for the first owner
	Role      Role
	ExpiresAt time.Time
	Token     string // known only when the link is made

	memberID string
}

// Path returns what follows the console's URL in a link that has just been made.
func (l Link) Path() string { return "/welcome/" + l.Token }

const linkColumns = `id, kind, email, role, expires_at, coalesce(member_id, '')`

func scanLink(row *sql.Rows) (l Link, err error) {
	err = row.Scan(&l.ID, &l.Kind, &l.Email, &l.Role, timeAt(&l.ExpiresAt), &l.memberID)
	return l, err
}

// issue stores a link in place of any other of its kind for the same person.
func issue(ctx context.Context, tx *sql.Tx, issuer Member, l Link) (Link, error) {
	if issuer != CommandLine {
		if err := unchanged(ctx, tx, issuer); err != nil {
			return Link{}, err
		}
	}
	now := time.Now()
	l.ID, l.Token, l.ExpiresAt = newID(), newID(), now.Add(linkLifetimes[l.Kind])
	if err := exec(ctx, tx, `DELETE FROM links WHERE expires_at <= $1 OR (kind = $2 AND email = $3)`, millis(now), l.Kind, l.Email); err != nil {
		return Link{}, err
	}
	return l, exec(ctx, tx, `
		INSERT INTO links (id, digest, kind, email, role, member_id, issuer_id, expires_at)
		VALUES ($1, $2, $3, $4, $5, nullif($6, ''), nullif($7, ''), $8)`,
		l.ID, digest(l.Token), l.Kind, l.Email, l.Role, l.memberID, issuer.ID, millis(l.ExpiresAt))
}

// OwnerLink returns a link for whoever runs the console: to make the first owner's account or,
// once there is one, to sign in as the owner of longest standing. It replaces the previous one.
func (db *DB) OwnerLink(ctx context.Context) (link Link, err error) {
	err = db.transact(ctx, func(tx *sql.Tx) error {
		switch owner, err := firstOwner(ctx, tx); {
		case errors.Is(err, ErrNotFound):
			link = Link{Kind: LinkFirstOwner, Role: Owner}
		case err != nil:
			return err
		default:
			link = Link{Kind: LinkSignIn, Email: owner.Email, Role: Owner, memberID: owner.ID}
		}
		link, err = issue(ctx, tx, CommandLine, link)
		return err
	})
	return link, doing("making a sign-in link", err)
}

// Invite returns a link that makes an account, or [ErrConflict] if the address has one.
func (db *DB) Invite(ctx context.Context, issuer Member, email string, role Role) (link Link, err error) {
	email = FoldEmail(email)
	err = db.transact(ctx, func(tx *sql.Tx) error {
		switch _, err := one(ctx, tx, `SELECT id FROM members WHERE email = $1`, column[string], email); {
		case err == nil:
			return ErrConflict
		case !errors.Is(err, ErrNotFound):
			return err
		}
		link, err = issue(ctx, tx, issuer, Link{Kind: LinkInvitation, Email: email, Role: role})
		return err
	})
	return link, doing("inviting "+email, err)
}

// Invitations returns those that can still be accepted, by address.
func (db *DB) Invitations(ctx context.Context) ([]Link, error) {
	links, err := list(ctx, db.readers, `SELECT `+linkColumns+` FROM links WHERE kind = $1 AND expires_at > $2 ORDER BY email`,
		scanLink, LinkInvitation, millis(time.Now()))
	return links, doing("listing the invitations", err)
}

// RevokeInvitation deletes an invitation and returns whom it was for, or [ErrNotFound].
func (db *DB) RevokeInvitation(ctx context.Context, id string) (email string, err error) {
	email, err = one(ctx, db.writer, `DELETE FROM links WHERE id = $1 AND kind = $2 RETURNING email`, column[string], id, LinkInvitation)
	return email, doing("revoking an invitation", err)
}

// Link returns the link with a token, or [ErrNotFound] if it is used, revoked or expired.
func (db *DB) Link(ctx context.Context, token string) (Link, error) {
	link, err := one(ctx, db.readers, `SELECT `+linkColumns+` FROM links WHERE digest = $1 AND expires_at > $2`,
		scanLink, digest(token), millis(time.Now()))
	return link, doing("reading a link", err)
}

// A Signup is what the holder of a link fills in. Each kind of link reads only what it needs.
type Signup struct {
	Name     string       // for a new account
	Email    string       // for the first owner
	Password PasswordHash // for all but [LinkSignIn]
}

// UseLink uses up a link, does what it is for, and returns the member to sign in. It returns
// [ErrNotFound] as [DB.Link] does.
func (db *DB) UseLink(ctx context.Context, token string, signup Signup) (member Member, err error) {
	err = db.transact(ctx, func(tx *sql.Tx) error {
		link, err := one(ctx, tx, `DELETE FROM links WHERE digest = $1 AND expires_at > $2 RETURNING `+linkColumns,
			scanLink, digest(token), millis(time.Now()))
		if err != nil {
			return err
		}
		id, action := link.memberID, "signed in with a link"
		switch link.Kind {
		case LinkFirstOwner:
			link.Email = FoldEmail(signup.Email)
			fallthrough
		case LinkInvitation:
			id, action = newID(), "joined as "+link.Role.String()
			err = change(ctx, tx, ErrConflict, `
				INSERT INTO members (id, name, email, role, password, generation, joined_at)
				VALUES ($1, $2, $3, $4, $5, 0, $6) ON CONFLICT DO NOTHING`,
				id, signup.Name, link.Email, link.Role, signup.Password, millis(time.Now()))
		case LinkReset:
			action = "chose a new password"
			err = replacePassword(ctx, tx, id, signup.Password)
		}
		if err != nil {
			return err
		}
		if member, err = memberByID(ctx, tx, id); err != nil {
			return err
		}
		return audit(ctx, tx, member, action, "")
	})
	return member, doing("using a link", err)
}
