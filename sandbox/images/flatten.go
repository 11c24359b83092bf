package images

import (
	"archive/tar"
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
)

const (
	// pulledBundle is at the top, where no link of the image can lead it astray.
	pulledBundle  = "/.dock-ca.crt"
	maxBundleSize = 4 << 20
	maxImageSize  = 16 << 30
	diskReserve   = 1 << 30 // left for the dock's state and the workspaces
	entryCost     = 4 << 10 // what even an empty file takes of a disk
)

// A flattening turns an image's layers into one tar, once.
//
// A sandbox runs as a user that the image has never heard of, so everything becomes root's and
// readable by all. Devices, set-id bits and file capabilities are left out.
type flattening struct {
	roots   []byte   // the dock's CA roots
	bundles []string // where the image keeps its own; the dock's are added to each
	limit   int64    // bytes that the image may take

	size     int64
	archive  *tar.Writer
	ownRoots []byte
	files    map[string]bool
	links    []*tar.Header // hard links, which must follow their files
}

func (f *flattening) write(w io.Writer, source v1.Image) error {
	layers := mutate.Extract(source)
	defer layers.Close()
	buffered := bufio.NewWriterSize(w, 1<<20)
	f.archive, f.files = tar.NewWriter(buffered), map[string]bool{}
	entries := tar.NewReader(layers)
	for {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil {
			err = f.add(header, entries)
		}
		if err != nil {
			return err
		}
	}
	// Extract ends its tar even after a fault, such as a layer that fails its digest, and reports it only here.
	if _, err := io.Copy(io.Discard, layers); err != nil {
		return err
	}
	for _, link := range f.links {
		if !f.files[link.Linkname] {
			continue // a later layer deleted the file
		}
		if err := f.archive.WriteHeader(link); err != nil {
			return err
		}
	}
	if err := (entry{content: slices.Concat(f.ownRoots, []byte("\n"), f.roots)}).write(f.archive, pulledBundle[1:]); err != nil {
		return err
	}
	return errors.Join(f.archive.Close(), buffered.Flush())
}

func (f *flattening) add(original *tar.Header, content io.Reader) error {
	name := path.Join("/", original.Name)
	if name == "/" || name == pulledBundle {
		return nil
	}
	if f.size += entryCost; original.Size > f.limit-f.size {
		return fmt.Errorf("it unpacks to more than the %d MiB that there is room for (%d GiB at most): use a smaller image, or free disk space, as `dock prune` does",
			f.limit>>20, maxImageSize>>30)
	}
	header := &tar.Header{Typeflag: original.Typeflag, Name: name[1:], ModTime: original.ModTime, Mode: 0o644}
	if original.Mode&0o111 != 0 || original.Typeflag == tar.TypeDir {
		header.Mode = 0o755
	}
	switch original.Typeflag {
	case tar.TypeDir, tar.TypeSymlink:
		header.Linkname = original.Linkname
		return f.archive.WriteHeader(header)
	case tar.TypeLink:
		header.Linkname = path.Join("/", original.Linkname)[1:]
		f.links = append(f.links, header)
	case tar.TypeReg, tar.TypeGNUSparse:
		header.Typeflag, header.Size = tar.TypeReg, original.Size
		return f.addFile(header, content)
	}
	return nil
}

func (f *flattening) addFile(header *tar.Header, content io.Reader) error {
	f.files[header.Name] = true
	f.size += header.Size
	if slices.Contains(f.bundles, "/"+header.Name) && header.Size <= maxBundleSize {
		own, err := io.ReadAll(content)
		if err != nil {
			return err
		}
		own = append(own, '\n')
		f.ownRoots = append(f.ownRoots, own...)
		both := slices.Concat(own, f.roots)
		header.Size, content = int64(len(both)), bytes.NewReader(both)
	}
	if err := f.archive.WriteHeader(header); err != nil {
		return err
	}
	_, err := io.Copy(f.archive, content)
	return err
}
