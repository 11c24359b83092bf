package sealing

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"golang.org/x/crypto/nacl/box"
)

// A Key is a named secret and the places where it may be sent.
type Key struct {
	Name         string
	Value        Secret
	Destinations []Destination
}

var keyName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}$`)

// CheckName says why name cannot be a key's name. The error does not quote
// it, since a common mistake is to give the value in its place.
func CheckName(name string) error {
	if LooksLikeCredential(name) {
		return errors.New("the key's name looks like a key's value; choose a name such as github-token")
	}
	if !keyName.MatchString(name) {
		return errors.New(`a key's name is 1 to 64 letters, digits, "_", "-" and ".", and does not start with "-" or "."`)
	}
	return nil
}

// Allows reports whether the key may go to d. A key with no destinations may go anywhere.
func (k Key) Allows(d Destination) bool {
	return len(k.Destinations) == 0 || slices.Contains(k.Destinations, d)
}

// A Box is a key sealed to one dock: libsodium's crypto_box_seal of
//
//	{"version": 1, "name": "...", "value": "...", "destinations": ["..."]}
type Box []byte

const payloadVersion = 1

type payload struct {
	Version      int           `json:"version"`
	Name         string        `json:"name"`
	Value        string        `json:"value"`
	Destinations []Destination `json:"destinations,omitempty"`
}

// key checks the payload: anyone who has the public key can make a box.
func (p payload) key() (Key, error) {
	if p.Version != payloadVersion {
		return Key{}, fmt.Errorf("the sealed key has format %d, and this dock reads format %d; upgrade the dock or set the key again",
			p.Version, payloadVersion)
	}
	if err := CheckName(p.Name); err != nil {
		return Key{}, err
	}
	value, err := NewSecret(p.Value)
	if err != nil {
		return Key{}, err
	}
	key := Key{Name: p.Name, Value: value}
	for _, written := range p.Destinations {
		destination, err := ParseDestination(string(written))
		if err != nil {
			return Key{}, err
		}
		key.Destinations = append(key.Destinations, destination)
	}
	return key, nil
}

// Seal encrypts key so that only the identity behind to can open it.
// It refuses a key that Open would refuse.
func Seal(to PublicKey, key Key) (Box, error) {
	if to == (PublicKey{}) {
		return nil, errors.New("there is no public key to seal to")
	}
	content := payload{Version: payloadVersion, Name: key.Name, Value: key.Value.Reveal(), Destinations: key.Destinations}
	if _, err := content.key(); err != nil {
		return nil, err
	}
	plain, err := json.Marshal(content)
	if err != nil {
		return nil, err
	}
	return box.SealAnonymous(nil, plain, (*[32]byte)(&to), rand.Reader)
}

// Open returns the key in sealed. A caller that stores boxes by name should
// check that the key's own name is the one it asked for.
func (id *Identity) Open(sealed Box) (Key, error) {
	plain, ok := box.OpenAnonymous(nil, sealed, (*[32]byte)(&id.public), id.private)
	if !ok {
		return Key{}, errors.New("the key was sealed to another dock, or is damaged; set it again")
	}
	var content payload
	if json.Unmarshal(plain, &content) != nil {
		return Key{}, errors.New("the sealed box does not hold a key; set it again")
	}
	return content.key()
}
