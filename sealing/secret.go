// Package sealing keeps keys unreadable at rest and out of everything a dock prints.
//
// A dock has one [Identity]. Anyone who has its [PublicKey] can [Seal] a [Key]
// into a [Box], and only the identity can open that box:
//
//	box, err := sealing.Seal(identity.Public(), key)
//	key, err = identity.Open(box)
//
// A key carries its destinations inside the box, so ask [Key.Allows] before
// handing it to a server. Its value is a [Secret], which cannot be printed by
// accident. Pass whatever a server says through a [Masker], which replaces
// known secrets with markers.
package sealing

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"
	"unique"
)

const (
	minSecretChars = 8
	// MaxSecretBytes is the size of the largest value that a key can have.
	MaxSecretBytes = 64 << 10

	hidden = "[secret]"
)

// A Secret is a key's value. Only Reveal shows it: fmt, slog and JSON do not.
// Secrets are equal when their values are, and the zero Secret is empty.
type Secret struct {
	// A handle is a pointer, so fmt prints an address even where it reaches
	// a Secret through an unexported field and cannot call Format.
	value unique.Handle[string]
}

// NewSecret refuses a value that could not be masked or handed to a server.
// Its errors never quote the value.
func NewSecret(value string) (Secret, error) {
	switch {
	case len(value) > MaxSecretBytes:
		return Secret{}, fmt.Errorf("the key is over %d KiB; check that the input holds the key alone", MaxSecretBytes>>10)
	case !utf8.ValidString(value) || strings.ContainsRune(value, 0):
		return Secret{}, errors.New("the key is not UTF-8 text, or holds a NUL byte; save it as UTF-8, or encode a binary key as base64")
	case utf8.RuneCountInString(value) < minSecretChars:
		return Secret{}, fmt.Errorf("the key has fewer than %d characters, so it cannot be masked; use a longer one", minSecretChars)
	}
	return Secret{unique.Make(value)}, nil
}

// Reveal returns the value in the clear.
func (s Secret) Reveal() string {
	if s == (Secret{}) {
		return ""
	}
	return s.value.Value()
}

// Format prints a placeholder, whatever the verb.
func (Secret) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, hidden) }

// MarshalText gives JSON and slog a placeholder.
func (Secret) MarshalText() ([]byte, error) { return []byte(hidden), nil }
