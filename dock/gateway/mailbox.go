package gateway

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"sleevedock/dock/call"
)

// interests are the changes that a client wants to hear of.
type interests struct {
	Tools     bool     `json:"toolsListChanged,omitzero"`
	Prompts   bool     `json:"promptsListChanged,omitzero"`
	Resources bool     `json:"resourcesListChanged,omitzero"`
	URIs      []string `json:"resourceSubscriptions,omitempty"`
}

var everyList = interests{Tools: true, Prompts: true, Resources: true}

// A notice is a notification of a change: a method, and a URI if it has one.
type notice struct{ method, uri string }

// A mailbox holds the notices that a client has yet to get. Repeats merge, so
// one that is slow or away costs little and delays nobody.
type mailbox struct {
	lists interests
	wake  chan struct{}

	mu      sync.Mutex
	uris    map[string]bool // nil once closed
	pending map[notice]bool
}

func newMailbox(lists interests) *mailbox {
	return &mailbox{lists: lists, wake: make(chan struct{}, 1), uris: map[string]bool{}, pending: map[notice]bool{}}
}

func (t *tenant) announce(change call.Change) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for m := range t.mailboxes {
		m.post(change)
	}
}

func (m *mailbox) post(change call.Change) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.note(change.Tools && m.lists.Tools, notice{method: "notifications/tools/list_changed"})
	m.note(change.Prompts && m.lists.Prompts, notice{method: "notifications/prompts/list_changed"})
	m.note(change.Resources && m.lists.Resources, notice{method: "notifications/resources/list_changed"})
	for _, uri := range change.Updated {
		m.note(m.uris[uri], notice{"notifications/resources/updated", uri})
	}
}

// note needs the lock held.
func (m *mailbox) note(wanted bool, n notice) {
	if wanted {
		m.pending[n] = true
		select {
		case m.wake <- struct{}{}:
		default:
		}
	}
}

func (m *mailbox) collect() []notice {
	m.mu.Lock()
	defer m.mu.Unlock()
	defer clear(m.pending)
	return slices.SortedFunc(maps.Keys(m.pending), func(a, b notice) int {
		return cmp.Or(cmp.Compare(a.method, b.method), cmp.Compare(a.uri, b.uri))
	})
}

// putBack keeps notices for the client's next stream.
func (m *mailbox) putBack(notices []notice) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, n := range notices {
		m.note(true, n)
	}
}

// subscriptionMeta is the _meta that ties a message to a listening request.
type subscriptionMeta map[string]jsontext.Value

type noticeParams struct {
	Meta     subscriptionMeta `json:"_meta,omitzero"`
	URI      string           `json:"uri,omitzero"`
	Accepted *interests       `json:"notifications,omitzero"`
}

// deliver streams a mailbox's notices until the exchange ends.
func (x *exchange) deliver(m *mailbox, meta subscriptionMeta) {
	if x.reply.stream(comment) != nil {
		return
	}
	for {
		select {
		case <-m.wake:
		case <-x.ctx.Done():
			return
		}
		notices := m.collect()
		for i, n := range notices {
			if x.ctx.Err() != nil || x.reply.send(notification(n.method, noticeParams{Meta: meta, URI: n.uri})) != nil {
				m.putBack(notices[i:])
				return
			}
		}
	}
}

// listen serves subscriptions/listen. Its acknowledgement leaves out the resources that no server will watch.
func (x *exchange) listen() {
	t, wanted := x.tenant, x.Params.Notifications
	switch {
	case wanted == nil:
		x.refuse(invalidParams("say which notifications to listen for"))
		return
	case len(wanted.URIs) > maxSubscriptions:
		x.refuse(errSubscriptions)
		return
	case !x.reply.canStream:
		x.refuse(errAccept)
		return
	}
	m := newMailbox(*wanted)
	t.mu.Lock()
	t.mailboxes[m] = struct{}{}
	t.mu.Unlock()
	defer t.closeMailbox(m)

	wanted.URIs = slices.DeleteFunc(wanted.URIs, func(uri string) bool { return t.subscribe(x.ctx, m, uri) != nil })
	meta := subscriptionMeta{mcp.MetaKeySubscriptionID: x.ID}
	if x.reply.send(notification("notifications/subscriptions/acknowledged", noticeParams{Meta: meta, Accepted: wanted})) != nil {
		return
	}
	x.deliver(m, meta)
	if errors.Is(context.Cause(x.ctx), errEnded) {
		_ = x.reply.answer(http.StatusOK, x.ID, "result", withMember(encode(noticeParams{Meta: meta}), complete))
	}
}
