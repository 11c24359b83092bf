package mcpclient

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strconv"
	"sync"
	"time"

	"golang.org/x/net/http/httpguts"
)

const (
	eventStream = "text/event-stream"
	// maxEventID bounds an id, which goes back to the server in a header.
	maxEventID = 4 << 10
)

var byteOrderMark = []byte("\uFEFF")

// An event is a server-sent event that has data.
type event struct {
	name string // empty for the usual kind, "message"
	data []byte
}

// A cursor is what a stream has said about opening it again.
type cursor struct {
	lastID string // of the last whole event
	retry  time.Duration
}

// An eventReader reads server-sent events. It must be released.
type eventReader struct {
	source lineEndings
	lines  *bufio.Reader
	at     *cursor
	excess []byte // the end of what was read of an event that is too large
}

var eventReaders = sync.Pool{New: func() any { return &eventReader{lines: bufio.NewReaderSize(nil, 16<<10)} }}

// newEventReader keeps at up to date as it reads.
func newEventReader(stream io.Reader, at *cursor) *eventReader {
	r := eventReaders.Get().(*eventReader)
	r.source, r.at = lineEndings{from: stream}, at
	r.lines.Reset(&r.source)
	return r
}

func (r *eventReader) release() {
	*r = eventReader{lines: r.lines}
	eventReaders.Put(r)
}

// next returns the next event. One that is cut short is never returned, and
// leaves the cursor's id alone. Of one with over limit bytes it returns the
// start, with ErrTooLarge; skip must be called before reading on.
func (r *eventReader) next(limit int) (event, error) {
	var e event
	id := r.at.lastID
	for {
		line, err := readLine(r.lines, limit-len(e.data)+len("data: \n"))
		if errors.Is(err, ErrTooLarge) {
			r.excess = lastEdge(line)
		} else if err != nil {
			return event{}, err
		}
		line = bytes.TrimPrefix(bytes.TrimSuffix(line, []byte("\n")), byteOrderMark)
		field, value, _ := bytes.Cut(line, []byte(":"))
		value = bytes.TrimPrefix(value, []byte(" "))
		switch {
		case string(field) == "data" && len(e.data) == 0:
			e.data = value
		case err != nil:
		case string(field) == "data":
			e.data = append(append(e.data, '\n'), value...)
		case string(field) == "event" && string(value) != "message":
			e.name = string(value)
		case string(field) == "id" && len(value) <= maxEventID && httpguts.ValidHeaderFieldValue(string(value)):
			id = string(value)
		case string(field) == "retry":
			if ms, err := strconv.ParseUint(string(value), 10, 32); err == nil {
				r.at.retry = min(time.Duration(ms)*time.Millisecond, maxHoldOff)
			}
		case len(line) == 0:
			if r.at.lastID = id; len(e.data) > 0 {
				return e, nil
			}
			e = event{}
		}
		if err != nil {
			return e, err
		}
	}
}

// skip discards the rest of an event that is too large, and returns the last bytes of its data.
func (r *eventReader) skip() (tail []byte, err error) {
	tail, err = skipLine(r.lines, r.excess)
	for r.excess = nil; err == nil; {
		var line, end []byte
		if line, err = readLine(r.lines, edgeSize); string(line) == "\n" {
			break
		}
		if end = line; errors.Is(err, ErrTooLarge) {
			end, err = skipLine(r.lines, line)
		}
		if bytes.HasPrefix(line, []byte("data:")) {
			tail = end
		}
	}
	return tail, err
}

// lineEndings turns CR and CRLF, which an event stream may use, into LF.
type lineEndings struct {
	from    io.Reader
	afterCR bool
}

func (l *lineEndings) Read(p []byte) (int, error) {
	n, err := l.from.Read(p)
	kept := 0
	for rest := p[:n]; len(rest) > 0; {
		if l.afterCR {
			rest = bytes.TrimPrefix(rest, []byte("\n"))
		}
		var text []byte
		text, rest, l.afterCR = bytes.Cut(rest, []byte("\r"))
		if len(text) == n {
			return n, err
		}
		if kept += copy(p[kept:], text); l.afterCR {
			p[kept] = '\n'
			kept++
		}
	}
	return kept, err
}
