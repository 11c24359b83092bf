package mcpclient

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"sleevedock/mcpclient/signin"
)

const (
	// idleTimeout is below the keep-alive of common servers, 2 s and up. A call
	// that races with a server closing the connection ends as unknown.
	idleTimeout  = 1500 * time.Millisecond
	maxIdleConns = 256
	maxRedirects = 5
	// drainTimeout is how long a stream may stay open after its answer.
	drainTimeout = time.Second
)

// An httpLink speaks streamable HTTP. It uses no http.Client, which would
// follow redirects and put the URL in its errors.
type httpLink struct {
	session   *session
	header    http.Header
	account   *signin.Account // may be nil
	transport *http.Transport // its own, so that a dead connection goes with its session
	open      context.Context
	abort     context.CancelFunc
	drains    sync.WaitGroup

	mu                sync.Mutex
	endpoint          *url.URL // moved by redirects
	sessionID         string
	endpointIsSession bool // a legacy server named it for this session alone
}

func newHTTPLink(s *session, remote *Remote) *httpLink {
	l := &httpLink{session: s, header: http.Header{}, account: remote.Account, transport: remote.Transport.Clone(), endpoint: remote.URL}
	l.transport.IdleConnTimeout = idleTimeout
	l.transport.MaxIdleConns, l.transport.MaxIdleConnsPerHost = maxIdleConns, maxIdleConns
	l.open, l.abort = context.WithCancel(context.Background())
	l.header.Set("User-Agent", "dock")
	for name, values := range remote.Header {
		l.header[http.CanonicalHeaderKey(name)] = values
	}
	return l
}

func (l *httpLink) close() {
	l.mu.Lock()
	l.abort()
	l.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), noticeTimeout)
	defer cancel()
	if request := l.newRequest(ctx, http.MethodDelete, l.session.revision.Load()); hasSession(request) {
		// A courtesy, which lets the server free the session early.
		if response, err := l.roundTrip(request); err == nil {
			response.Body.Close()
		}
	}
	l.drains.Wait()
	l.transport.CloseIdleConnections()
}

func (l *httpLink) send(ctx context.Context, message *outgoing) (*incoming, error) {
	return l.exchange(ctx, message, message.id != 0)
}

// exchange posts a message, and reads its answer from the response if one is expected there.
func (l *httpLink) exchange(ctx context.Context, message *outgoing, expectAnswer bool) (*incoming, error) {
	// The request has a context of its own, so that it can be drained after ctx ends.
	requestCtx, cancel := context.WithCancel(l.open)
	defer context.AfterFunc(ctx, cancel)()
	explain := func(err error) error {
		if l.open.Err() != nil {
			return ErrClosed
		}
		return cmp.Or(context.Cause(ctx), err)
	}

	response, named, err := l.post(requestCtx, message)
	if err != nil {
		cancel()
		if proof, ok := proofOf(err); ok {
			return nil, &unsentError{cause: explain(proof.cause), final: proof.final}
		}
		return nil, explain(err)
	}
	body := &watchedBody{ReadCloser: response.Body, ended: response.ContentLength == 0}
	response.Body = body
	defer l.drain(body, cancel)
	if response.StatusCode/100 != 2 {
		return nil, l.refusal(response, named)
	}
	if !expectAnswer {
		return nil, nil
	}
	if id := response.Header.Get(sessionHeader); message.method == "initialize" && id != "" {
		l.mu.Lock()
		l.sessionID = id
		l.mu.Unlock()
		l.session.kept.Store(true)
	}
	answer, err := l.readAnswer(requestCtx, response, message)
	if err != nil {
		return nil, explain(err)
	}
	return answer, nil
}

// post sends a message, and reports whether it named a session. A tool call is
// posted exactly once; other messages follow redirects, and so settle them,
// and are posted again with a new token.
func (l *httpLink) post(ctx context.Context, message *outgoing) (_ *http.Response, named bool, _ error) {
	renewed := false
	for redirects := 0; ; redirects++ {
		request := l.newRequest(ctx, http.MethodPost, message.revision)
		request.Header.Set("Content-Type", "application/json")
		request.Header.Set("Accept", "application/json, "+eventStream)
		if message.revision.stateless() && message.method != "" {
			setRoutingHeaders(request.Header, message, l.session.tools.Load())
		}
		// With no GetBody, net/http cannot send again a body that it has begun to read.
		body := &gate{body: bytes.NewReader(message.line)}
		request.Body, request.ContentLength = body, int64(len(message.line))

		response, err := l.roundTrip(request)
		switch _, noToken := proofOf(err); {
		case noToken:
			return nil, false, err
		case err != nil && body.seal():
			return nil, false, &unsentError{cause: fmt.Errorf("reaching the server: %w", err)}
		case err != nil:
			return nil, false, fmt.Errorf("the connection broke before the server answered: %w", err)
		case message.call == nil && !renewed && l.staleToken(response):
			renewed = true
		case message.call != nil || redirects >= maxRedirects || !l.follow(request.URL, response):
			return response, hasSession(request) || l.endpointIsSession, nil
		}
		response.Body.Close()
	}
}

// follow moves the endpoint if response is a redirect within its origin.
func (l *httpLink) follow(from *url.URL, response *http.Response) bool {
	location := response.Header.Get("Location")
	if !isRedirect(response.StatusCode) || response.StatusCode == http.StatusSeeOther || location == "" {
		return false
	}
	to, err := from.Parse(location)
	if err != nil || origin(to) != origin(from) {
		return false
	}
	to.RawQuery = cmp.Or(to.RawQuery, from.RawQuery) // it may hold the key
	l.mu.Lock()
	defer l.mu.Unlock()
	l.endpoint = to
	return true
}

func origin(u *url.URL) string {
	port := cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
	return u.Scheme + " " + strings.ToLower(u.Hostname()) + " " + port
}

func (l *httpLink) newRequest(ctx context.Context, method string, r *revision) *http.Request {
	request := (&http.Request{Method: method, Header: l.header.Clone()}).WithContext(ctx)
	if r.version != "" {
		request.Header.Set(versionHeader, r.version)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	request.URL = l.endpoint
	if l.sessionID != "" {
		request.Header.Set(sessionHeader, l.sessionID)
	}
	return request
}

func hasSession(request *http.Request) bool { return request.Header.Get(sessionHeader) != "" }

// A watchedBody knows whether it has been read to its end.
type watchedBody struct {
	io.ReadCloser
	ended bool
}

func (b *watchedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.ended = err != nil
	return n, err
}

// drain reads the end of a body in the background, so that its connection can be used again.
func (l *httpLink) drain(body *watchedBody, cancel context.CancelFunc) {
	if body.ended {
		body.Close()
		cancel()
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.open.Err() != nil {
		body.Close()
		return
	}
	l.drains.Go(func() {
		defer cancel()
		defer time.AfterFunc(drainTimeout, cancel).Stop()
		_, _ = io.CopyN(io.Discard, body, maxRefusal)
		body.Close()
	})
}
