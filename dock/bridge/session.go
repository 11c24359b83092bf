package bridge

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/tidwall/gjson"
)

const (
	// handshakeTime bounds each request that the dock answers at once.
	handshakeTime = 30 * time.Second
	// streamTime is how long the answer to initialize waits for the stream of list changes.
	streamTime = time.Second
)

// A session is one handshake with the dock. The client has a single one with the bridge, which outlasts these.
type session struct {
	id, revision string
	tag          string // marks the dock's requests, whose ids a later session uses again
	welcome      message
}

// header is also right for a client that has no session.
func (s *session) header() http.Header {
	header := newHeader()
	if s != nil {
		header.Set(revisionHeader, s.revision)
		if s.id != "" {
			header.Set(sessionHeader, s.id)
		}
	}
	return header
}

// A refusedError is the dock's own answer to an initialize that it did not accept.
type refusedError struct{ answer message }

func (e refusedError) Error() string { return e.answer.get("error.message").Str }

// initialize begins the client's session. Later messages wait for its answer.
func (b *bridge) initialize(ctx context.Context, hello message, reply func([]byte)) {
	if !b.hello.CompareAndSwap(nil, &hello) {
		reply(errorAnswer(hello.id, jsonrpc.CodeInvalidRequest, "the session is already initialized"))
		return
	}
	greeted := make(chan struct{})
	b.greeted = greeted
	b.work.Go(func() {
		defer close(greeted)
		var s *session
		err := b.persist(ctx, b.patience.First, true, func() (err error) {
			s, err = b.open(ctx)
			return err
		})
		if err != nil {
			b.hello.Store(nil)
			if refused, ok := errors.AsType[refusedError](err); ok {
				reply(refused.answer.raw)
			} else {
				reply(hello.failure(err))
			}
			return
		}
		listening := make(chan struct{})
		b.streams.Go(func() { b.watch(sync.OnceFunc(func() { close(listening) }), greeted) })
		select {
		case <-listening:
		case <-b.reading.Done():
		case <-time.After(streamTime):
		}
		reply(s.welcome.raw)
	})
}

// open returns the session, after a handshake if there is none. All who wait share that one.
func (b *bridge) open(ctx context.Context) (*session, error) {
	if s := b.session.Load(); s != nil {
		return s, nil
	}
	b.opening.Lock()
	defer b.opening.Unlock()
	s, hello := b.session.Load(), b.hello.Load()
	if s != nil || hello == nil {
		return s, nil
	}
	s, err := b.handshake(ctx, *hello)
	if err == nil {
		b.session.Store(s)
	}
	return s, err
}

func (b *bridge) handshake(ctx context.Context, hello message) (*session, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTime)
	defer cancel()
	s := &session{tag: rand.Text()[:8] + ":"}
	err := b.ask(ctx, s, newHeader(), hello, func(h http.Header) { s.id = h.Get(sessionHeader) }, func(m message) { s.welcome = m })
	if err != nil {
		return nil, err
	}
	if s.revision = s.welcome.get("result.protocolVersion").Str; s.revision == "" {
		return nil, refusedError{s.welcome}
	}
	if err := b.tell(ctx, s, []byte(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)); err != nil {
		return nil, err
	}
	b.mu.Lock()
	settings := slices.Collect(maps.Values(b.settings))
	b.mu.Unlock()
	for _, setting := range settings {
		if err := b.ask(ctx, s, s.header(), setting, nil, func(message) {}); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// remember keeps what a request has set in the session, to set it in the next one.
func (b *bridge) remember(request, answer message) {
	switch request.method {
	case "logging/setLevel", "resources/subscribe", "resources/unsubscribe":
		key := request.get("params.uri").Raw
		b.mu.Lock()
		defer b.mu.Unlock()
		if request.method == "resources/unsubscribe" {
			delete(b.settings, key)
		} else if answer.get("result").Exists() {
			b.settings[key] = request
		}
	}
}

// tell sends a notification or an answer, once: it means nothing to a later session.
func (b *bridge) tell(ctx context.Context, s *session, raw []byte) error {
	ctx, cancel := context.WithTimeout(ctx, handshakeTime)
	defer cancel()
	return b.exchange(ctx, http.MethodPost, s.header(), raw, nil, func(message) {})
}

// watch passes on what the dock says by itself. After any gap, it says that the lists may have changed.
func (b *bridge) watch(listening func(), greeted <-chan struct{}) {
	first := true
	b.keepOpen(b.reading, func() (bool, error) {
		defer func() { first = false }()
		s, err := b.open(b.reading)
		if err != nil {
			return false, err
		}
		err = b.exchange(b.reading, http.MethodGet, s.header(), nil, func(http.Header) {
			listening()
			<-greeted
			for _, kind := range lists {
				if !first && s.welcome.get("result.capabilities."+kind+".listChanged").Bool() {
					b.write(listChanged(kind, "{}"))
				}
			}
		}, func(m message) { b.pass(s, m) })
		if errors.Is(err, errSessionLost) {
			b.session.CompareAndSwap(s, nil)
		}
		return false, err
	})
}

// listen is watch for a client with no session: one subscriptions/listen that lasts through restarts.
func (b *bridge) listen(ctx context.Context, request message, reply func([]byte)) {
	var agreed gjson.Result
	b.keepOpen(ctx, func() (over bool, _ error) {
		err := b.exchange(ctx, http.MethodPost, request.mirror(request.revision()), request.raw, nil, func(m message) {
			switch {
			case m.method == "":
				// An end is the client's to hear only if there was nothing to listen to.
				if over = len(agreed.Map()) == 0; over {
					reply(m.answering(request).raw)
				}
			case m.method != "notifications/subscriptions/acknowledged":
				b.write(m.raw)
			case !agreed.Exists():
				agreed = m.get("params.notifications")
				b.write(m.raw)
			default:
				for _, kind := range lists {
					if agreed.Get(kind + "ListChanged").Bool() {
						b.write(listChanged(kind, `{"_meta":{"io.modelcontextprotocol/subscriptionId":`+request.id+`}}`))
					}
				}
			}
		})
		return over, err
	})
}

// pass hands the client a request or notification of the dock's, with the session's tag on any id.
func (b *bridge) pass(s *session, m message) {
	switch {
	case s != nil && m.id != "":
		b.write(m.with("id", quote(s.tag+m.id)))
	case s != nil && m.method == cancelled:
		b.write(m.with("params.requestId", quote(s.tag+m.get("params.requestId").Raw)))
	default:
		b.write(m.raw)
	}
}

// passBack sends the client's notification, or its answer to the session that asked.
func (b *bridge) passBack(ctx context.Context, m message) {
	s := b.session.Load()
	if s == nil || m.method == "notifications/initialized" {
		return
	}
	if m.method == "" {
		id, asked := strings.CutPrefix(m.get("id").Str, s.tag)
		if !asked {
			return
		}
		m.raw = m.with("id", id)
	}
	if err := b.tell(ctx, s, m.raw); err != nil && ctx.Err() == nil {
		b.log.Warn("a message did not reach the dock", "cause", explain(err))
	}
}
