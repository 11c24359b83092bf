package sealing

import (
	"bytes"
	"encoding/base64"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

func newIdentity(t *testing.T) (*Identity, string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "identity")
	identity, err := OpenIdentity(path)
	if err != nil {
		t.Fatal(err)
	}
	return identity, path
}

func TestConcurrentFirstOpensAgree(t *testing.T) {
	path := filepath.Join(t.TempDir(), "identity")
	var keys [8]PublicKey
	var opens sync.WaitGroup
	for i := range keys {
		opens.Go(func() {
			if identity, err := OpenIdentity(path); err != nil {
				t.Error(err)
			} else {
				keys[i] = identity.Public()
			}
		})
	}
	opens.Wait()
	for _, key := range keys {
		if key != keys[0] {
			t.Errorf("got both %s and %s", key.Fingerprint(), keys[0].Fingerprint())
		}
	}
	if info, err := os.Stat(path); err != nil || info.Mode() != 0o600 {
		t.Errorf("file: %v, %v; want mode 0600", info, err)
	}
	if entries, _ := os.ReadDir(filepath.Dir(path)); len(entries) != 1 {
		t.Errorf("left behind: %v", entries)
	}
}

func TestBadIdentityIsReportedAndKept(t *testing.T) {
	identity, path := newIdentity(t)
	good, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	private := base64.StdEncoding.EncodeToString(identity.private[:])
	identity.private[9] ^= 1
	flipped := base64.StdEncoding.EncodeToString(identity.private[:])

	for name, test := range map[string]struct {
		data []byte
		mode os.FileMode
		want string
	}{
		"empty":       {nil, 0o600, "damaged"},
		"truncated":   {good[:len(good)-9], 0o600, "damaged"},
		"flipped bit": {bytes.Replace(good, []byte(private), []byte(flipped), 1), 0o600, "damaged"},
		"newer":       {[]byte(`{"version":2}`), 0o600, "upgrade"},
		"too open":    {good, 0o640, "chmod 600 " + path},
	} {
		if err := os.WriteFile(path, test.data, 0o600); err != nil {
			t.Fatal(err)
		}
		if err := os.Chmod(path, test.mode); err != nil {
			t.Fatal(err)
		}
		if _, err := OpenIdentity(path); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: error %v, want %q", name, err, test.want)
		}
		if after, _ := os.ReadFile(path); !bytes.Equal(after, test.data) {
			t.Errorf("%s: the file was changed", name)
		}
	}
}
