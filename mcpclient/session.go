package mcpclient

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"
)

// A link moves messages to one server and back. It passes whatever the server
// says unasked to its session's receive, and calls lose when it is of no more use.
type link interface {
	// send transmits a message once, and returns the answer if it is a request.
	// It returns by the end of ctx. The error is an *unsentError only on proof.
	send(ctx context.Context, message *outgoing) (*incoming, error)
	// close fails what is in flight, and waits for the link's goroutines.
	close()
}

// A session is one handshake with a server, and all that follows from it.
type session struct {
	link   link
	output *lineWriter
	sdk    *mcp.ClientSession
	asked  chan *jsonrpc.Request // the server's requests, for the SDK to answer

	ctx   context.Context // ends, with the cause, when the session is lost; calls outlive it
	lose  context.CancelCauseFunc
	close func()

	revision atomic.Pointer[revision]
	tools    atomic.Pointer[toolList]
	lastID   atomic.Int64

	calls sync.WaitGroup
	busy  atomic.Int64 // the count of calls
	stale signal       // the tools may have changed
	doubt signal       // the server may be gone
}

// A revision is what each message must say about the protocol in use.
type revision struct {
	version string
	meta    string // the _meta of every request; empty before 2026-07-28
}

func (r *revision) stateless() bool { return r.meta != "" }

// maxAsked bounds the server's requests that wait for the SDK.
const maxAsked = 256

func newSession(ctx context.Context, output *lineWriter) *session {
	s := &session{output: output, asked: make(chan *jsonrpc.Request, maxAsked), stale: newSignal(), doubt: newSignal()}
	s.ctx, s.lose = context.WithCancelCause(ctx)
	s.revision.Store(&revision{})
	s.close = sync.OnceFunc(func() {
		s.lose(ErrClosed)
		s.link.close()
		if s.sdk != nil {
			_ = s.sdk.Close()
		}
	})
	return s
}

// request asks the server for something other than a tool call. params is a
// compact JSON object.
func (s *session) request(ctx context.Context, method string, params []byte) (json.RawMessage, error) {
	answer, err := s.link.send(ctx, newOutgoing(s.revision.Load(), s.lastID.Add(1), method, params))
	if err != nil {
		return nil, err
	}
	if answer.err != nil {
		return nil, answer.err
	}
	return answer.result, nil
}

func (s *session) notify(ctx context.Context, method string, params []byte) error {
	_, err := s.link.send(ctx, newOutgoing(s.revision.Load(), 0, method, params))
	return err
}

func (s *session) toolCall(call Call) (*outgoing, error) {
	params, err := callParams(call)
	if err != nil {
		return nil, err
	}
	request := newOutgoing(s.revision.Load(), s.lastID.Add(1), methodCall, params)
	request.call = &call
	return request, nil
}

// receive handles a request or a notification from the server. It never waits
// for the server, since a link calls it from its reader.
func (s *session) receive(message *incoming) {
	switch {
	case message.id != nil:
		s.passToSDK(message)
	case message.method == "notifications/tools/list_changed",
		message.method == "notifications/subscriptions/acknowledged":
		s.stale.raise()
	case message.method == "notifications/message":
		entry := gjson.ParseBytes(message.params)
		s.output.line(fmt.Appendf(nil, "%s: %s", entry.Get("level"), entry.Get("data")))
	}
}

func (s *session) passToSDK(message *incoming) {
	decoded, _ := jsonrpc.DecodeMessage(message.data)
	if request, ok := decoded.(*jsonrpc.Request); ok {
		select {
		case s.asked <- request:
			return
		default:
		}
	}
	s.output.note("ignored a request from the server: it is malformed, or one of too many")
}
