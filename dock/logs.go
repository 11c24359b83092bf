package dock

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"sleevedock/dock/api"
)

// Each server keeps its own newest lines, so a noisy one cannot push out another's.
const (
	keptLines    = 1000
	longestLine  = 4096
	linesInFault = 8
)

// A logbook holds the masked output of one stack's servers, in memory.
type logbook struct {
	written signal

	mu      sync.Mutex
	count   int64
	servers map[string][]logLine
}

type logLine struct {
	number int64
	api.LogLine
}

func (b *logbook) add(server string, text []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.count++
	lines := append(b.servers[server], logLine{b.count, api.LogLine{Time: time.Now().UTC(), Server: server, Text: string(text)}})
	b.servers[server] = lines[max(0, len(lines)-keptLines):]
	b.written.raise()
}

// position is the number of the newest line.
func (b *logbook) position() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.count
}

// after returns the lines past a position: one server's, or with "" everyone's.
func (b *logbook) after(position int64, server string) []logLine {
	b.mu.Lock()
	defer b.mu.Unlock()
	var found []logLine
	for name, lines := range b.servers {
		if server == "" || name == server {
			first, _ := slices.BinarySearchFunc(lines, position+1, func(line logLine, number int64) int { return cmp.Compare(line.number, number) })
			found = append(found, lines[first:]...)
		}
	}
	slices.SortFunc(found, func(a, b logLine) int { return cmp.Compare(a.number, b.number) })
	return found
}

// tail returns what a server last said, less stack frames, which bury the cause.
func (b *logbook) tail(position int64, server string) string {
	var said []string
	for _, line := range b.after(position, server) {
		if text := strings.TrimSpace(line.Text); len(text) > 1 && !strings.HasPrefix(text, "at ") {
			said = append(said, text)
		}
	}
	if len(said) > 5*linesInFault {
		said = said[len(said)-linesInFault:]
	} else if len(said) > linesInFault {
		// A program that fails at start says why first, and its wrappers then add their own.
		said = slices.Concat(said[:linesInFault/2], []string{"…"}, said[len(said)-linesInFault/2:])
	}
	return strings.Join(said, "\n")
}

func (b *logbook) forget(server string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.servers, server)
}

func (b *logbook) read(ctx context.Context, request api.LogsRequest, send func(api.LogLine) error) error {
	for position := int64(0); ; {
		written := b.written.next()
		for _, line := range b.after(position, request.Server) {
			if err := send(line.LogLine); err != nil {
				return err
			}
			position = line.number
		}
		if !request.Follow {
			return nil
		}
		select {
		case <-written:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// A lineWriter files one stream's lines in a logbook. It comes after the
// masker, so cutting a long line cannot leave part of a key.
type lineWriter struct {
	book    *logbook
	server  string
	partial []byte
}

func (w *lineWriter) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		text, ended := bytes.CutSuffix(piece, []byte("\n"))
		w.partial = append(w.partial, text[:min(len(text), longestLine-len(w.partial))]...)
		if ended {
			w.flush()
		}
	}
	return len(p), nil
}

func (w *lineWriter) flush() {
	if len(w.partial) > 0 {
		w.book.add(w.server, bytes.TrimSuffix(w.partial, []byte("\r")))
		w.partial = w.partial[:0]
	}
}
