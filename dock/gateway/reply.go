package gateway

import (
	"errors"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// A reply is plain JSON, unless something must be said before the answer: then
// it is an event stream. It is safe for concurrent use.
type reply struct {
	w         http.ResponseWriter
	canStream bool
	heartbeat time.Duration
	batch     *reply // where set, it carries everything

	mu     sync.Mutex
	pulse  *time.Timer // nil until the stream opens
	onBeat []func()    // run on each heartbeat, with no lock held
	closed bool
}

var (
	errNoStream = errors.New("the client is not reading a stream")

	jsonHeader = []string{jsonType}
	comment    = []byte(":\n\n")
	buffers    = sync.Pool{New: func() any { return new([]byte) }}
)

const (
	// maxSmallBytes is what a socket's buffer takes without waiting for the client, and what is worth pooling.
	maxSmallBytes = 32 << 10
	farewell      = time.Second
)

// answer ends the reply with a response, whose member is "result" or "error".
func (r *reply) answer(status int, id []byte, member string, value []byte) error {
	buffer := buffers.Get().(*[]byte)
	body := append((*buffer)[:0], `{"jsonrpc":"2.0",`...)
	if id != nil {
		body = append(append(append(body, `"id":`...), id...), ',')
	}
	body = append(append(append(body, '"'), member...), `":`...)
	body = append(append(body, value...), '}')
	err := r.finish(status, body)
	if cap(body) <= 2*maxSmallBytes {
		*buffer = body
		buffers.Put(buffer)
	}
	return err
}

func (r *reply) finish(status int, body []byte) error {
	if r.batch != nil {
		return r.batch.send(body)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
	if r.pulse != nil {
		return r.write(event(body))
	}
	header := r.w.Header()
	header["Content-Type"] = jsonHeader
	header["Content-Length"] = []string{strconv.Itoa(len(body))}
	r.w.WriteHeader(status)
	return r.write(body)
}

// outgoing is a request to the client or, with no id, a notification.
type outgoing[P any] struct {
	JSONRPC string `json:"jsonrpc"`
	ID      string `json:"id,omitzero"`
	Method  string `json:"method"`
	Params  P      `json:"params"`
}

func notification[P any](method string, params P) jsontext.Value {
	return encode(outgoing[P]{JSONRPC: "2.0", Method: method, Params: params})
}

func event(message []byte) []byte {
	return append(append([]byte("event: message\ndata: "), message...), "\n\n"...)
}

// send puts a message of one line on the stream.
func (r *reply) send(message []byte) error { return r.stream(event(message)) }

// stream opens the stream if it must, and writes to it.
func (r *reply) stream(data []byte) error {
	if r.batch != nil {
		return r.batch.stream(data)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed || !r.canStream {
		return errNoStream
	}
	if r.pulse == nil {
		header := r.w.Header()
		header.Set("Content-Type", streamType)
		header.Set("Cache-Control", "no-cache, no-transform")
		header.Set("X-Accel-Buffering", "no")
		r.pulse = time.AfterFunc(r.heartbeat, r.beat)
	}
	return r.write(data)
}

func (r *reply) isStreaming() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.pulse != nil
}

// write gives a client that has stopped reading only so long. The deadline is
// lifted afterwards, since HTTP/2 would end even an idle stream at it.
func (r *reply) write(data []byte) error {
	control := http.NewResponseController(r.w)
	if r.pulse != nil || len(data) > maxSmallBytes {
		_ = control.SetWriteDeadline(time.Now().Add(writeTimeout)) // a writer without deadlines cannot block
		defer control.SetWriteDeadline(time.Time{})                //nolint:errcheck // as above
	}
	if _, err := r.w.Write(data); err != nil {
		return err
	}
	return control.Flush()
}

// hurry cuts short a write that is waiting for the client.
func (r *reply) hurry() {
	_ = http.NewResponseController(r.w).SetWriteDeadline(time.Now().Add(farewell))
}

// everyBeat has f run at each heartbeat of the stream.
func (r *reply) everyBeat(f func()) {
	if r.batch != nil {
		r = r.batch
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.onBeat = append(r.onBeat, f)
}

// beat keeps proxies and clients from taking a quiet stream for a dead one.
func (r *reply) beat() {
	if r.stream(comment) != nil {
		return
	}
	r.mu.Lock()
	r.pulse.Reset(r.heartbeat)
	hooks := r.onBeat
	r.mu.Unlock()
	for _, hook := range hooks {
		hook()
	}
}

// close waits for a write under way, and lets no other begin.
func (r *reply) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
	if r.pulse != nil {
		r.pulse.Stop()
	}
}
