package gateway

import (
	"context"
	"maps"
	"slices"
)

const (
	methodSubscribe   = "resources/subscribe"
	methodUnsubscribe = "resources/unsubscribe"
)

var errSubscriptions = invalidParams("a client may subscribe to %d resources; unsubscribe from some", maxSubscriptions)

// subscribe adds a resource to a mailbox. The path counts subscriptions, so a
// mailbox holds exactly one for each of its URIs, however often its client asks.
func (t *tenant) subscribe(ctx context.Context, m *mailbox, uri string) error {
	_, err := t.Path.Ask(ctx, t.grant.Caller, methodSubscribe, encode(noticeParams{URI: uri}))
	if err != nil {
		return err
	}
	m.mu.Lock()
	added := m.uris != nil && !m.uris[uri]
	if added && len(m.uris) >= maxSubscriptions {
		added, err = false, errSubscriptions.wire()
	}
	if added {
		m.uris[uri] = true
	}
	m.mu.Unlock()
	if !added {
		t.release(uri)
	}
	return err
}

func (t *tenant) unsubscribe(m *mailbox, uri string) {
	m.mu.Lock()
	held := m.uris[uri]
	delete(m.uris, uri)
	m.mu.Unlock()
	if held {
		t.release(uri)
	}
}

func (t *tenant) closeMailbox(m *mailbox) {
	t.mu.Lock()
	delete(t.mailboxes, m)
	t.mu.Unlock()
	m.mu.Lock()
	uris := m.uris
	m.uris = nil
	m.mu.Unlock()
	t.release(slices.Collect(maps.Keys(uris))...)
}

// release ends subscriptions, also for a client that has gone.
func (t *tenant) release(uris ...string) {
	for _, uri := range uris {
		if _, err := t.Path.Ask(context.Background(), t.grant.Caller, methodUnsubscribe, encode(noticeParams{URI: uri})); err != nil {
			t.gateway.log.Warn("ending a subscription", "stack", t.grant.Stack, "error", err)
		}
	}
}
