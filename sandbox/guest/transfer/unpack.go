package transfer

import (
	"archive/tar"
	"bufio"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

var (
	errBroken          = errors.New("the copy was cut short")
	errNotFileOrFolder = errors.New("neither a file nor a folder")
)

// Unpack reads the stream of the workspace path source, as "cp -r" would: into
// target if that is a folder or ends in a slash, and otherwise under that name.
// A stream that holds anything but source is refused.
//
// Each file appears whole or not at all. Special files, and links that lead out
// of what is copied, are left out; the rest is copied, and the error names them.
func Unpack(r io.Reader, target, source string) error {
	relative, err := inWorkspace(source)
	if err != nil {
		return err
	}
	to := destination{name: ".", isFolder: namesFolder(target)}
	dir, err := filepath.EvalSymlinks(target)
	if errors.Is(err, fs.ErrNotExist) {
		dir = filepath.Clean(target)
	} else if err != nil {
		return about(target, err)
	}
	if !isFolder(dir) {
		dir, to.name = filepath.Dir(dir), filepath.Base(dir)
	}
	if to.root, err = os.OpenRoot(dir); err != nil {
		return about(dir, err)
	}
	defer to.root.Close()
	return unpack(r, to, topName(relative))
}

type destination struct {
	root     *os.Root
	name     string
	isFolder bool // even if it does not exist yet
}

// place returns where the top entry goes, and makes the folders above it.
func (d destination) place(top string) (string, error) {
	info, err := d.root.Stat(d.name)
	exists := err == nil
	if !exists && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	if exists && d.isFolder && !info.IsDir() {
		return "", errors.New("a final slash means a folder, but this is a file")
	}
	name := d.name
	if d.isFolder || exists && info.IsDir() {
		name = path.Join(name, top)
	}
	return name, d.root.MkdirAll(path.Dir(name), 0o755)
}

// unpack takes any one top entry if want is empty.
func unpack(r io.Reader, to destination, want string) error {
	archive := tar.NewReader(bufio.NewReaderSize(unending{r}, bufferSize))
	header, err := archive.Next()
	if err != nil {
		return fmt.Errorf("nothing was copied: %w", err)
	}
	top := path.Clean(header.Name)
	if strings.Contains(top, "/") || top == ".." || want != "" && top != want {
		return unasked(header)
	}
	name, err := to.place(top)
	if err != nil {
		return about(to.name, err)
	}
	switch header.Typeflag {
	case tar.TypeReg:
		return unpackFile(archive, header, to.root, name)
	case tar.TypeDir:
		return unpackFolder(archive, header, to.root, name)
	}
	return about(top, errNotFileOrFolder)
}

// unending makes the end of the input an error. A whole tar ends with a marker,
// but archive/tar also takes input that stops between two entries.
type unending struct{ io.Reader }

func (u unending) Read(p []byte) (int, error) {
	n, err := u.Reader.Read(p)
	if errors.Is(err, io.EOF) {
		err = errBroken
	}
	return n, err
}

func unasked(header *tar.Header) error {
	return fmt.Errorf("the copy was stopped at %.200q, which is not part of what was asked for", header.Name)
}

func unpackFile(archive *tar.Reader, header *tar.Header, root *os.Root, name string) error {
	if err := writeFile(root, name, header, archive); err != nil {
		return about(name, err)
	}
	extra, err := archive.Next()
	if errors.Is(err, io.EOF) {
		return nil
	} else if err != nil {
		return err
	}
	return unasked(extra)
}

func unpackFolder(archive *tar.Reader, top *tar.Header, parent *os.Root, name string) error {
	if err := makeFolder(parent, name, top); err != nil {
		return about(name, err)
	}
	root, err := parent.OpenRoot(name)
	if err != nil {
		return about(name, err)
	}
	defer root.Close()
	t := tree{root: root, top: path.Clean(top.Name), folders: map[string]bool{".": true}}
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return t.leftOutError()
		} else if err != nil {
			return err
		}
		if err := t.add(header, archive); err != nil {
			return err
		}
	}
}

