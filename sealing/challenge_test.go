package sealing

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/blake2b"
	"golang.org/x/crypto/curve25519"
	"golang.org/x/crypto/nacl/box"
)

func twoIdentities(t *testing.T) (one, other *Identity) {
	t.Helper()
	open := func() *Identity {
		identity, err := OpenIdentity(filepath.Join(t.TempDir(), "identity"))
		if err != nil {
			t.Fatal(err)
		}
		return identity
	}
	return open(), open()
}

func TestOnlyTheIdentityAnswersAChallenge(t *testing.T) {
	identity, other := twoIdentities(t)
	challenge := NewChallenge()
	want, err := challenge.Expect(identity.Public(), []byte("here"))
	if err != nil {
		t.Fatal(err)
	}
	for name, try := range map[string]struct {
		by        *Identity
		challenge Challenge
		context   string
		matches   bool
	}{
		"the identity":      {identity, challenge, "here", true},
		"another identity":  {other, challenge, "here", false},
		"another challenge": {identity, NewChallenge(), "here", false},
		"another context":   {identity, challenge, "there", false},
	} {
		got, err := try.by.Respond(try.challenge.Public(), []byte(try.context))
		if err != nil || bytes.Equal(got, want) != try.matches {
			t.Errorf("%s: matches = %v, %v", name, !try.matches, err)
		}
	}
	if _, err := challenge.Expect(PublicKey{}, nil); err == nil {
		t.Error("a public key of low order was accepted")
	}
}

func TestAResponseOpensNoBox(t *testing.T) {
	identity, _ := twoIdentities(t)
	value, _ := NewSecret("a value worth keeping")
	sealed, err := Seal(identity.Public(), Key{Name: "token", Value: value})
	if err != nil {
		t.Fatal(err)
	}
	ephemeral := [32]byte(sealed[:32])
	digest, _ := blake2b.New(24, nil)
	digest.Write(ephemeral[:])
	digest.Write(identity.public[:])
	opens := func(key *[32]byte) bool {
		_, ok := box.OpenAfterPrecomputation(nil, sealed[32:], (*[24]byte)(digest.Sum(nil)), key)
		return ok
	}
	var boxKey [32]byte
	if box.Precompute(&boxKey, &ephemeral, identity.private); !opens(&boxKey) {
		t.Fatal("the box's own key does not open it")
	}
	point, _ := curve25519.X25519(identity.private[:], ephemeral[:])
	response, err := identity.Respond(ephemeral, nil)
	if err != nil || bytes.Equal(response, point) || opens((*[32]byte)(response)) {
		t.Fatalf("the response gives the box away, or failed: %v", err)
	}
}

func TestAValuesFingerprintIsKeyedByTheIdentity(t *testing.T) {
	identity, other := twoIdentities(t)
	value, _ := NewSecret("correct horse")
	changed, _ := NewSecret("correct horsf")
	plain := sha256.Sum256([]byte(value.Reveal()))
	got := identity.FingerprintOf(value)
	if len(got) != 32 || got != identity.FingerprintOf(value) {
		t.Errorf("fingerprint %q is not 32 steady digits", got)
	}
	if got == identity.FingerprintOf(changed) || got == other.FingerprintOf(value) || strings.HasPrefix(hex.EncodeToString(plain[:]), got) {
		t.Error("the fingerprint does not depend on both the value and the identity")
	}
}
