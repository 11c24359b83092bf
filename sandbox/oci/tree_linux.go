package oci

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
)

// A tree is a folder being filled for containers to read. No name or link
// leads outside it, and no mode in it depends on the umask.
type tree struct {
	*os.Root
	ids idMap
}

// mkdirAll makes the missing folders of name, owned by the container's root.
func (t tree) mkdirAll(name string) error {
	if _, err := t.Stat(name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := t.mkdirAll(path.Dir(name)); err != nil {
		return err
	}
	if err := t.Mkdir(name, 0o755); err != nil {
		return err
	}
	return t.publish(name, 0o755)
}

// publish gives name to the container's root, with exactly that mode.
func (t tree) publish(name string, mode fs.FileMode) error {
	return errors.Join(t.ids.own(t.Root, name, 0, 0), t.Chmod(name, mode))
}

func (t tree) writeFile(name string, content io.Reader) error {
	file, err := t.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}

// unpack extracts a flat tar, less its devices and set-id bits.
func (t tree) unpack(ctx context.Context, rootfs io.Reader) error {
	archive := tar.NewReader(rootfs)
	for ctx.Err() == nil {
		entry, err := archive.Next()
		if errors.Is(err, io.EOF) {
			// Reading on lets a writer finish, or say that it failed.
			_, err = io.Copy(io.Discard, rootfs)
			return err
		} else if err != nil {
			return err
		}
		if err := t.add(entry, archive); err != nil {
			return fmt.Errorf("%q: %w", entry.Name, err)
		}
	}
	return ctx.Err()
}

func (t tree) add(entry *tar.Header, content io.Reader) error {
	name := path.Join(".", entry.Name)
	if !filepath.IsLocal(name) {
		return errors.New("the name leads outside the image")
	}
	if err := t.mkdirAll(path.Dir(name)); err != nil {
		return err
	}
	// A later entry replaces an earlier one, and is never written through it.
	if old, err := t.Lstat(name); err == nil && !old.IsDir() {
		if err := t.Remove(name); err != nil {
			return err
		}
	}
	var err error
	switch entry.Typeflag {
	case tar.TypeLink:
		return t.Link(path.Join(".", entry.Linkname), name)
	case tar.TypeSymlink:
		return t.Symlink(entry.Linkname, name)
	case tar.TypeDir:
		err = t.mkdirAll(name)
	case tar.TypeReg, tar.TypeGNUSparse:
		err = t.writeFile(name, content)
	default:
		return nil
	}
	if err != nil {
		return err
	}
	return errors.Join(
		t.ids.own(t.Root, name, entry.Uid, entry.Gid),
		t.Chmod(name, fs.FileMode(entry.Mode).Perm()),
		t.Chtimes(name, entry.ModTime, entry.ModTime), // Python checks its compiled files against it
	)
}
