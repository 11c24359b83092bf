package mcpclient

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"
)

// ErrNoSubscriptions is the cause when a server has not declared that it reports on resources.
var ErrNoSubscriptions = errors.New("the server does not offer subscriptions")

// A Subscription is a standing request to hear of one resource's updates.
type Subscription struct {
	uri     string
	updated func(uri string)

	ctx    context.Context
	cancel context.CancelFunc
	acked  signal                // a 2026-07-28 server has opened the stream
	tried  chan struct{}         // closed after the first attempt
	err    atomic.Pointer[error] // of the first attempt, until one succeeds
	ended  chan struct{}
}

// subscriptions holds the newest for each URI.
type subscriptions struct {
	mu    sync.Mutex
	byURI map[string]*Subscription
}

// Subscribe asks in the background for the updates of uri, and again in each
// new session, until Cancel or Close. It replaces any other for that URI.
// updated must not block. It is also called after a renewal, since an update may have been missed.
func (c *Client) Subscribe(uri string, updated func(uri string)) *Subscription {
	sub := &Subscription{uri: uri, updated: updated, acked: newSignal(), tried: make(chan struct{}), ended: make(chan struct{})}
	sub.ctx, sub.cancel = context.WithCancel(c.ctx)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.status.State == Failed {
		sub.err.Store(new(c.status.Err))
		close(sub.tried)
		return sub
	}
	previous := c.subscriptions.add(sub)
	c.workers.Go(func() {
		defer close(sub.ended)
		defer c.subscriptions.remove(sub)
		if previous != nil {
			previous.Cancel()
			<-previous.ended // or its unsubscribe could undo this one
		}
		c.keepSubscribed(sub)
	})
	return sub
}

// Await waits for the first attempt, and returns its error unless a later one has succeeded.
func (sub *Subscription) Await(ctx context.Context) error {
	select {
	case <-sub.tried:
		return *sub.err.Load()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Cancel ends the updates at once, and tells the server in the background.
func (sub *Subscription) Cancel() { sub.cancel() }

func (c *Client) keepSubscribed(sub *Subscription) {
	first := true
	attempted := func(err error) {
		if first {
			first = false
			sub.err.Store(&err)
			close(sub.tried)
		} else if err == nil {
			sub.err.Store(&err)
			sub.updated(sub.uri)
		}
	}
	defer attempted(ErrClosed)
	pauses := reconnectPauses(true)
	for s := c.awaitSession(sub.ctx); s != nil; s = c.awaitSession(sub.ctx) {
		attempted(s.subscribe(sub, func() { attempted(nil) }))
		if s.ctx.Err() != nil {
			pauses.Reset()
		}
		sleep(sub.ctx, pauses.NextBackOff())
	}
}

// awaitSession returns the next live session, or nil if there will be none. It prompts no attempt to connect.
func (c *Client) awaitSession(ctx context.Context) *session {
	for {
		c.mu.Lock()
		s, failed, changed := c.session, c.status.State == Failed, c.changed
		c.mu.Unlock()
		switch {
		case failed || ctx.Err() != nil:
			return nil
		case s != nil && s.ctx.Err() == nil:
			return s
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// subscribe calls begun once the server has agreed, and returns why the subscription ended or never began.
func (s *session) subscribe(sub *Subscription, begun func()) error {
	if resources := s.capabilities().Resources; resources == nil || !resources.Subscribe {
		return ErrNoSubscriptions
	}
	ctx, cancel := context.WithCancel(sub.ctx)
	defer cancel()
	defer context.AfterFunc(s.ctx, cancel)()
	uri, err := jsontext.AppendQuote(nil, sub.uri)
	if err != nil {
		return err
	}
	if s.revision.Load().stateless() {
		return s.streamUpdates(ctx, uri, sub.acked, begun)
	}
	params := fmt.Appendf(nil, `{"uri":%s}`, uri)
	asking, stop := context.WithTimeoutCause(ctx, handshakeTimeout, errSilent)
	defer stop()
	if _, err := s.request(asking, "resources/subscribe", params); err != nil {
		return err
	}
	begun()
	<-ctx.Done()
	s.withdraw(func(ctx context.Context) { _, _ = s.request(ctx, "resources/unsubscribe", params) })
	return ErrClosed
}

// streamUpdates is subscribe for 2026-07-28, where a subscription is a request that stays open.
func (s *session) streamUpdates(ctx context.Context, quotedURI []byte, acked signal, begun func()) error {
	params := fmt.Appendf(nil, `{"notifications":{"resourceSubscriptions":[%s]}}`, quotedURI)
	request := newOutgoing(s.revision.Load(), s.lastID.Add(1), "subscriptions/listen", params)
	acked.clear()
	ended := make(chan error, 1)
	go func() {
		answer, err := s.link.send(ctx, request)
		switch {
		case err != nil:
			ended <- err
		case answer.err != nil:
			ended <- answer.err
		default:
			ended <- ErrNoSubscriptions
		}
	}()
	for {
		select {
		case <-acked:
			begun()
		case err := <-ended:
			if s.local() && ctx.Err() != nil {
				s.withdraw(func(ctx context.Context) { s.notifyCancelled(ctx, request.id) })
			}
			return err
		}
	}
}

// withdraw tells a server that is still there of a subscription's end. If that fails, its updates are ignored.
func (s *session) withdraw(tell func(context.Context)) {
	if s.ctx.Err() == nil {
		ctx, cancel := context.WithTimeout(s.ctx, noticeTimeout)
		defer cancel()
		tell(ctx)
	}
}

func (t *subscriptions) add(sub *Subscription) (previous *Subscription) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byURI == nil {
		t.byURI = map[string]*Subscription{}
	}
	previous, t.byURI[sub.uri] = t.byURI[sub.uri], sub
	return previous
}

func (t *subscriptions) remove(sub *Subscription) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byURI[sub.uri] == sub {
		delete(t.byURI, sub.uri)
	}
}

func (t *subscriptions) acknowledge(uri string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if sub := t.byURI[uri]; sub != nil {
		sub.acked.raise()
	}
}

// update passes on the news of a resource that is subscribed to, or is part of one.
func (t *subscriptions) update(uri string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, sub := range t.byURI {
		if sub.ctx.Err() == nil && len(uri) <= len(sub.uri)+maxReportText && strings.HasPrefix(uri, sub.uri) {
			sub.updated(strings.Clone(uri))
		}
	}
}
