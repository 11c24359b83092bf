package docker

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/containerd/errdefs"
	api "github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/image"
	"golang.org/x/sync/errgroup"

	"sleevedock/sandbox"
)

// Sweep implements [sandbox.Engine].
func (e *Engine) Sweep(ctx context.Context) error {
	e.mu.Lock()
	live := slices.Collect(maps.Keys(e.live))
	e.mu.Unlock()
	for _, c := range live {
		_ = c.Remove() // one that fails keeps its folder, and is tried again below
	}

	names, err := e.containerNames(ctx)
	if err != nil {
		return err
	}
	var removing errgroup.Group
	removing.SetLimit(8)
	for _, name := range names {
		removing.Go(func() error { return e.removeContainer(ctx, name) })
	}
	if err := removing.Wait(); err != nil {
		return err
	}
	e.mu.Lock()
	e.leftovers = nil
	e.mu.Unlock()
	return errors.Join(e.emptyContainersDir(), e.removeSpareImages(ctx))
}

// containerNames lists those that the daemon has, and those that it may have been asked for.
func (e *Engine) containerNames(ctx context.Context) ([]string, error) {
	list, err := e.client.ContainerList(ctx, api.ListOptions{All: true, Filters: e.mine()})
	if err != nil {
		return nil, err
	}
	var names []string
	for _, found := range list {
		if dir := found.Labels[homeLabel]; found.State == api.StateRunning && dir != "" && dir != e.dir {
			return nil, fmt.Errorf("a dock with this one's identity is running from %s, and the two would share their workspaces: stop it, or give this one a new home instead of a copy", dir)
		}
		for _, name := range found.Names {
			names = append(names, strings.TrimPrefix(name, "/"))
		}
	}
	folders, err := os.ReadDir(e.path(containersDir))
	for _, folder := range folders {
		names = append(names, folder.Name())
	}
	// A container that someone else made from one of the dock's images has its labels too.
	names = slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, e.qualified("")) })
	slices.Sort(names)
	return slices.Compact(names), err
}

func (e *Engine) emptyContainersDir() error {
	entries, err := os.ReadDir(e.path(containersDir))
	for _, entry := range entries {
		err = errors.Join(err, os.RemoveAll(e.path(containersDir, entry.Name())))
	}
	return err
}

// removeSpareImages removes the helpers' image, and any whose name was taken by
// an import that the daemon finished for a dead dock.
func (e *Engine) removeSpareImages(ctx context.Context) error {
	list, err := e.client.ImageList(ctx, image.ListOptions{Filters: e.mine()})
	spare := []string{e.imageRef(helperImage)}
	for _, found := range list {
		if len(found.RepoTags) == 0 || found.RepoTags[0] == "<none>:<none>" {
			spare = append(spare, found.ID)
		}
	}
	for _, ref := range spare {
		if removeErr := e.removeImage(ctx, ref); !errors.Is(removeErr, sandbox.ErrInUse) {
			err = errors.Join(err, removeErr)
		}
	}
	return err
}

// removeLeftovers finishes the removals that failed, as they do while the daemon restarts.
func (e *Engine) removeLeftovers(ctx context.Context) {
	defer e.busy.lock(containersDir)()
	e.mu.Lock()
	names := e.leftovers
	e.leftovers = nil
	e.mu.Unlock()
	names = slices.DeleteFunc(names, func(name string) bool { return e.removeContainer(ctx, name) == nil })
	e.mu.Lock()
	defer e.mu.Unlock()
	e.leftovers = append(e.leftovers, names...)
}

// removeContainer returns once the daemon has no such container and is not
// about to. The folder goes last, so that Sweep finds whatever a failure leaves.
func (e *Engine) removeContainer(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(ctx, daemonTimeout)
	defer cancel()
	// From here on a request to make it fails, for want of a file to mount.
	if err := os.RemoveAll(e.path(containersDir, name, guestFile)); err != nil {
		return err
	}
	err := backoff.Retry(func() error {
		err := e.forceRemove(ctx, name)
		if errdefs.IsNotFound(err) {
			err = e.claimName(ctx, name)
		}
		if errdefs.IsConflict(err) { // the daemon is still making it, or already removing it
			return err
		}
		return backoff.Permanent(err)
	}, backoff.WithContext(backoff.NewConstantBackOff(50*time.Millisecond), ctx))
	if err != nil {
		return fmt.Errorf("removing container %s: %w", name, err)
	}
	return os.RemoveAll(e.path(containersDir, name))
}

func (e *Engine) forceRemove(ctx context.Context, name string) error {
	return e.client.ContainerRemove(ctx, name, api.RemoveOptions{Force: true})
}

// claimName proves that no container of that name is half made: a daemon shows
// nothing of one, but refuses its name to another.
func (e *Engine) claimName(ctx context.Context, name string) error {
	if err := e.ensureHelperImage(ctx); err != nil {
		return err
	}
	s := (&container{engine: e, name: name}).confined(e.imageRef(helperImage), sandbox.DefaultLimits)
	s.host.Mounts = nil
	if _, err := e.client.ContainerCreate(ctx, s.Config, s.host, nil, nil, name); err != nil {
		return err
	}
	return e.forceRemove(ctx, name)
}
