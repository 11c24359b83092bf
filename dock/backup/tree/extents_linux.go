package tree

import (
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	// mostHoles is how much of a file's holes may be written out as zeros, which costs time.
	mostHoles = 64 << 20
	// sizeRecord marks an entry that holds extents, each followed by its bytes, and gives the
	// file's size. Package tar cannot write its own format's sparse files.
	sizeRecord = "DOCK.sparse.size"
)

// An extent is a part of a file that is not a hole.
type extent struct{ Offset, Length int64 }

func isSparse(info fs.FileInfo) bool {
	return info.Size()-info.Sys().(*syscall.Stat_t).Blocks*512 > mostHoles
}

func findExtents(file *os.File, size int64) (extents []extent, err error) {
	for end := int64(0); ; {
		start, err := file.Seek(end, unix.SEEK_DATA)
		if err == nil {
			end, err = file.Seek(start, unix.SEEK_HOLE)
		}
		if errors.Is(err, unix.ENXIO) || err == nil && start >= size {
			return extents, nil
		} else if err != nil {
			return nil, err
		}
		extents = append(extents, extent{start, min(end, size) - start})
	}
}

func (s saver) addExtents(file *os.File, entry string, info fs.FileInfo) error {
	extents, err := findExtents(file, info.Size())
	if err != nil {
		return err
	}
	header, err := newHeader(entry, info, "")
	if err != nil {
		return err
	}
	header.Size, header.PAXRecords = 0, map[string]string{sizeRecord: strconv.FormatInt(info.Size(), 10)}
	for _, part := range extents {
		header.Size += int64(binary.Size(part)) + part.Length
	}
	if err := s.archive.WriteHeader(header); err != nil {
		return err
	}
	for _, part := range extents {
		if err := binary.Write(s.archive, binary.BigEndian, part); err != nil {
			return err
		}
		if err := s.addBytes(file, part); err != nil {
			return err
		}
	}
	return nil
}

func writeExtents(file *os.File, recordedSize string, content io.Reader) error {
	size, err := strconv.ParseInt(recordedSize, 10, 64)
	if err != nil {
		return err
	}
	for {
		var part extent
		if err := binary.Read(content, binary.BigEndian, &part); errors.Is(err, io.EOF) {
			return file.Truncate(size)
		} else if err != nil {
			return err
		}
		if _, err := io.CopyN(io.NewOffsetWriter(file, part.Offset), content, part.Length); err != nil {
			return err
		}
	}
}
