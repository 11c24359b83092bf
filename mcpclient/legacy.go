package mcpclient

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"
)

// endpointTimeout is how long a legacy server has to open its stream and name its endpoint.
const endpointTimeout = 10 * time.Second

var (
	errLegacy     = errors.New("the server speaks legacy SSE; set its transport to sse")
	errNoEndpoint = errors.New("no legacy SSE stream opened")
)

// A legacyLink speaks the HTTP transport of 2024-11-05: messages are posted to
// an endpoint that one stream names, and every answer comes on that stream.
// The stream is the session. It is never reopened, so a new one has a new handshake.
type legacyLink struct {
	http    *httpLink
	pending *pending
	reader  sync.WaitGroup
}

// mayBeLegacy reports whether a streamable handshake failed as it does at a legacy server.
func mayBeLegacy(err error) bool {
	if refusal, ok := errors.AsType[*HTTPError](err); ok {
		return refusal.Status == http.StatusBadRequest || refusal.Status == http.StatusNotFound ||
			refusal.Status == http.StatusMethodNotAllowed
	}
	return errors.Is(err, errLegacy)
}

// openLegacyLink returns once the server has named its endpoint.
func openLegacyLink(s *session, remote *Remote) (*legacyLink, error) {
	l := &legacyLink{http: newHTTPLink(s, remote), pending: newPending()}
	opened := make(chan struct{})
	l.reader.Go(func() { l.pending.end(l.read(opened)) })
	var err error
	select {
	case <-opened:
		s.kept.Store(true)
		return l, nil
	case <-l.pending.gone:
		err = l.pending.cause
	case <-time.After(endpointTimeout):
		err = fmt.Errorf("%w: it named no endpoint within %s", errNoEndpoint, endpointTimeout)
	case <-s.ctx.Done():
		err = context.Cause(s.ctx)
	}
	l.close()
	return nil, err
}

func (l *legacyLink) close() {
	l.http.close()
	l.reader.Wait()
}

// read handles the stream, and returns why it ended.
func (l *legacyLink) read(opened chan<- struct{}) error {
	s := l.http.session
	response, err := l.http.get(l.http.open, "")
	if err != nil {
		s.holdOff.heed(err)
		return fmt.Errorf("%w: %w", errNoEndpoint, err)
	}
	defer response.Body.Close()
	events := newEventReader(response.Body, new(cursor))
	defer events.release()
	if err := l.findEndpoint(events); err != nil {
		return err
	}
	close(opened)
	for err == nil {
		var e event
		if e, err = events.next(maxMessage); errors.Is(err, ErrTooLarge) {
			var tail []byte
			tail, err = events.skip()
			l.pending.tooLarge(s, e.data, tail)
		} else if err == nil && e.name == "" {
			l.pending.dispatch(s, e.data)
		}
	}
	s.lose(fmt.Errorf("%w: its stream ended", errSessionLost))
	return fmt.Errorf("the stream ended before the server answered: %w", err)
}

func (l *legacyLink) findEndpoint(events *eventReader) error {
	for {
		e, err := events.next(maxRefusal)
		if err != nil {
			return fmt.Errorf("%w: it named no endpoint", errNoEndpoint)
		}
		if e.name != "endpoint" {
			continue
		}
		l.http.mu.Lock()
		defer l.http.mu.Unlock()
		endpoint, err := l.http.endpoint.Parse(strings.TrimSpace(string(e.data)))
		if err != nil || origin(endpoint) != origin(l.http.endpoint) {
			return errors.New("the server names an endpoint outside its own origin, where nothing is sent")
		}
		l.http.endpoint, l.http.endpointIsSession = endpoint, true
		return nil
	}
}

func (l *legacyLink) send(ctx context.Context, message *outgoing) (*incoming, error) {
	select {
	case <-l.pending.gone:
		return nil, &unsentError{cause: l.pending.cause}
	default:
	}
	return l.pending.exchange(ctx, message, func() error {
		_, err := l.http.exchange(ctx, message, false)
		return err
	})
}
