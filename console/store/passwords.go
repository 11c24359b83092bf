package store

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"database/sql"
	"encoding/base64"
	"errors"
	"strings"

	"golang.org/x/crypto/argon2"
	"golang.org/x/text/unicode/norm"
)

// ErrWrongPassword means a wrong password or an unknown address, and does not say which.
var ErrWrongPassword = errors.New("wrong email address or password")

// The costs are OWASP's for argon2id. A hash is stored in the PHC format, which names them.
const (
	hashKiB, hashPasses, hashLanes = 19 * 1024, 2, 1
	hashPrefix                     = "$argon2id$v=19$m=19456,t=2,p=1$"
	saltBytes, hashBytes           = 16, 32
)

// hashing bounds the memory and the cores that a flood of sign-ins can take.
var hashing = make(chan struct{}, 2)

// A PasswordHash is made by [HashPassword].
type PasswordHash string

// HashPassword returns a password in the form that is stored.
func HashPassword(ctx context.Context, password string) (PasswordHash, error) {
	salt := make([]byte, saltBytes)
	rand.Read(salt)
	return hashWith(ctx, password, salt)
}

func hashWith(ctx context.Context, password string, salt []byte) (PasswordHash, error) {
	select {
	case hashing <- struct{}{}:
		defer func() { <-hashing }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	// Keyboards differ in how they compose an accented letter.
	key := argon2.IDKey([]byte(norm.NFC.String(password)), salt, hashPasses, hashKiB, hashLanes, hashBytes)
	encode := base64.RawStdEncoding.EncodeToString
	return PasswordHash(hashPrefix + encode(salt) + "$" + encode(key)), nil
}

// CheckPassword returns the member with this address and password, or [ErrWrongPassword]. It
// does the same work whether or not the address has an account.
func (db *DB) CheckPassword(ctx context.Context, email, password string) (Member, error) {
	var stored string
	member, err := one(ctx, db.readers, `SELECT `+memberColumns+`, password FROM members WHERE email = $1`,
		func(row *sql.Rows) (m Member, err error) {
			err = row.Scan(append(m.fields(), &stored)...)
			return m, err
		}, FoldEmail(email))
	if err != nil && !errors.Is(err, ErrNotFound) {
		return Member{}, doing("checking a password", err)
	}
	encodedSalt, _, _ := strings.Cut(strings.TrimPrefix(stored, hashPrefix), "$")
	salt, err := base64.RawStdEncoding.DecodeString(encodedSalt)
	if err != nil {
		return Member{}, doing("reading a password's hash", err)
	}
	hash, err := hashWith(ctx, password, salt)
	if err != nil {
		return Member{}, err
	}
	if subtle.ConstantTimeCompare([]byte(hash), []byte(stored)) != 1 {
		return Member{}, ErrWrongPassword
	}
	return member, nil
}

// SetPassword replaces a member's password, ends all their sessions, and returns the member to
// sign in again. It returns [ErrNotFound] as [DB.NewSession] does.
func (db *DB) SetPassword(ctx context.Context, member Member, password PasswordHash) (changed Member, err error) {
	err = db.transact(ctx, func(tx *sql.Tx) error {
		if err := unchanged(ctx, tx, member); err != nil {
			return err
		}
		if err := replacePassword(ctx, tx, member.ID, password); err != nil {
			return err
		}
		changed, err = memberByID(ctx, tx, member.ID)
		return err
	})
	return changed, doing("changing a password", err)
}

// ResetPassword shuts out whoever knew the password of the member with this address: it
// deletes the password, their sessions, their API keys and the links they made. It records
// that, and returns a link with which to choose a new password, or [ErrNotFound]. From the
// command line, issuer is [CommandLine].
func (db *DB) ResetPassword(ctx context.Context, issuer Member, email string) (link Link, err error) {
	err = db.transact(ctx, func(tx *sql.Tx) error {
		member, err := one(ctx, tx, `SELECT `+memberColumns+` FROM members WHERE email = $1`, scanMember, FoldEmail(email))
		if err != nil {
			return err
		}
		if err := errors.Join(
			replacePassword(ctx, tx, member.ID, ""),
			exec(ctx, tx, `DELETE FROM api_keys WHERE member_id = $1`, member.ID),
			exec(ctx, tx, `DELETE FROM links WHERE issuer_id = $1`, member.ID),
			audit(ctx, tx, issuer, "reset the password of", member.Email),
		); err != nil {
			return err
		}
		link, err = issue(ctx, tx, issuer, Link{Kind: LinkReset, Email: member.Email, Role: member.Role, memberID: member.ID})
		return err
	})
	return link, doing("resetting the password of "+email, err)
}

// CommandLine is who acts when a command is run on the console's own machine.
var CommandLine = Member{Name: "Command line"}

// replacePassword also ends every other way of signing in as the member.
func replacePassword(ctx context.Context, tx *sql.Tx, id string, password PasswordHash) error {
	return errors.Join(
		exec(ctx, tx, `UPDATE members SET password = $1, generation = generation + 1 WHERE id = $2`, password, id),
		exec(ctx, tx, `DELETE FROM sessions WHERE member_id = $1`, id),
		exec(ctx, tx, `DELETE FROM browsers WHERE member_id = $1`, id),
		exec(ctx, tx, `DELETE FROM links WHERE member_id = $1`, id),
	)
}
