package call

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"sleevedock/mcpclient"
)

// maxSubscriptions bounds the URIs that a stack follows.
const maxSubscriptions = 256

// subscriptions lets all who follow a URI share one subscription at its server.
type subscriptions struct {
	mu    sync.Mutex
	byURI map[string]*subscription // as callers see it
}

type subscription struct {
	owner     owned
	followers int
	client    *mcpclient.Client       // nil while its server is out of reach
	upstream  *mcpclient.Subscription // likewise
}

func (p *Path) subscribe(ctx context.Context, caller, uri string) error {
	owner, err := p.findResource(ctx, caller, uri)
	if err != nil {
		return err
	}
	t := p.table.Load()
	server := t.source(owner.server)
	if server == nil || server.Client == nil {
		return rpcError(jsonrpc.CodeInternalError, "server %s is not started; see `dock status`", owner.server)
	}
	upstream, err := p.follow(uri, &subscription{owner: owner})
	if err != nil || upstream == nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(server.Timeout, time.Minute))
	defer cancel()
	// The stack as a whole offers subscriptions, so one that its server will never report on is no error.
	if err := upstream.Await(ctx); err != nil && !errors.Is(err, mcpclient.ErrNoSubscriptions) {
		p.subscriptions.release(uri)
		return p.shapeFor(t, server.Server).rpcError(err, owner.server)
	}
	return nil
}

// follow counts a follower of uri, whose subscription is fresh unless it has one.
func (p *Path) follow(uri string, fresh *subscription) (*mcpclient.Subscription, error) {
	all := &p.subscriptions
	all.mu.Lock()
	defer all.mu.Unlock()
	sub := cmp.Or(all.byURI[uri], fresh)
	if sub == fresh && len(all.byURI) == maxSubscriptions {
		return nil, rpcError(jsonrpc.CodeInvalidRequest, "a stack follows at most %d resources; unsubscribe from some", maxSubscriptions)
	}
	all.byURI[uri] = sub
	sub.followers++
	p.attach(sub)
	return sub.upstream, nil
}

// resubscribe moves each subscription to its server's present client.
func (p *Path) resubscribe() {
	p.subscriptions.mu.Lock()
	defer p.subscriptions.mu.Unlock()
	for _, sub := range p.subscriptions.byURI {
		p.attach(sub)
	}
}

// attach needs p.subscriptions.mu.
func (p *Path) attach(sub *subscription) {
	var client *mcpclient.Client
	server := p.table.Load().source(sub.owner.server)
	if server.reaches(sub.owner) {
		client = server.Client
	}
	if client == sub.client {
		return
	}
	sub.detach()
	if client != nil {
		sub.client, sub.upstream = client, client.Subscribe(sub.owner.key, func(uri string) {
			masked := p.shapeFor(p.table.Load(), server.Server).copier().mask([]byte(uri))
			p.watchers.tell(Change{Updated: []string{string(masked)}})
		})
	}
}

func (sub *subscription) detach() {
	if sub.upstream != nil {
		sub.upstream.Cancel()
	}
	sub.client, sub.upstream = nil, nil
}

func (all *subscriptions) release(uri string) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if sub := all.byURI[uri]; sub != nil {
		if sub.followers--; sub.followers == 0 {
			sub.detach()
			delete(all.byURI, uri)
		}
	}
}
