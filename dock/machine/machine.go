// Package machine sets up what a dock runs containers with and reaches out
// through: the engine, the dialer, the images and the package store.
//
// [Open] does that for a dock that is starting. [Diagnose] says what stands in
// its way.
package machine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"

	"sleevedock/dock/config"
	"sleevedock/sandbox"
	"sleevedock/sandbox/egress"
	"sleevedock/sandbox/images"
	"sleevedock/sandbox/packages"
	"sleevedock/sealing"
)

// Options describes the dock that a machine serves.
type Options struct {
	Home     string
	Guest    string // the dock-guest program
	Identity sealing.PublicKey
	Config   config.Config
	Recorded string // the engine that holds the workspaces; empty before the first start
	// Key opens a stored key for a registry.
	Key func(name string, destination sealing.Destination) (sealing.Secret, error)
	Log *slog.Logger
}

// A Machine is shared by all the stacks of a dock.
type Machine struct {
	Engine   sandbox.Engine
	Dialer   *egress.Dialer
	Images   *images.Library
	Packages *packages.Store
}

// Open chooses the engine, and removes the containers of the last start.
func Open(ctx context.Context, options Options) (_ *Machine, err error) {
	m, settings := new(Machine), options.Config
	if m.Dialer, err = NewDialer(settings); err != nil {
		return nil, err
	}
	if m.Engine, err = chooseEngine(ctx, options); err != nil {
		return nil, err
	}
	if err := removeScratch(ctx, m.Engine); err != nil {
		return nil, err
	}
	named := images.Config{Sleeve: settings.Images.Sleeve, Node: settings.Images.Node, Python: settings.Images.Python}
	if m.Images, err = images.Open(filepath.Join(options.Home, "images"), m.Engine, m.Dialer, named, options.Log); err != nil {
		return nil, err
	}
	m.Packages, err = packages.Open(filepath.Join(options.Home, "packages"), m.Engine, m.Images, m.Dialer, options.Registries(), options.Log)
	if err != nil {
		return nil, err
	}
	return m, nil
}

// NewDialer applies the dock's proxy and CA settings.
func NewDialer(settings config.Config) (*egress.Dialer, error) {
	return egress.NewDialer(egress.Config{Proxy: settings.Proxy, NoProxy: settings.NoProxy, CAFile: settings.CAFile})
}

// Registries gives the package registries that the config names.
func (o Options) Registries() packages.Config {
	npm, pypi := o.Config.NPM, o.Config.PyPI
	registries := packages.Config{NPM: o.registry(npm.Registry, npm.Key), PyPI: o.registry(pypi.Index, pypi.Key)}
	registries.NPM.Mirror, registries.PyPI.Mirror = npm.Mirror, pypi.Mirror
	return registries
}

func (o Options) registry(address config.URL, key config.Key) packages.Registry {
	if address.URL == nil {
		return packages.Registry{}
	}
	registry := packages.Registry{URL: address.String()}
	if key != "" {
		registry.Credential = func() (string, error) {
			secret, err := o.Key(string(key), sealing.OriginOf(address.URL))
			return secret.Reveal(), err
		}
	}
	return registry
}

// RemoveContainers removes any that is left when the dock stops.
func (m *Machine) RemoveContainers() error {
	if err := m.Engine.Sweep(context.Background()); err != nil {
		return fmt.Errorf("removing the last containers: %w", err)
	}
	return nil
}

const (
	workspacePrefix = "workspace-"
	scratchPrefix   = "scratch-"
)

// ScratchVolume names a volume that does not outlive a restart.
func ScratchVolume(id string) string { return scratchPrefix + id }

func removeScratch(ctx context.Context, engine sandbox.Engine) error {
	volumes, err := engine.Volumes(ctx)
	for _, volume := range volumes {
		if strings.HasPrefix(volume, scratchPrefix) {
			err = errors.Join(err, engine.RemoveVolume(ctx, volume))
		}
	}
	return err
}

// WorkspaceVolume names the volume that holds a stack's workspace.
func WorkspaceVolume(stack string) string { return workspacePrefix + stack }
