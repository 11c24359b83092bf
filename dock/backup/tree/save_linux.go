package tree

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"syscall"
)

// mostReads is how often a file that changes is read. The last copy in the stream counts.
const mostReads = 3

type saver struct {
	archive  *tar.Writer
	warnings io.Writer
	linked   map[uint64]string // the first name of each inode that has several
}

func save(root *os.Root, out, warnings io.Writer) error {
	s := saver{tar.NewWriter(out), warnings, map[uint64]string{}}
	if err := s.addChildren(root, "."); err != nil {
		return err
	}
	return s.archive.Close()
}

func (s saver) addChildren(folder *os.Root, entry string) error {
	dir, err := folder.Open(".")
	if err != nil {
		return err
	}
	names, err := dir.Readdirnames(0)
	dir.Close()
	if err != nil {
		return err
	}
	slices.Sort(names)
	for _, name := range names {
		// The workspace is in use, so a name may have gone since it was listed.
		if err := s.add(folder, name, path.Join(entry, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func (s saver) add(folder *os.Root, name, entry string) error {
	info, err := folder.Lstat(name)
	if err != nil {
		return err
	}
	switch info.Mode().Type() {
	case fs.ModeDir:
		return s.addFolder(folder, name, entry, info)
	case 0:
		return s.addFile(folder, name, entry, info)
	case fs.ModeSymlink:
		target, err := folder.Readlink(name)
		if err != nil {
			return err
		}
		return s.writeHeader(entry, info, target)
	case fs.ModeNamedPipe:
		return s.writeHeader(entry, info, "")
	}
	return nil
}

func (s saver) writeHeader(entry string, info fs.FileInfo, target string) error {
	header, err := newHeader(entry, info, target)
	if err != nil {
		return err
	}
	return s.archive.WriteHeader(header)
}

func newHeader(entry string, info fs.FileInfo, target string) (*tar.Header, error) {
	header, err := tar.FileInfoHeader(ownerless{info}, target)
	if err == nil {
		header.Name, header.Format = entry, tar.FormatPAX // which keeps fractions of a second
	}
	return header, err
}

// ownerless keeps a file's owner out of its header: all in a workspace have the same.
type ownerless struct{ fs.FileInfo }

func (ownerless) Sys() any { return nil }

// unlock lends the owner the permissions that it needs, since the guest has no privilege.
func unlock(folder *os.Root, name string, info fs.FileInfo, needed fs.FileMode) (lock func()) {
	if info.Mode()&needed == needed || folder.Chmod(name, info.Mode()|needed) != nil {
		return func() {}
	}
	return func() { _ = folder.Chmod(name, info.Mode()) } // it may have gone meanwhile
}

func (s saver) addFolder(parent *os.Root, name, entry string, info fs.FileInfo) error {
	defer unlock(parent, name, info, 0o500)()
	folder, err := parent.OpenRoot(name)
	if err != nil {
		return err
	}
	defer folder.Close()
	if err := s.writeHeader(entry, info, ""); err != nil {
		return err
	}
	return s.addChildren(folder, entry)
}

func (s saver) addFile(folder *os.Root, name, entry string, info fs.FileInfo) error {
	stat := info.Sys().(*syscall.Stat_t)
	if first, seen := s.linked[stat.Ino]; seen && stat.Nlink > 1 {
		return s.archive.WriteHeader(&tar.Header{Typeflag: tar.TypeLink, Name: entry, Linkname: first, Format: tar.FormatPAX})
	}
	lock := unlock(folder, name, info, 0o400)
	// Opening does not block if a pipe has just taken the name's place.
	file, err := folder.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	lock()
	if err != nil {
		return err
	}
	defer file.Close()
	if stat.Nlink > 1 {
		s.linked[stat.Ino] = entry
	}
	for range mostReads {
		if steady, err := s.addContent(file, entry); steady || err != nil {
			return err
		}
	}
	_, err = fmt.Fprintf(s.warnings, "%.200q kept changing while it was read, so its copy may be inconsistent\n", entry)
	return err
}

// addContent writes one copy of a file, and reports whether the file stayed the same meanwhile.
func (s saver) addContent(file *os.File, entry string) (steady bool, err error) {
	before, err := file.Stat()
	if err != nil {
		return false, err
	}
	if isSparse(before) {
		err = s.addExtents(file, entry, before)
	} else if err = s.writeHeader(entry, before, ""); err == nil {
		err = s.addBytes(file, extent{Length: before.Size()})
	}
	if err != nil {
		return false, err
	}
	after, err := file.Stat()
	return err == nil && after.Size() == before.Size() && after.ModTime().Equal(before.ModTime()), err
}

// addBytes writes as many bytes as the header has promised, even if the file shrinks.
func (s saver) addBytes(file *os.File, part extent) error {
	_, err := io.CopyN(s.archive, io.MultiReader(io.NewSectionReader(file, part.Offset, part.Length), zeros{}), part.Length)
	return err
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}
