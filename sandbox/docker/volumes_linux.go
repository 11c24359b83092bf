package docker

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/volume"
	"github.com/google/renameio/v2"

	"sleevedock/sandbox"
)

// Volumes implements [sandbox.Engine].
func (e *Engine) Volumes(ctx context.Context) ([]string, error) {
	list, err := e.client.VolumeList(ctx, volume.ListOptions{Filters: e.mine()})
	var names []string
	for _, v := range list.Volumes {
		names = append(names, v.Labels[nameLabel])
	}
	slices.Sort(names)
	return names, err
}

// RemoveVolume implements [sandbox.Engine].
func (e *Engine) RemoveVolume(ctx context.Context, name string) error {
	if err := sandbox.CheckName(name); err != nil {
		return err
	}
	e.removeLeftovers(ctx)
	if err := e.removeVolume(ctx, name); err != nil {
		return fmt.Errorf("removing %s: %w", name, err)
	}
	return nil
}

func (e *Engine) removeVolume(ctx context.Context, name string) error {
	defer e.busy.lock(e.qualified(name))()
	err := e.checkUnused(func(p sandbox.Policy) bool {
		return slices.ContainsFunc(p.Mounts, func(m sandbox.Mount) bool { return m.Volume == name })
	})
	if err != nil {
		return err
	}
	if exists, err := e.hasVolume(ctx, name); !exists {
		return err
	}
	return removal(e.client.VolumeRemove(ctx, e.qualified(name), false))
}

// removal puts the daemon's answer to one in the terms of [sandbox.Engine].
func removal(err error) error {
	switch {
	case errdefs.IsNotFound(err):
		return nil
	case errdefs.IsConflict(err):
		return fmt.Errorf("%w: %w", sandbox.ErrInUse, err)
	}
	return err
}

func (e *Engine) hasVolume(ctx context.Context, name string) (bool, error) {
	found, err := e.client.VolumeInspect(ctx, e.qualified(name))
	switch {
	case errdefs.IsNotFound(err):
		return false, nil
	case err != nil:
		return false, err
	case found.Labels[dockLabel] != e.dock:
		return false, fmt.Errorf("the daemon's volume %s was not made by this dock: remove it, or make it again with the labels %s=%s and %s=%s",
			found.Name, dockLabel, e.dock, nameLabel, name)
	}
	return true, nil
}

// ensureVolume makes a volume in two steps, under a mark that has an
// interrupted attempt repeated. A daemon gives an empty volume the owner of the
// folder that it is first mounted on, which is the only way to set one.
func (e *Engine) ensureVolume(ctx context.Context, name string) error {
	defer e.busy.lock(e.qualified(name))()
	exists, err := e.hasVolume(ctx, name)
	if err != nil {
		return err
	}
	mark := e.path(unownedDir, name)
	if _, err := os.Stat(mark); exists && errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err := renameio.WriteFile(mark, nil, 0o600, renameio.WithTempDir(e.path(containersDir))); err != nil {
		return err
	}
	if _, err := e.client.VolumeCreate(ctx, volume.CreateOptions{Name: e.qualified(name), Driver: "local", Labels: e.labels(name)}); err != nil {
		return err
	}
	err = e.runHelper(ctx, func(s spec) {
		s.host.Binds = []string{e.qualified(name) + ":" + helperDir}
		if e.podman { // it does that as the container starts, and Docker as it is made
			s.Cmd = []string{"size", helperDir}
		}
	})
	if err != nil {
		return err
	}
	return os.Remove(mark)
}
