package mcpclient

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

const (
	probeInterval = 15 * time.Second
	probeTimeout  = 10 * time.Second
	// localProbeTimeout is long because a local server that fails is killed, and
	// a single-threaded one may still be working on a call that was given up.
	localProbeTimeout = time.Minute
	// vetTimeout is how long a call waits to learn whether its session still exists.
	vetTimeout = 2 * time.Second
	// trustFor is how long an answer vouches for the session of a forgetful server.
	trustFor = time.Second
)

var errSilent = fmt.Errorf("the server has stopped answering: %w", context.DeadlineExceeded)

func (s *session) hear() { s.heard.Store(time.Now().UnixNano()) }

// suspect makes calls wait for a probe. Many servers answer a session they have
// lost with a 400, which proves nothing: a call that meets it ends as unknown,
// where a probe costs nothing.
func (s *session) suspect() {
	if s.kept.Load() {
		verdict := make(chan struct{})
		s.verdict.CompareAndSwap(nil, &verdict)
	}
}

// vet waits while the session is suspect, and fails if it turns out to be lost.
func (s *session) vet(ctx context.Context) error {
	if s.forgetful.Load() && time.Since(time.Unix(0, s.heard.Load())) > trustFor {
		s.suspect()
	}
	verdict := s.verdict.Load()
	if verdict == nil {
		return context.Cause(s.ctx)
	}
	s.doubt.raise()
	select {
	case <-*verdict:
	case <-time.After(vetTimeout):
		s.acquit(verdict)
	case <-s.ctx.Done():
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	return context.Cause(s.ctx)
}

func (s *session) acquit(verdict *chan struct{}) {
	if verdict != nil && s.verdict.CompareAndSwap(verdict, nil) {
		close(*verdict)
	}
}

// checkHealth gives the session up when two probes in a row fail.
func (s *session) checkHealth() {
	for {
		select {
		case <-s.doubt:
		case <-time.After(probeInterval):
		case <-s.ctx.Done():
			return
		}
		verdict := s.verdict.Load()
		if s.local() {
			s.checkLocal()
		} else {
			s.checkRemote()
		}
		s.acquit(verdict)
	}
}

func (s *session) checkRemote() {
	if s.probe(probeTimeout) == nil {
		return
	}
	err := s.probe(probeTimeout)
	if _, refused := errors.AsType[*HTTPError](err); refused && s.kept.Load() && s.ctx.Err() == nil {
		s.forgetful.Store(true)
		err = fmt.Errorf("%w: %w", errSessionLost, err)
	}
	if err != nil {
		s.lose(err)
	}
}

// checkLocal allows for a single-threaded server, which is silent while it
// works: the calls sent by the first missed probe get their full time. Later
// ones do not count, or steady traffic would keep a hung server alive.
func (s *session) checkLocal() {
	heard := s.heard.Load()
	silent := func() bool { return s.probe(localProbeTimeout) != nil && s.heard.Load() == heard && s.ctx.Err() == nil }
	if !silent() {
		return
	}
	for last := s.lastID.Load(); silent(); {
		if !s.flights.anyUpTo(last) {
			s.lose(errSilent)
			return
		}
	}
}

// probe makes one round trip. Even an error from the server shows that it is there.
func (s *session) probe(timeout time.Duration) error {
	if !sleep(s.ctx, s.holdOff.left()) {
		return context.Cause(s.ctx)
	}
	ctx, cancel := context.WithTimeoutCause(s.ctx, timeout, errSilent)
	defer cancel()
	method := "ping"
	if s.revision.Load().stateless() {
		method = "server/discover"
	}
	_, err := s.request(ctx, method, nil)
	refusal, refused := errors.AsType[*HTTPError](err)
	if refused && refusal.Status == http.StatusTooManyRequests || errors.Is(err, errHeldOff) {
		return nil
	}
	if answer, ok := errors.AsType[*jsonrpc.Error](err); ok && (!refused || answer.Code == jsonrpc.CodeMethodNotFound) {
		return nil
	}
	return err
}
