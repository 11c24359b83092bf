package sealing

import (
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"errors"

	"golang.org/x/crypto/chacha20poly1305"
)

// A Record is data that a dock sealed for itself. Unlike a [Box], it cannot be
// made with the public key, and neither opens as the other.
type Record []byte

var errForeignRecord = errors.New("it was sealed by another identity, or is damaged")

// SealRecord encrypts plain for storage. The record opens only with the same
// place, so that it cannot be passed off as another.
func (id *Identity) SealRecord(place string, plain []byte) Record {
	nonce := make([]byte, chacha20poly1305.NonceSizeX)
	rand.Read(nonce)
	return id.recordCipher().Seal(nonce, nonce, plain, []byte(place))
}

// OpenRecord returns what was sealed for place.
func (id *Identity) OpenRecord(place string, sealed Record) ([]byte, error) {
	if len(sealed) < chacha20poly1305.NonceSizeX {
		return nil, errForeignRecord
	}
	nonce, body := sealed[:chacha20poly1305.NonceSizeX], sealed[chacha20poly1305.NonceSizeX:]
	plain, err := id.recordCipher().Open(nil, nonce, body, []byte(place))
	if err != nil {
		return nil, errForeignRecord
	}
	return plain, nil
}

func (id *Identity) recordCipher() cipher.AEAD {
	// Both fail only for a key of the wrong size.
	key, _ := hkdf.Key(sha256.New, id.private[:], nil, "dock records 1", chacha20poly1305.KeySize)
	aead, _ := chacha20poly1305.NewX(key)
	return aead
}
