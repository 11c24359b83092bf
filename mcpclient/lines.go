package mcpclient

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"
	"sync"
)

// edgeSize is how much is kept of each end of a line that is too long.
const edgeSize = 256

// readLine returns the next line with its ending, in memory of its own. A last
// line with no ending comes with the reader's error. At the first byte past
// limit it returns what it has, with ErrTooLarge.
func readLine(r *bufio.Reader, limit int) ([]byte, error) {
	var parts [][]byte
	for size := 0; ; {
		part, err := r.ReadSlice('\n')
		if size += len(part); size > limit {
			err = ErrTooLarge
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			if parts == nil {
				return bytes.Clone(part), err
			}
			return bytes.Join(append(parts, part), nil), err
		}
		parts = append(parts, bytes.Clone(part))
	}
}

// skipLine discards the rest of the line that begins with start, and returns its last bytes.
func skipLine(r *bufio.Reader, start []byte) (tail []byte, err error) {
	tail = bytes.Clone(lastEdge(start))
	for !bytes.HasSuffix(tail, []byte("\n")) {
		part, err := r.ReadSlice('\n')
		tail = lastEdge(append(tail, lastEdge(part)...))
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return tail, err
		}
	}
	return tail, nil
}

func lastEdge(b []byte) []byte { return b[max(0, len(b)-edgeSize):] }

// A lineWriter passes whole lines to Config.Output, one at a time.
type lineWriter struct {
	mu sync.Mutex
	to io.Writer
}

func (w *lineWriter) line(text []byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	_, _ = w.to.Write(append(slices.Clip(text), '\n')) // a broken log must not end a session
}

// note writes a remark of the dock's own among the server's output.
func (w *lineWriter) note(text string) { w.line([]byte("dock: " + text)) }
