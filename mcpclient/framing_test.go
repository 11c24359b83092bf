package mcpclient

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// chunked returns at most size bytes a Read.
type chunked struct {
	io.Reader
	size int
}

func (c chunked) Read(p []byte) (int, error) { return c.Reader.Read(p[:min(len(p), c.size)]) }

// checkFraming holds the framer to bytes.Lines: a line within the limit comes
// whole, and a longer one costs bounded memory and only itself.
func checkFraming(t rapid.TB, input []byte, limit, chunk int) {
	const buffer = 16
	r := bufio.NewReaderSize(chunked{bytes.NewReader(input), chunk}, buffer)
	for want := range bytes.Lines(input) {
		line, err := readLine(r, limit)
		if len(want) <= limit {
			if !bytes.Equal(line, want) || (err == nil) != bytes.HasSuffix(want, []byte("\n")) {
				t.Fatalf("got %q, error %v; want %q", line, err, want)
			}
			continue
		}
		if !errors.Is(err, ErrTooLarge) || !bytes.HasPrefix(want, line) || len(line) > limit+buffer {
			t.Fatalf("got %q, error %v, for the long line %q", line, err, want)
		}
		if tail, _ := skipLine(r, line); !bytes.Equal(tail, lastEdge(want)) {
			t.Fatalf("got the tail %q of %q", tail, want)
		}
	}
	if line, err := readLine(r, limit); len(line) > 0 || !errors.Is(err, io.EOF) {
		t.Fatalf("after the end: %q, error %v", line, err)
	}
}

func TestLinesSurviveAnyChunking(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var input []string
		for _, size := range rapid.SliceOf(rapid.IntRange(0, 200)).Draw(t, "sizes") {
			input = append(input, strings.Repeat(rapid.StringN(1, 3, -1).Draw(t, "text"), size))
		}
		checkFraming(t, []byte(strings.Join(input, "\n")), rapid.IntRange(1, 600).Draw(t, "limit"), rapid.IntRange(1, 40).Draw(t, "chunk"))
	})
}

func FuzzLineFramer(f *testing.F) {
	f.Add([]byte("banner\r\n{\"jsonrpc\":\"2.0\",\"id\":1,\"result\":{}}\n\n[{\"jsonrpc\":\"2.0\",\"method\":\"a\"}]\nlast"), uint8(20), uint8(3))
	f.Fuzz(func(t *testing.T, input []byte, limit, chunk uint8) {
		checkFraming(t, input, int(limit), int(chunk)+1)
		for line := range bytes.Lines(input) {
			answerID(line, lastEdge(line))
			_ = eachMessage(line, func(m *incoming) {
				if !bytes.Contains(line, m.result) || m.method == "" && m.result == nil && m.err == nil {
					t.Errorf("got %+v from %q", m, line)
				}
			})
		}
	})
}

type seenEvent struct{ name, data, id string }

// readEvents stands the data "too large" for an event over the limit.
func readEvents(stream string, limit, chunk int) (seen []seenEvent, at cursor) {
	events := newEventReader(chunked{strings.NewReader(stream), chunk}, &at)
	defer events.release()
	for {
		e, err := events.next(limit)
		if errors.Is(err, ErrTooLarge) {
			e = event{data: []byte("too large")}
			_, err = events.skip()
		}
		if err != nil {
			return seen, at
		}
		seen = append(seen, seenEvent{e.name, string(e.data), at.lastID})
	}
}

func TestEventStream(t *testing.T) {
	seen, at := readEvents("\uFEFFdata:a\r\n\r\n: comment\n\nid: 1\nretry: 500\ndata:\n\nevent: other\rdata: x\r\r"+
		"data: "+strings.Repeat("x", 50_000)+"\ndata: rest\n\nevent: message\ndata: b\ndata: c\nretry: soon\n\nid: 2\ndata: cut short\n", 100, 7)
	want := []seenEvent{{"", "a", ""}, {"other", "x", "1"}, {"", "too large", "1"}, {"", "b\nc", "1"}}
	if !reflect.DeepEqual(seen, want) || at != (cursor{"1", 500 * time.Millisecond}) {
		t.Errorf("got %q, at %v", seen, at)
	}
}

// Wherever a stream is cut, the events before the cut arrive, and the cursor names the last of them.
func TestEventsSurviveAnyChunkingAndCut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ending := rapid.SampledFrom([]string{"\n", "\r\n", "\r"}).Draw(t, "ending")
		cut := rapid.IntRange(0, 2000).Draw(t, "cut")
		var stream, lastID string
		var want []seenEvent
		for range rapid.IntRange(0, 10).Draw(t, "events") {
			e := seenEvent{
				name: rapid.SampledFrom([]string{"", "endpoint"}).Draw(t, "name"),
				data: rapid.StringMatching(`[^\r\n][^\r]{0,80}`).Draw(t, "data"),
				id:   rapid.StringMatching(`[a-z0-9_]{1,8}`).Draw(t, "id"),
			}
			stream += ": hello" + ending + "id: " + e.id + ending + "event: " + e.name + ending +
				"data: " + strings.ReplaceAll(e.data, "\n", ending+"data: ") + ending + ending
			if len(stream)-len(ending) < cut {
				want, lastID = append(want, e), e.id
			}
		}
		seen, at := readEvents(stream[:min(cut, len(stream))], maxMessage, rapid.IntRange(1, 300).Draw(t, "chunk"))
		if !reflect.DeepEqual(seen, want) || at.lastID != lastID {
			t.Fatalf("got %q, at %q; want %q, at %q", seen, at.lastID, want, lastID)
		}
	})
}

func FuzzEventStream(f *testing.F) {
	f.Add("id: 1\r\nretry: 5\rdata: a\ndata: b\n\nevent: endpoint\ndata: a line that is over the limit of this test\n\ndata: c\n\n", uint8(0))
	f.Fuzz(func(t *testing.T, stream string, chunk uint8) {
		const limit = 32
		seen, at := readEvents(stream, limit, int(chunk)+1)
		want, wantAt := readEvents(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(stream), limit, len(stream)+1)
		if !reflect.DeepEqual(seen, want) || at != wantAt {
			t.Errorf("got %q, at %v; in one piece with plain endings %q, at %v", seen, at, want, wantAt)
		}
		for _, e := range seen {
			if e.data == "" || len(e.data) > limit+len("data: \n") {
				t.Errorf("got the data %q", e.data)
			}
		}
	})
}
