package oci

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"sleevedock/sandbox"
)

// ImportImage implements [sandbox.Engine].
func (e *Engine) ImportImage(ctx context.Context, id string, rootfs io.Reader) error {
	if err := sandbox.CheckName(id); err != nil {
		return err
	}
	err := e.create(e.path(imagesDir, id), func(root *os.Root) error {
		if err := (tree{root, e.ids}).unpack(ctx, rootfs); err != nil {
			return err
		}
		// Otherwise a power cut could leave an image of empty files.
		dir, err := root.Open(".")
		if err != nil {
			return err
		}
		defer dir.Close()
		return unix.Syncfs(int(dir.Fd()))
	})
	if err != nil {
		return fmt.Errorf("importing image %s: %w", id, err)
	}
	return nil
}

// Images implements [sandbox.Engine].
func (e *Engine) Images(context.Context) ([]string, error) { return e.list(imagesDir) }

// RemoveImage implements [sandbox.Engine].
func (e *Engine) RemoveImage(ctx context.Context, id string) error {
	return e.remove(ctx, imagesDir, id, func(p sandbox.Policy) bool { return p.Image == id })
}

// Volumes implements [sandbox.Engine].
func (e *Engine) Volumes(context.Context) ([]string, error) { return e.list(volumesDir) }

// Space implements [sandbox.Engine].
func (e *Engine) Space(context.Context) (free, total int64, err error) {
	var disk unix.Statfs_t
	if err := unix.Statfs(e.path(volumesDir), &disk); err != nil {
		return 0, 0, fmt.Errorf("measuring the disk of %s: %w", e.dir, err)
	}
	return int64(disk.Bavail) * disk.Frsize, int64(disk.Blocks) * disk.Frsize, nil
}

// RemoveVolume implements [sandbox.Engine].
func (e *Engine) RemoveVolume(ctx context.Context, name string) error {
	return e.remove(ctx, volumesDir, name, func(p sandbox.Policy) bool {
		return slices.ContainsFunc(p.Mounts, func(m sandbox.Mount) bool { return m.Volume == name })
	})
}

// create makes the folder at path appear filled or not at all. One that is
// already there stays as it is.
func (e *Engine) create(path string, fill func(*os.Root) error) error {
	dir, err := os.MkdirTemp(e.path(unfinishedDir), "")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := fill(root); err != nil {
		return err
	}
	// A bare rename would replace an empty image that is already mounted.
	e.mu.Lock()
	defer e.mu.Unlock()
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.Rename(dir, path)
}

// trashPrefix starts the name of a folder that is being removed, as no valid name does.
const trashPrefix = ".removing-"

func (e *Engine) list(dir string) ([]string, error) {
	entries, err := os.ReadDir(e.path(dir))
	var names []string
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), trashPrefix) {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

// remove renames a folder before it empties it, so that no half of one is ever
// listed. Only a folder's owner could move it to another parent.
func (e *Engine) remove(ctx context.Context, dir, name string, uses func(sandbox.Policy) bool) error {
	if err := sandbox.CheckName(name); err != nil {
		return err
	}
	trash := e.path(dir, trashPrefix+rand.Text())
	err := e.moveUnused(e.path(dir, name), trash, uses)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err == nil {
		err = e.ids.removeAll(context.WithoutCancel(ctx), trash)
	}
	if err != nil {
		return fmt.Errorf("removing %s: %w", name, err)
	}
	return nil
}

// emptyTrash finishes the removals that were cut short.
func (e *Engine) emptyTrash(ctx context.Context, dir string) error {
	entries, err := os.ReadDir(e.path(dir))
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), trashPrefix) {
			err = errors.Join(err, e.ids.removeAll(ctx, e.path(dir, entry.Name())))
		}
	}
	return err
}

func (e *Engine) moveUnused(from, to string, uses func(sandbox.Policy) bool) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, policy := range e.live {
		if uses(policy) {
			return fmt.Errorf("%w (%s)", sandbox.ErrInUse, policy.Name)
		}
	}
	return os.Rename(from, to)
}
