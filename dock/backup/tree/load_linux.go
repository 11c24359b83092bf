package tree

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

func load(root *os.Root, in io.Reader) error {
	var folders []*tar.Header
	for archive := tar.NewReader(in); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		if err := create(root, header, archive); err != nil {
			return fmt.Errorf("%.200q: %w", header.Name, err)
		}
		if header.Typeflag == tar.TypeDir {
			folders = append(folders, header)
		}
	}
	// Last and deepest first: a folder's mode may shut its owner out, and filling it moves its time.
	for _, header := range slices.Backward(folders) {
		if err := stamp(root, header); err != nil {
			return err
		}
	}
	dir, err := root.Open(".")
	if err != nil {
		return err
	}
	defer dir.Close()
	return unix.Syncfs(int(dir.Fd()))
}

func create(root *os.Root, header *tar.Header, content io.Reader) error {
	if header.Typeflag == tar.TypeDir {
		return root.Mkdir(header.Name, 0o700)
	}
	// A file that changed while it was saved comes more than once.
	if err := root.Remove(header.Name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	var err error
	switch header.Typeflag {
	case tar.TypeSymlink:
		return root.Symlink(header.Linkname, header.Name)
	case tar.TypeLink:
		return root.Link(header.Linkname, header.Name)
	case tar.TypeReg:
		err = writeFile(root, header, content)
	case tar.TypeFifo:
		// Remove has just shown that the name stays inside the root, and nothing else writes here.
		err = unix.Mkfifo(filepath.Join(root.Name(), header.Name), 0o600)
	default:
		err = errors.New("a workspace holds no file of this kind")
	}
	if err != nil {
		return err
	}
	return stamp(root, header)
}

func stamp(root *os.Root, header *tar.Header) error {
	return errors.Join(root.Chtimes(header.Name, time.Time{}, header.ModTime), root.Chmod(header.Name, header.FileInfo().Mode()&modeBits))
}

func writeFile(root *os.Root, header *tar.Header, content io.Reader) error {
	file, err := root.OpenFile(header.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if size, ok := header.PAXRecords[sizeRecord]; ok {
		return errors.Join(writeExtents(file, size, content), file.Close())
	}
	_, err = io.CopyN(sparse{file}, content, header.Size)
	return errors.Join(err, file.Truncate(header.Size), file.Close())
}

// sparse leaves holes for zeros, so that a file takes no more disk than its original.
type sparse struct{ file *os.File }

func (s sparse) Write(p []byte) (int, error) {
	if bytes.Count(p, []byte{0}) < len(p) {
		return s.file.Write(p)
	}
	_, err := s.file.Seek(int64(len(p)), io.SeekCurrent)
	return len(p), err
}
