package builtin

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"unicode/utf8"
)

type workspace struct {
	dir      string
	changing sync.Mutex // so that two edits of one file both land
}

func (w *workspace) resolve(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(w.dir, name)
}

func checkRegular(name string, info fs.FileInfo) error {
	switch {
	case info.IsDir():
		return fmt.Errorf("%s is a folder: name a file in it, which list_files shows", name)
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is a pipe, socket or device, not a file", name)
	}
	return nil
}

func openRegular(name string) (*os.File, error) {
	info, err := os.Stat(name)
	if err != nil {
		return nil, err
	}
	if err := checkRegular(name, info); err != nil {
		return nil, err
	}
	return os.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

type readArguments struct {
	Path          string
	Offset, Limit int
}

func (w *workspace) readFile(ctx context.Context, a readArguments) (content, error) {
	if a.Offset < 0 || a.Limit < 0 {
		return content{}, errors.New("offset and limit count lines, and cannot be negative")
	}
	file, err := openRegular(w.resolve(a.Path))
	if err != nil {
		return content{}, err
	}
	defer file.Close()
	r := bufio.NewReaderSize(file, 64<<10)
	start, _ := r.Peek(512) // A short file is fine, and a fault shows again below.
	if isImage(start) {
		data, err := io.ReadAll(io.LimitReader(r, maxImage+1))
		if err != nil {
			return content{}, err
		}
		return image(data)
	}
	notText := fmt.Errorf("%s is binary, or text that is not UTF-8: inspect or convert it with shell", a.Path)
	if bytes.IndexByte(start, 0) >= 0 {
		return content{}, notText
	}
	lines, err := readLines(ctx, r, cmp.Or(a.Offset, 1), a.Limit)
	if err != nil {
		return content{}, fmt.Errorf("%s: %w", a.Path, err)
	}
	if !utf8.Valid(lines) {
		return content{}, notText
	}
	return text(string(lines)), nil
}

// readLines returns limit lines, or all if that is 0, from line first on. If
// they are not the whole input, a note follows them.
func readLines(ctx context.Context, r *bufio.Reader, first, limit int) ([]byte, error) {
	var lines []byte
	line, last := 1, 0 // the line that comes next, and the last one seen
	for limit == 0 || line-first < limit {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		piece, err := r.ReadSlice('\n')
		if len(piece) > 0 {
			last = line
		}
		if line >= first {
			lines = append(lines, piece...)
		}
		if len(lines) > maxText {
			return nil, fmt.Errorf("lines %d to %d are over 1 MiB: read fewer with offset and limit, or use head -c or grep in shell", first, line)
		}
		if errors.Is(err, io.EOF) {
			break
		} else if err == nil {
			line++
		} else if !errors.Is(err, bufio.ErrBufferFull) {
			return nil, err
		}
	}
	switch next, _ := r.Peek(1); {
	case len(next) > 0:
		return fmt.Appendf(lines, "\n[lines %d to %d; more follow from offset %d]", first, last, last+1), nil
	case first == 1:
		return lines, nil
	case first > last:
		return nil, fmt.Errorf("offset %d is past the last line, which is %d", first, last)
	}
	return fmt.Appendf(lines, "\n[lines %d to %d, the end of the file]", first, last), nil
}
