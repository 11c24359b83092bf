package mcpclient

import (
	"context"
	"errors"
	"sync"
	"time"
)

const (
	// relistPause is the quiet that ends a burst of changes, which makes one list.
	relistPause = 100 * time.Millisecond
	// maxRelistDelay is how long a burst with no end may put the list off.
	maxRelistDelay = 2 * time.Second
)

// watch keeps the list of tools fresh and checks that the server is there,
// until the session is lost. It calls listed after each attempt at a list.
func (s *session) watch(listed func(error)) {
	var health sync.WaitGroup
	defer health.Wait()
	health.Go(s.checkHealth)

	var retry <-chan time.Time
	for {
		select {
		case <-s.stale:
		case <-retry:
		case <-s.ctx.Done():
		}
		s.awaitQuiet()
		if !sleep(s.ctx, s.holdOff.left()) {
			return
		}
		s.stale.clear()
		ctx, cancel := context.WithTimeoutCause(s.ctx, handshakeTimeout, errSilent)
		err := s.listTools(ctx)
		cancel()
		if s.ctx.Err() != nil {
			return
		}
		listed(err)
		if retry = nil; err != nil {
			s.output.note("keeping the last list of tools: " + err.Error())
			retry = time.After(probeInterval)
		}
	}
}

func (s *session) awaitQuiet() {
	for began := time.Now(); sleep(s.ctx, relistPause) && len(s.stale) > 0 && time.Since(began) < maxRelistDelay; {
		s.stale.clear()
	}
}

// listen keeps open the stream on which the server announces changes, where
// it needs one. Calls do not depend on it.
func (s *session) listen() {
	var open func(context.Context) error
	at := new(cursor)
	if s.revision.Load().stateless() {
		if tools := s.toolCapabilities(); tools == nil || !tools.ListChanged {
			return
		}
		open = func(ctx context.Context) error {
			_, err := s.request(ctx, "subscriptions/listen", []byte(`{"notifications":{"toolsListChanged":true}}`))
			return err
		}
	} else if remote, ok := s.link.(*httpLink); ok {
		open = func(ctx context.Context) error { return remote.listen(ctx, at) }
	} else {
		return
	}

	pauses := reconnectPauses(false)
	for sleep(s.ctx, s.holdOff.left()) {
		since := time.Now()
		err := open(s.ctx)
		if errors.Is(err, errNoStream) {
			return
		}
		if time.Since(since) >= steadyAfter {
			pauses.Reset()
		}
		pause := at.retry
		if pause == 0 || !errors.Is(err, errCut) {
			pause = max(pause, pauses.NextBackOff(), retryAfter(err))
			s.doubt.raise()
		}
		sleep(s.ctx, max(pause, resumePause))
	}
}