// A tree is a folder being unpacked.
type tree struct {
	root *os.Root
	top  string
	// folders are those the stream has made or found to be real. Entries go
	// only there, never through a link, so a name's depth is its true depth.
	folders      map[string]bool
	leftOut      int
	leftOutNames []string // the first few
}

func (t *tree) add(header *tar.Header, content io.Reader) error {
	name, err := filepath.Rel(t.top, header.Name)
	if err != nil || name == "." || !filepath.IsLocal(name) || !t.folders[path.Dir(name)] {
		return unasked(header)
	}
	switch {
	case header.Typeflag == tar.TypeDir:
		err = makeFolder(t.root, name, header)
		t.folders[name] = err == nil
	case header.Typeflag == tar.TypeReg:
		err = writeFile(t.root, name, header, content)
	case header.Typeflag == tar.TypeSymlink && staysInside(name, header.Linkname):
		err = replace(t.root, name, func(temporary string, _ fs.FileInfo) error {
			return t.root.Symlink(header.Linkname, temporary)
		})
	default:
		if t.leftOut++; t.leftOut <= 10 {
			t.leftOutNames = append(t.leftOutNames, fmt.Sprintf("%.200q", header.Name))
		}
	}
	if err != nil {
		return about(header.Name, err)
	}
	return nil
}

func (t *tree) leftOutError() error {
	if t.leftOut == 0 {
		return nil
	}
	names := strings.Join(t.leftOutNames, ", ")
	if more := t.leftOut - len(t.leftOutNames); more > 0 {
		names += fmt.Sprintf(" and %d more", more)
	}
	return fmt.Errorf("copied everything but %s: special files, and links that lead out of the copied folder, are left out", names)
}

// staysInside reports whether a link at name cannot lead out of the tree. It
// may climb only at its start: after another link, ".." could be anywhere.
func staysInside(name, target string) bool {
	parts := strings.Split(target, "/")
	for len(parts) > 0 && (parts[0] == ".." || parts[0] == ".") {
		parts = parts[1:]
	}
	return !path.IsAbs(target) && !slices.Contains(parts, "..") && filepath.IsLocal(path.Join(path.Dir(name), target))
}

// permissions drops setuid, setgid, sticky, and writing by others.
func permissions(header *tar.Header) fs.FileMode {
	return fs.FileMode(header.Mode & 0o755)
}

func makeFolder(root *os.Root, name string, header *tar.Header) error {
	err := root.Mkdir(name, permissions(header)|0o700)
	if !errors.Is(err, fs.ErrExist) {
		return err
	}
	info, err := root.Lstat(name)
	if err == nil && !info.IsDir() {
		return errors.New("a file or link is in this folder's place: move it away, or copy elsewhere")
	}
	return err
}

func writeFile(root *os.Root, name string, header *tar.Header, content io.Reader) error {
	return replace(root, name, func(temporary string, old fs.FileInfo) error {
		mode := permissions(header) | 0o600
		replacesFile := old != nil && old.Mode().IsRegular()
		if replacesFile {
			// A private file stays private, and those who can read it can run it.
			readers := old.Mode() & 0o444
			mode = old.Mode()&0o666 | mode&(readers>>2)
		}
		file, err := root.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
		if err != nil {
			return err
		}
		_, err = io.Copy(file, content)
		if err == nil && replacesFile {
			err = errors.Join(file.Chmod(mode), file.Sync())
		}
		return errors.Join(err, file.Close())
	})
}

// replace has create make a file or link beside name, then renames it over
// name. old describes what is there now, if anything.
func replace(root *os.Root, name string, create func(temporary string, old fs.FileInfo) error) error {
	old, err := root.Lstat(name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err == nil && old.Mode().Type()&^fs.ModeSymlink != 0 {
		return errors.New("a folder or special file is in this file's place: move it away, or copy elsewhere")
	}
	temporary := path.Join(path.Dir(name), ".dock-cp-"+rand.Text())
	if err = create(temporary, old); err == nil {
		err = root.Rename(temporary, name)
	}
	if err != nil {
		_ = root.Remove(temporary) // It may never have been made.
	}
	return err
}
