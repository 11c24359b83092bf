package mcpclient

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"
)

const (
	// relistPause is the quiet that ends a burst of changes, which makes one list.
	relistPause = 100 * time.Millisecond
	// maxRelistDelay is how long a burst with no end may put the list off.
	maxRelistDelay = 2 * time.Second
	// listenPatience is how long a new session waits for its optional stream to open.
	listenPatience = 500 * time.Millisecond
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

// startListening opens the stream on which the server speaks unasked, where it
// needs one. A server may drop what it says before then, so the first list and
// the first call wait a moment for it. They do not depend on it.
func (s *session) startListening() {
	at := new(cursor)
	if remote, ok := s.link.(*httpLink); ok && !s.revision.Load().stateless() {
		tried := newSignal()
		s.workers.Go(func() { s.listen(at, func() error { return remote.listen(s.ctx, at, tried) }) })
		select {
		case <-tried:
			s.stale.clear()
		case <-time.After(listenPatience):
		}
	} else if changes := s.announcedChanges(); s.revision.Load().stateless() && changes != "" {
		s.workers.Go(func() {
			s.listen(at, func() error {
				_, err := s.request(s.ctx, "subscriptions/listen", []byte(`{"notifications":{`+changes+`}}`))
				return err
			})
		})
	}
}

// announcedChanges returns the members of a subscription to each list whose changes the server announces.
func (s *session) announcedChanges() string {
	var members []string
	has := s.capabilities()
	if has.Tools != nil && has.Tools.ListChanged {
		members = append(members, `"toolsListChanged":true`)
	}
	if has.Resources != nil && has.Resources.ListChanged {
		members = append(members, `"resourcesListChanged":true`)
	}
	if has.Prompts != nil && has.Prompts.ListChanged {
		members = append(members, `"promptsListChanged":true`)
	}
	return strings.Join(members, ",")
}

// listen opens a stream again each time that it ends.
func (s *session) listen(at *cursor, open func() error) {
	pauses := reconnectPauses(false)
	for s.ctx.Err() == nil {
		since := time.Now()
		err := open()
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
