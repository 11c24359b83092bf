package sealing

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/crypto/curve25519"
	"golang.org/x/crypto/nacl/box"
)

const (
	identityVersion  = 1
	maxIdentityBytes = 4 << 10
)

// A PublicKey is the X25519 key that boxes for one dock are sealed to.
// As text it is standard base64.
type PublicKey [32]byte

// Fingerprint returns a name for the key that people can compare.
func (k PublicKey) Fingerprint() string {
	sum := sha256.Sum256(k[:])
	return "SHA256:" + base64.RawStdEncoding.EncodeToString(sum[:])
}

// MarshalText implements [encoding.TextMarshaler].
func (k PublicKey) MarshalText() ([]byte, error) {
	return base64.StdEncoding.AppendEncode(nil, k[:]), nil
}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (k *PublicKey) UnmarshalText(text []byte) error {
	raw, err := base64.StdEncoding.AppendDecode(nil, text)
	if err != nil || len(raw) != len(k) {
		return errors.New("a public key is 32 bytes in base64")
	}
	*k = PublicKey(raw)
	return nil
}

// An Identity is a dock's key pair: the only thing that opens its boxes.
type Identity struct {
	public  PublicKey
	private *[32]byte
}

// identityFile holds both halves so that damage shows: any 32 bytes are a valid private key.
type identityFile struct {
	Version int       `json:"version"`
	Public  PublicKey `json:"public"`
	Private []byte    `json:"private"`
}

// OpenIdentity reads the identity at path, creating it when there is none.
// It never replaces a file, as every stored key would be lost with it.
func OpenIdentity(path string) (*Identity, error) {
	identity, err := readIdentity(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return identity, err
	}
	if err := createIdentity(path); err != nil {
		return nil, fmt.Errorf("creating the identity %s: %w", path, err)
	}
	return readIdentity(path)
}

// Public returns the key to seal to.
func (id *Identity) Public() PublicKey { return id.public }

// Format prints the fingerprint, whatever the verb.
func (id Identity) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, id.public.Fingerprint()) }

func readIdentity(path string) (*Identity, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, fmt.Errorf("reading the identity: %w", err)
	case !info.Mode().IsRegular() || info.Size() > maxIdentityBytes:
		return nil, damagedIdentity(path)
	case info.Mode().Perm()&0o077 != 0:
		return nil, fmt.Errorf("the identity %s is open to other users (mode %04o), and it unseals every key; run: chmod 600 %[1]s",
			path, info.Mode().Perm())
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("reading the identity: %w", err)
	}

	// The decoder's error is left out because it may quote the private key.
	var file identityFile
	err = json.Unmarshal(data, &file)
	if file.Version > identityVersion {
		return nil, fmt.Errorf("the identity %s has format %d, from a newer dock; upgrade this one", path, file.Version)
	}
	if err != nil {
		return nil, damagedIdentity(path)
	}
	public, err := curve25519.X25519(file.Private, curve25519.Basepoint)
	if err != nil || !bytes.Equal(public, file.Public[:]) {
		return nil, damagedIdentity(path)
	}
	return &Identity{public: file.Public, private: (*[32]byte)(file.Private)}, nil
}

func damagedIdentity(path string) error {
	return fmt.Errorf("the identity %s is damaged; restore it from a backup, or move it away and set every key again", path)
}

func createIdentity(path string) error {
	public, private, err := box.GenerateKey(rand.Reader)
	if err != nil {
		return err
	}
	temp, err := os.CreateTemp(filepath.Dir(path), ".identity-*")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	file := identityFile{Version: identityVersion, Public: *public, Private: private[:]}
	if err := errors.Join(json.NewEncoder(temp).Encode(file), temp.Sync(), temp.Close()); err != nil {
		return err
	}
	// Unlike a rename, a link leaves alone an identity that appeared meanwhile.
	if err := os.Link(temp.Name(), path); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
