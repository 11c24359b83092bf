package link

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/coder/websocket"

	"sleevedock/sealing"
)

// The handshake:
//
//	dock     greeting: its version, public key and purpose, and a nonce
//	console  offer: its version, its key and a fresh challenge, signed along with the greeting
//	dock     proof: the first tagged frame
//	console  welcome or refusal, tagged too
//
// The tags' secret comes from the challenge and the dock's private key, and covers
// all that was signed. So a proof is good for one console and one connection.

const (
	handshakeTimeout = 20 * time.Second

	up   = "up"
	down = "down"
)

// A ConsoleKey is the secret by which docks know their console. Make it once and
// keep it with the console's data: with another, every dock must pair again.
type ConsoleKey [ed25519.SeedSize]byte

// NewConsoleKey returns a random key.
func NewConsoleKey() (key ConsoleKey) {
	rand.Read(key[:])
	return key
}

// A Hello says what a dock has come for: to pair if it has a Code, else to leave, else to link.
type Hello struct {
	Code    PairingCode `json:"code,omitempty"`
	Name    string      `json:"name,omitempty"` // what it wants to be called, when pairing
	Leaving bool        `json:"leaving,omitempty"`
}

// A Welcome admits a dock.
type Welcome struct {
	DockID    string `json:"dockId"`
	LastEvent int64  `json:"lastEvent,omitempty"` // the highest number that the console has stored
}

// A Refusal is the console's own word for turning a dock away. No proxy can make one.
type Refusal string

const (
	// Revoked makes the dock delete the console's keys. It is only for a dock that is on record as revoked.
	Revoked Refusal = "revoked"
	// UnknownDock deletes nothing, since the console may have lost its records.
	UnknownDock  Refusal = "unknown_dock"
	BadCode      Refusal = "bad_code"
	TooManyTries Refusal = "too_many_tries"
	Unavailable  Refusal = "unavailable"
)

func (r Refusal) Error() string {
	switch r {
	case Revoked:
		return "the console has revoked this dock"
	case UnknownDock:
		return "the console has no record of this dock; run `dock unpair` and pair again"
	case BadCode:
		return "the code is wrong, used or expired; get a new one on the console's Docks page"
	case TooManyTries:
		return "the console has seen too many wrong codes; wait a few minutes and try again"
	case Unavailable:
		return "the console cannot take this dock right now; its log says why"
	}
	return fmt.Sprintf("the console refused this dock (%s)", only(codeForm, string(r)))
}

// A VersionError says that the two ends speak different versions of the protocol.
type VersionError struct{ Dock, Console int }

func (e *VersionError) Error() string {
	older := "dock"
	if e.Console < e.Dock {
		older = "console"
	}
	return fmt.Sprintf("the dock speaks link version %d and the console version %d; upgrade the %s", e.Dock, e.Console, older)
}

type greeting struct {
	Version   int               `json:"version"`
	PublicKey sealing.PublicKey `json:"publicKey"`
	Nonce     string            `json:"nonce"`
	Hello
}

type offer struct {
	Version   int               `json:"version"`
	Console   ed25519.PublicKey `json:"console,omitempty"`
	Challenge sealing.PublicKey `json:"challenge,omitzero"`
	Signature []byte            `json:"signature,omitempty"`
}

// transcript is what the console signs and the secret is bound to.
func (o offer) transcript(rawGreeting []byte) []byte {
	sum := sha256.New()
	for _, part := range [][]byte{[]byte("dock link 1"), o.Console, o.Challenge[:], rawGreeting} {
		sum.Write(part)
	}
	return sum.Sum(nil)
}

var errNotLink = errors.New("the other end does not speak the link's protocol")

func writeOpening(ctx context.Context, socket *websocket.Conn, opening any) (raw []byte, err error) {
	if raw, err = json.Marshal(opening); err != nil {
		return nil, err
	}
	return raw, socket.Write(ctx, websocket.MessageText, raw)
}

// readOpening reads a greeting or an offer. It decodes only the version of one that is not of this version.
func readOpening(ctx context.Context, socket *websocket.Conn, opening any) (raw []byte, version int, err error) {
	socket.SetReadLimit(maxHandshakeBytes)
	if _, raw, err = socket.Read(ctx); err != nil {
		return nil, 0, fmt.Errorf("opening the link: %w", err)
	}
	var head struct{ Version int }
	if json.Unmarshal(raw, &head) != nil || head.Version < 1 || head.Version == Version && json.Unmarshal(raw, opening) != nil {
		return nil, 0, errNotLink
	}
	return raw, head.Version, nil
}
