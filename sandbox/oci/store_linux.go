package oci

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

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
func (e *Engine) RemoveImage(_ context.Context, id string) error {
	return e.remove(imagesDir, id, func(p sandbox.Policy) bool { return p.Image == id })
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
func (e *Engine) RemoveVolume(_ context.Context, name string) error {
	return e.remove(volumesDir, name, func(p sandbox.Policy) bool {
		return slices.ContainsFunc(p.Mounts, func(m sandbox.Mount) bool { return m.Volume == name })
	})
}

func (e *Engine) ensureVolume(name string) error {
	path := e.path(volumesDir, name)
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return e.create(path, func(root *os.Root) error {
		return errors.Join(root.Chmod(".", 0o755), e.ids.own(root, ".", sandbox.UID, sandbox.UID))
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
	// A bare rename would replace an empty volume that is already mounted.
	e.mu.Lock()
	defer e.mu.Unlock()
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.Rename(dir, path)
}

func (e *Engine) list(dir string) ([]string, error) {
	entries, err := os.ReadDir(e.path(dir))
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names, err
}

// remove moves a folder away before it empties it, so that no half of one is ever listed.
func (e *Engine) remove(dir, name string, uses func(sandbox.Policy) bool) error {
	if err := sandbox.CheckName(name); err != nil {
		return err
	}
	trash, err := os.MkdirTemp(e.path(unfinishedDir), "")
	if err != nil {
		return err
	}
	err = e.moveUnused(e.path(dir, name), filepath.Join(trash, name), uses)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	if err := errors.Join(err, os.RemoveAll(trash)); err != nil {
		return fmt.Errorf("removing %s: %w", name, err)
	}
	return nil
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
