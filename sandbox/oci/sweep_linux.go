package oci

import (
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// Sweep implements [sandbox.Engine].
func (e *Engine) Sweep(ctx context.Context) error {
	e.mu.Lock()
	live := slices.Collect(maps.Keys(e.live))
	e.mu.Unlock()
	for _, c := range live {
		_ = c.Remove() // one that fails keeps its bundle, and is tried again below
	}

	ids, err := e.list(containersDir)
	if err != nil {
		return err
	}
	var deleting errgroup.Group
	deleting.SetLimit(8)
	for _, id := range ids {
		deleting.Go(func() error {
			c := &container{engine: e, id: id}
			if err := c.awaitRunc(ctx); err != nil {
				return err
			}
			return c.delete()
		})
	}
	failures := []error{deleting.Wait(), removeCgroups(ids), e.emptyTrash(ctx, imagesDir), e.emptyTrash(ctx, volumesDir)}

	unfinished, err := e.list(unfinishedDir)
	for _, name := range unfinished {
		failures = append(failures, os.RemoveAll(e.path(unfinishedDir, name)))
	}
	return errors.Join(append(failures, err)...)
}

// awaitRunc lets a runc that has outlived its dock finish, since it would go on
// making what is being deleted. One that is stuck is left to a forced delete.
func (c *container) awaitRunc(ctx context.Context) error {
	for deadline := time.Now().Add(5 * time.Second); ctx.Err() == nil && time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		lock, err := c.lock()
		if err == nil {
			return lock.Close()
		} else if !errors.Is(err, unix.EWOULDBLOCK) {
			return nil // the bundle was never finished, so runc was never started
		}
	}
	return ctx.Err()
}
