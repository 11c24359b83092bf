package client

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"
)

// KnownDocks are the fingerprints that this user has accepted for one console's docks.
// They keep a console that was taken over from having a key sealed to its own.
type KnownDocks struct {
	path   string
	byName map[string]string
}

// KnownDocks reads what the user's config folder holds on this console.
func (c *Client) KnownDocks() (*KnownDocks, error) {
	config, err := os.UserConfigDir()
	if err != nil {
		return nil, fmt.Errorf("finding where to remember the docks' fingerprints: %w", err)
	}
	known := &KnownDocks{path: filepath.Join(config, "dock", "known-docks", url.QueryEscape(c.origin)+".json")}
	data, err := os.ReadFile(known.path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		known.byName = map[string]string{}
	case err != nil:
		return nil, fmt.Errorf("reading the docks' fingerprints: %w", err)
	case json.Unmarshal(data, &known.byName) != nil || len(known.byName) == 0:
		return nil, fmt.Errorf("%s is damaged; delete it, then give each dock's fingerprint with --fingerprint", known.path)
	}
	return known, nil
}

// Admit accepts a dock whose name and fingerprint are known, or whose fingerprint is given.
// With none known and none given it accepts all, as a first use. It returns those that
// were not known, which Save records.
func (k *KnownDocks) Admit(docks []Recipient, given []string) (fresh []Recipient, err error) {
	firstUse := len(k.byName) == 0 && len(given) == 0
	var refusals []error
	for _, dock := range docks {
		fingerprint := dock.PublicKey.Fingerprint()
		switch before, known := k.byName[dock.Name]; {
		case before == fingerprint:
		case firstUse || slices.ContainsFunc(given, dock.hasFingerprint):
			fresh = append(fresh, dock)
		case known:
			refusals = append(refusals, fmt.Errorf("the fingerprint of dock %q has changed from %s to %s", dock.Name, before, fingerprint))
		default:
			refusals = append(refusals, fmt.Errorf("dock %q is new, with the fingerprint %s", dock.Name, fingerprint))
		}
	}
	for i, fingerprint := range given {
		if !slices.ContainsFunc(docks, func(dock Recipient) bool { return dock.hasFingerprint(fingerprint) }) {
			refusals = append(refusals, fmt.Errorf("--fingerprint number %d matches none of the chosen docks", i+1))
		}
	}
	if len(refusals) > 0 {
		return nil, errors.Join(refusals...)
	}
	return fresh, nil
}

func (r Recipient) hasFingerprint(typed string) bool {
	return "SHA256:"+strings.TrimPrefix(strings.TrimSpace(typed), "SHA256:") == r.PublicKey.Fingerprint()
}

// Save records docks that were admitted.
func (k *KnownDocks) Save(fresh []Recipient) error {
	if len(fresh) == 0 {
		return nil
	}
	for _, dock := range fresh {
		k.byName[dock.Name] = dock.PublicKey.Fingerprint()
	}
	data, _ := json.MarshalIndent(k.byName, "", "  ") // strings always encode
	err := os.MkdirAll(filepath.Dir(k.path), 0o700)
	if err == nil {
		err = renameio.WriteFile(k.path, append(data, '\n'), 0o600)
	}
	if err != nil {
		return fmt.Errorf("remembering the docks' fingerprints: %w", err)
	}
	return nil
}
