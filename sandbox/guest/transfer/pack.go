package transfer

import (
	"archive/tar"
	"bufio"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"syscall"
)

const bufferSize = 64 << 10

// Pack writes the file or folder at source as a tar whose top entry is its base
// name. As with cp, "." and "folder/." stand for what the folder holds. A
// symlink is followed if it is the source itself, and otherwise sent as a link.
func Pack(w io.Writer, source string) error {
	resolved, err := filepath.EvalSymlinks(source)
	if err != nil {
		return about(source, err)
	}
	dir, name := filepath.Dir(resolved), filepath.Base(resolved)
	if isFolder(resolved) {
		dir, name = resolved, "."
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	top := filepath.Base(source)
	if top == ".." || top == "/" {
		top = "."
	}
	return pack(w, root, name, top)
}

func isFolder(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.IsDir()
}

func pack(w io.Writer, root *os.Root, name, top string) error {
	info, err := root.Stat(name)
	if err != nil {
		return about(name, err)
	}
	if !info.IsDir() && !info.Mode().IsRegular() {
		return about(name, errNotFileOrFolder)
	}
	buffered := bufio.NewWriterSize(w, bufferSize)
	p := packer{root: root, archive: tar.NewWriter(buffered)}
	if err := p.add(name, top, info); err != nil {
		return err // Without its end marker, the stream is seen to be broken.
	}
	if err := p.archive.Close(); err != nil {
		return err
	}
	return buffered.Flush()
}

type packer struct {
	root    *os.Root
	archive *tar.Writer
}

func (p packer) add(name, entry string, info fs.FileInfo) error {
	header := &tar.Header{Name: entry, Mode: int64(info.Mode().Perm()), ModTime: info.ModTime()}
	var err error
	switch info.Mode().Type() {
	case fs.ModeDir:
		return p.addFolder(name, header)
	case 0:
		err = p.addFile(name, header)
	case fs.ModeSymlink:
		header.Typeflag = tar.TypeSymlink
		if header.Linkname, err = p.root.Readlink(name); err == nil {
			err = p.archive.WriteHeader(header)
		}
	default:
		// Only the name travels, so that the other end can report it as left out.
		header.Typeflag = tar.TypeFifo
		err = p.archive.WriteHeader(header)
	}
	if err != nil {
		return about(entry, err)
	}
	return nil
}

func (p packer) addFolder(name string, header *tar.Header) error {
	folder, err := p.open(name)
	if err != nil {
		return about(header.Name, err)
	}
	children, err := folder.Readdirnames(0)
	folder.Close()
	if err != nil {
		return about(header.Name, err)
	}
	header.Typeflag = tar.TypeDir
	if err := p.archive.WriteHeader(header); err != nil {
		return err
	}
	slices.Sort(children)
	for _, child := range children {
		childName, entry := path.Join(name, child), path.Join(header.Name, child)
		info, err := p.root.Lstat(childName)
		if err != nil {
			return about(entry, err)
		}
		if err := p.add(childName, entry, info); err != nil {
			return err
		}
	}
	return nil
}

func (p packer) addFile(name string, header *tar.Header) error {
	file, err := p.open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	header.Typeflag, header.Size = tar.TypeReg, info.Size()
	if err := p.archive.WriteHeader(header); err != nil {
		return err
	}
	_, err = io.CopyN(p.archive, file, header.Size)
	if errors.Is(err, io.EOF) {
		return errors.New("it shrank while it was read: copy it again")
	}
	return err
}

// open does not block if a FIFO has just taken the name's place.
func (p packer) open(name string) (*os.File, error) {
	return p.root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}
