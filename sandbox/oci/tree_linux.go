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
	"strings"
	"syscall"

	"sleevedock/sandbox"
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
	return errors.Join(t.ids.giveToRoot(t.Root, name), t.Chmod(name, mode))
}

func (t tree) writeFile(name string, content io.Reader) error {
	file, err := t.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}

// unpack extracts a flat tar, as [sandbox.AdoptEntry] has it.
func (t tree) unpack(ctx context.Context, rootfs io.Reader) error {
	archive := tar.NewReader(rootfs)
	var early []*tar.Header // hard links that come before their files, as in flattened layers
	for ctx.Err() == nil {
		entry, err := archive.Next()
		if errors.Is(err, io.EOF) {
			// Reading on lets a writer finish, or say that it failed.
			if _, err := io.Copy(io.Discard, rootfs); err != nil {
				return err
			}
			return t.addLinks(early)
		} else if err != nil {
			return err
		}
		keep, err := sandbox.AdoptEntry(entry)
		if keep {
			err = t.add(entry, archive)
		}
		if entry.Typeflag == tar.TypeLink && errors.Is(err, fs.ErrNotExist) {
			early = append(early, entry)
		} else if err != nil {
			return fmt.Errorf("%q: %w", entry.Name, err)
		}
	}
	return ctx.Err()
}

func (t tree) addLinks(links []*tar.Header) error {
	for _, link := range links {
		if err := t.add(link, nil); err != nil {
			return fmt.Errorf("%q: %w", link.Name, err)
		}
	}
	return nil
}

func (t tree) add(entry *tar.Header, content io.Reader) error {
	name, err := t.locate(entry.Name)
	if err != nil {
		return err
	}
	if err := t.mkdirAll(path.Dir(name)); err != nil {
		return err
	}
	// A later entry replaces an earlier one, and is never written through it.
	if old, err := t.Lstat(name); err == nil && (!old.IsDir() || entry.Typeflag != tar.TypeDir) {
		if err := t.RemoveAll(name); err != nil {
			return err
		}
	}
	switch entry.Typeflag {
	case tar.TypeLink:
		file, err := t.locate(entry.Linkname)
		if err != nil {
			return err
		}
		return t.Link(file, name)
	case tar.TypeSymlink:
		return t.Symlink(entry.Linkname, name)
	case tar.TypeDir:
		err = t.mkdirAll(name)
	default:
		err = t.writeFile(name, content)
	}
	if err != nil {
		return err
	}
	return errors.Join(
		t.publish(name, fs.FileMode(entry.Mode)),
		t.Chtimes(name, entry.ModTime, entry.ModTime), // Python checks its compiled files against it
	)
}

// locate follows the links in name's folders as a container would, for which
// the tree is the root. An os.Root alone refuses an absolute link.
func (t tree) locate(name string) (string, error) {
	const maxLinks = 40 // as Linux has it
	dir, rest := "/", strings.Split(path.Dir(name), "/")
	for links := 0; len(rest) > 0; {
		next := path.Join(dir, rest[0])
		rest = rest[1:]
		target, err := t.Readlink("." + next)
		if err != nil { // no link, or not there yet
			dir = next
			continue
		}
		if links++; links > maxLinks {
			return "", syscall.ELOOP
		}
		if path.IsAbs(target) {
			dir = "/"
		}
		rest = append(strings.Split(target, "/"), rest...)
	}
	return path.Join(".", dir, path.Base(name)), nil
}
