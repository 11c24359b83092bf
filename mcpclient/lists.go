package mcpclient

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// listPatience is how long after a list went stale it is still waited for.
const listPatience = 5 * time.Second

// A Kind is one of a server's lists, other than its tools. Its value is the list's member in MCP's result.
type Kind string

const (
	Resources Kind = "resources"
	Templates Kind = "resourceTemplates"
	Prompts   Kind = "prompts"
)

var listMethods = map[Kind]string{Resources: "resources/list", Templates: "resources/templates/list", Prompts: "prompts/list"}

// A list outlives sessions. It is never fetched until it is wanted, and is kept fresh from then on.
type list struct {
	due signal

	mu      sync.Mutex
	items   []json.RawMessage
	wanted  bool
	settled chan struct{} // nil unless a fetch is due or under way, and closed after it
	since   time.Time     // when settled was made
}

func newLists() map[Kind]*list {
	lists := map[Kind]*list{}
	for kind := range listMethods {
		lists[kind] = &list{due: newSignal()}
	}
	return lists
}

// List returns the entries that the server last listed, as it wrote them. They
// are shared, and must not be changed. It does not wait: see [Client.AwaitList].
func (c *Client) List(kind Kind) []json.RawMessage {
	l := c.lists[kind]
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.items
}

// WantList has a list fetched in the background, and kept fresh from now on.
func (c *Client) WantList(kind Kind) {
	l := c.lists[kind]
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.wanted {
		l.wanted = true
		l.markStale()
	}
}

// AwaitList wants a list, and waits until it is fresh. It does not wait
// for a server that is down, or that has already taken five seconds.
func (c *Client) AwaitList(ctx context.Context, kind Kind) {
	c.WantList(kind)
	l := c.lists[kind]
	l.mu.Lock()
	settled, since := l.settled, l.since
	l.mu.Unlock()
	if settled == nil || c.Status().State != Ready {
		return
	}
	select {
	case <-settled:
	case <-time.After(listPatience - time.Since(since)):
	case <-ctx.Done():
	}
}

// OnListChange sets the function that is called, with no lock held, after what List returns has changed.
func (c *Client) OnListChange(changed func()) { c.onListChange.Store(&changed) }

// markStale needs l.mu.
func (l *list) markStale() {
	if l.settled == nil {
		l.settled, l.since = make(chan struct{}), time.Now()
	}
	l.due.raise()
}

func (s *session) invalidate(kinds ...Kind) {
	for _, kind := range kinds {
		l := s.lists[kind]
		l.mu.Lock()
		if l.wanted {
			l.markStale()
		}
		l.mu.Unlock()
	}
}

// missedChanges is for when a change may have been announced while nothing listened.
func (s *session) missedChanges() {
	s.stale.raise()
	s.invalidate(Resources, Templates, Prompts)
}

// keepList fetches a list whenever it is due, until the session is lost.
func (c *Client) keepList(s *session, kind Kind) {
	l := s.lists[kind]
	s.invalidate(kind)
	var retry <-chan time.Time
	for {
		select {
		case <-l.due:
		case <-retry:
		case <-s.ctx.Done():
			return
		}
		items, err := s.fetchList(kind)
		if s.ctx.Err() != nil {
			return
		}
		if retry = nil; err != nil {
			s.output.note(fmt.Sprintf("keeping the last list of %s: %v", kind, err))
			items, retry = c.List(kind), time.After(probeInterval)
		}
		if changed := l.store(items); changed {
			if tell := c.onListChange.Load(); tell != nil {
				(*tell)()
			}
		}
		sleep(s.ctx, relistPause) // a burst of changes makes few lists
	}
}

func (l *list) store(items []json.RawMessage) (changed bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if changed = !slices.EqualFunc(l.items, items, func(a, b json.RawMessage) bool { return bytes.Equal(a, b) }); changed {
		l.items = items
	}
	if l.settled != nil && len(l.due) == 0 {
		close(l.settled)
		l.settled = nil
	}
	return changed
}

func (s *session) fetchList(kind Kind) ([]json.RawMessage, error) {
	if has := s.capabilities(); kind == Prompts && has.Prompts == nil || kind != Prompts && has.Resources == nil {
		return nil, nil
	}
	ctx, cancel := context.WithTimeoutCause(s.ctx, handshakeTimeout, errSilent)
	defer cancel()
	items, err := s.readPages(ctx, listMethods[kind], string(kind))
	if refusal, ok := errors.AsType[*jsonrpc.Error](err); ok && refusal.Code == jsonrpc.CodeMethodNotFound {
		return nil, nil // many servers with resources have no templates
	}
	return items, err
}

// capabilities returns what the server declared in the handshake.
func (s *session) capabilities() *mcp.ServerCapabilities {
	if declared := s.sdk.InitializeResult().Capabilities; declared != nil {
		return declared
	}
	return &mcp.ServerCapabilities{}
}

// Completes reports whether the server is up, and has declared that it completes arguments.
func (c *Client) Completes() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.session != nil && c.session.capabilities().Completions != nil
}
