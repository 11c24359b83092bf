package dock

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"path/filepath"

	"sleevedock/dock/state"
	"sleevedock/sandbox"
	"sleevedock/sandbox/egress"
	"sleevedock/sandbox/images"
	"sleevedock/sandbox/packages"
	"sleevedock/sealing"
)

// A machine is what the dock runs containers with, and reaches out through.
type machine struct {
	engine   sandbox.Engine
	dialer   *egress.Dialer
	images   *images.Library
	packages *packages.Store
}

func openMachine(ctx context.Context, options Options, db *state.DB, identity sealing.PublicKey) (*machine, error) {
	engine, err := openEngine(options, dockID(options.Home, identity))
	if err != nil {
		return nil, err
	}
	if err := db.SetEngine(ctx, engine.Name()); err != nil {
		return nil, fmt.Errorf("recording the engine: %w", err)
	}
	if err := engine.Sweep(ctx); err != nil {
		return nil, fmt.Errorf("removing the containers of the last start: %w", err)
	}
	m := &machine{engine: engine}
	if m.dialer, err = egress.NewDialer(egress.Config{}); err != nil {
		return nil, err
	}
	if m.images, err = images.Open(filepath.Join(options.Home, "images"), engine, m.dialer, options.Log); err != nil {
		return nil, err
	}
	if m.packages, err = packages.Open(filepath.Join(options.Home, "packages"), engine, m.images, m.dialer, options.Log); err != nil {
		return nil, err
	}
	return m, nil
}

// dockID labels a dock's containers. The home is part of it so that a copy of
// a home, with the same identity, leaves the original's containers alone.
func dockID(home string, identity sealing.PublicKey) string {
	sum := sha256.Sum256([]byte(identity.Fingerprint() + home))
	return hex.EncodeToString(sum[:6])
}

func (m *machine) close() error {
	return m.engine.Sweep(context.Background())
}
