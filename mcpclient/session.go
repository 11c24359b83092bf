package mcpclient

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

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

// lasting is what the sessions of one Client share.
type lasting struct {
	output    *lineWriter
	holdOff   holdOff
	forgetful atomic.Bool   // the server has lost a session and not said so with a 404
	turns     chan struct{} // has an item for each large message that is being read over HTTP

	lists         map[Kind]*list
	subscriptions subscriptions
}

// A session is one handshake with a server, and all that follows from it.
type session struct {
	*lasting
	link    link
	sdk     *mcp.ClientSession
	workers sync.WaitGroup

	ctx   context.Context // ends, with the cause, when the session is lost; calls outlive it
	lose  context.CancelCauseFunc
	close func()

	revision atomic.Pointer[revision]
	tools    atomic.Pointer[toolList]
	lastID   atomic.Int64

	calls   sync.WaitGroup
	flights flights
	owed    owed
	logging sync.Once
	stale   signal // the tools may have changed

	doubt   signal                        // the server may be gone
	kept    atomic.Bool                   // a remote server keeps state for the session, and may lose it
	heard   atomic.Int64                  // when the server last answered or reported progress, in Unix nanoseconds
	verdict atomic.Pointer[chan struct{}] // set while the session is suspect; closed after the next probe
}

// A revision is what each message must say about the protocol in use.
type revision struct {
	version string
	meta    string // the _meta of every request; empty before 2026-07-28
}

func (r *revision) stateless() bool { return r.meta != "" }

func newSession(ctx context.Context, shared *lasting) *session {
	s := &session{lasting: shared, stale: newSignal(), doubt: newSignal()}
	s.flights.byID, s.flights.abandoned, s.owed.more = map[int64]*flight{}, map[string]time.Time{}, newSignal()
	s.ctx, s.lose = context.WithCancelCause(ctx)
	s.revision.Store(&revision{})
	return s
}

// attach gives the session its link. From then on it must be closed.
func (s *session) attach(l link) {
	s.link = l
	open, stop := context.WithCancel(context.Background())
	for range answerers {
		s.workers.Go(func() { s.sendAnswers(open) })
	}
	s.close = sync.OnceFunc(func() {
		s.lose(ErrClosed)
		stop()
		l.close()
		if s.sdk != nil {
			_ = s.sdk.Close()
		}
		s.workers.Wait()
	})
}

func (s *session) local() bool {
	_, local := s.link.(*stdioLink)
	return local
}

// request asks the server for something other than a tool call. params is a
// compact JSON object.
func (s *session) request(ctx context.Context, method string, params []byte) (json.RawMessage, error) {
	if s.holdOff.left() > 0 {
		return nil, s.holdOff.err()
	}
	answer, err := s.link.send(ctx, newOutgoing(s.revision.Load(), s.lastID.Add(1), method, params))
	if err != nil {
		return nil, err
	}
	s.hear()
	if answer.err != nil {
		return nil, answer.err
	}
	return answer.result, nil
}

func (s *session) notify(ctx context.Context, method string, params []byte) error {
	_, err := s.link.send(ctx, newOutgoing(s.revision.Load(), 0, method, params))
	return err
}

// notifyCancelled says that a request is no longer awaited. Nothing depends on its arrival.
func (s *session) notifyCancelled(ctx context.Context, id int64) {
	_ = s.notify(ctx, "notifications/cancelled", fmt.Appendf(nil, `{"requestId":%d}`, id))
}

// receive handles a request or a notification from the server. via is the request in
// whose response it came, or 0. It never waits for the server, since a link calls it from its reader.
func (s *session) receive(message *incoming, via int64) {
	if message.id != nil {
		s.answer(message, via)
		return
	}
	switch message.method {
	case "notifications/progress":
		s.hear()
		s.flights.advance(message.params)
	case "notifications/message":
		s.log(message.params, via)
	case "notifications/cancelled":
		s.flights.withdraw(gjson.GetBytes(message.params, "requestId").Raw)
	case "notifications/tools/list_changed":
		s.stale.raise()
	case "notifications/resources/list_changed":
		s.invalidate(Resources, Templates)
	case "notifications/prompts/list_changed":
		s.invalidate(Prompts)
	case "notifications/resources/updated":
		s.subscriptions.update(gjson.GetBytes(message.params, "uri").Str)
	case "notifications/subscriptions/acknowledged":
		if uri := gjson.GetBytes(message.params, "notifications.resourceSubscriptions.0"); uri.Exists() {
			s.subscriptions.acknowledge(uri.Str)
		} else {
			s.missedChanges()
		}
	}
}
