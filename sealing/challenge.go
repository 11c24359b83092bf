package sealing

import (
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"

	"golang.org/x/crypto/curve25519"
)

// A Challenge tests, once, whether a peer holds the identity behind a public key.
// The peer gets [Challenge.Public] and calls [Identity.Respond]; only that
// identity arrives at the secret that [Challenge.Expect] gives.
type Challenge struct{ private *[32]byte }

// NewChallenge returns a fresh challenge.
func NewChallenge() Challenge {
	c := Challenge{new([32]byte)}
	rand.Read(c.private[:])
	return c
}

// Public returns the half that is sent to the peer.
func (c Challenge) Public() PublicKey {
	public, _ := curve25519.X25519(c.private[:], curve25519.Basepoint) // fails only for a point of low order
	return PublicKey(public)
}

// Expect returns what the identity behind peer gets from Respond, given the same context.
func (c Challenge) Expect(peer PublicKey, context []byte) ([]byte, error) {
	return agree(c.private, peer, context)
}

// Respond returns a secret shared with the maker of challenge, good for that context alone.
//
// A challenger may pass off the start of a [Box] as its challenge. The agreed point
// would open that box, so only a one-way digest of it ever leaves this package.
func (id *Identity) Respond(challenge PublicKey, context []byte) ([]byte, error) {
	return agree(id.private, challenge, context)
}

func agree(private *[32]byte, public PublicKey, context []byte) ([]byte, error) {
	point, err := curve25519.X25519(private[:], public[:])
	if err != nil {
		return nil, errors.New("the peer's public key is one that anybody could answer for")
	}
	return hkdf.Key(sha256.New, point, context, "dock challenge 1", sha256.Size)
}

// FingerprintOf names a key's value in 32 hex digits. It is keyed by the identity,
// so whoever sees it can tell when the value changes, but cannot test a guess.
func (id *Identity) FingerprintOf(value Secret) string {
	key, _ := hkdf.Key(sha256.New, id.private[:], nil, "dock key fingerprints 1", sha256.Size) // fails only for a huge size
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(value.Reveal()))
	return hex.EncodeToString(mac.Sum(nil)[:16])
}
