// Package burst buffers a stream that is sometimes a flood and sometimes a
// trickle: a flood shares its writes, and a trickle still arrives at once.
package burst

import (
	"bufio"
	"io"
	"sync"
	"time"
)

// delay is too brief for a person to notice.
const delay = 5 * time.Millisecond

// A Writer passes on what is written to it within a few milliseconds.
type Writer struct {
	flushed func()

	mu      sync.Mutex
	buffer  *bufio.Writer
	pending *time.Timer
}

// NewWriter buffers writes to w. It calls flushed, unless that is nil, after a timed flush.
func NewWriter(w io.Writer, flushed func()) *Writer {
	return &Writer{buffer: bufio.NewWriterSize(w, 32<<10), flushed: flushed}
}

func (w *Writer) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.pending == nil {
		w.pending = time.AfterFunc(delay, w.flush)
	}
	return w.buffer.Write(p)
}

func (w *Writer) flush() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.pending != nil && w.buffer.Flush() == nil && w.flushed != nil {
		w.flushed()
	}
	w.pending = nil
}

// Close writes what is left. Nothing touches the underlying writer after it.
func (w *Writer) Close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.pending != nil {
		w.pending.Stop()
		w.pending = nil
	}
	return w.buffer.Flush()
}
