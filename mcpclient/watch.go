package mcpclient

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

const (
	probeInterval = 15 * time.Second
	probeTimeout  = 10 * time.Second
	// localProbeTimeout is long because a local server that fails is killed, and
	// a single-threaded one may still be working on a call that was given up.
	localProbeTimeout = time.Minute
	// relistPause turns a burst of changes into one list.
	relistPause = 50 * time.Millisecond
)

// watch keeps the list of tools fresh and checks that the server is there,
// until the session is lost.
func (s *session) watch(listed func([]Tool)) {
	var workers sync.WaitGroup
	defer workers.Wait()
	workers.Go(s.listen)
	workers.Go(s.checkHealth)

	var retry <-chan time.Time
	for {
		select {
		case <-s.stale:
		case <-retry:
		case <-s.ctx.Done():
		}
		if !sleep(s.ctx, relistPause) {
			return
		}
		s.stale.clear()
		ctx, cancel := context.WithTimeoutCause(s.ctx, handshakeTimeout, errSilent)
		err := s.listTools(ctx)
		cancel()
		retry = nil
		if err == nil {
			listed(s.tools.Load().sorted)
		} else if s.ctx.Err() == nil {
			s.output.note("keeping the last list of tools: " + err.Error())
			retry = time.After(probeInterval)
		}
	}
}

// listen keeps open the stream on which the server announces changes, where
// it needs one. Calls do not depend on it.
func (s *session) listen() {
	var open func(context.Context) error
	if s.revision.Load().stateless() {
		if tools := s.toolCapabilities(); tools == nil || !tools.ListChanged {
			return
		}
		open = func(ctx context.Context) error {
			_, err := s.request(ctx, "subscriptions/listen", []byte(`{"notifications":{"toolsListChanged":true}}`))
			return err
		}
	} else if remote, ok := s.link.(*httpLink); ok {
		open = remote.listen
	} else {
		return
	}

	pauses := reconnectPauses(false)
	for {
		since := time.Now()
		if errors.Is(open(s.ctx), errNoStream) {
			return
		}
		if time.Since(since) >= steadyAfter {
			pauses.Reset()
		}
		// The pause keeps a server that drops every new session from being asked in a loop.
		if !sleep(s.ctx, time.Second-time.Since(since)) {
			return
		}
		s.doubt.raise()
		if !sleep(s.ctx, pauses.NextBackOff()) {
			return
		}
	}
}

var errSilent = fmt.Errorf("the server has stopped answering: %w", context.DeadlineExceeded)

// checkHealth gives the session up when two probes in a row fail.
func (s *session) checkHealth() {
	timeout := probeTimeout
	_, local := s.link.(*stdioLink)
	if local {
		timeout = localProbeTimeout
	}
	for {
		select {
		case <-s.doubt:
		case <-time.After(probeInterval):
		case <-s.ctx.Done():
			return
		}
		err := s.probe(timeout)
		if err != nil {
			err = s.probe(timeout)
		}
		if working := local && s.busy.Load() > 0; err != nil && !working {
			s.lose(err)
		}
	}
}

// probe makes one round trip. Even an error from the server shows that it is there.
func (s *session) probe(timeout time.Duration) error {
	ctx, cancel := context.WithTimeoutCause(s.ctx, timeout, errSilent)
	defer cancel()
	method := "ping"
	if s.revision.Load().stateless() {
		method = "server/discover"
	}
	_, err := s.request(ctx, method, nil)
	refusal, refused := errors.AsType[*HTTPError](err)
	if refused && refusal.Status == http.StatusTooManyRequests {
		return nil
	}
	if answer, ok := errors.AsType[*jsonrpc.Error](err); ok && (!refused || answer.Code == jsonrpc.CodeMethodNotFound) {
		return nil
	}
	return err
}
