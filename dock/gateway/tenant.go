package gateway

import (
	"context"
	"sync"
	"time"

	"sleevedock/dock/call"
)

type tenantKey struct {
	path  *call.Path
	grant string
}

// A tenant is all that is kept for one grant. No request can reach another's.
type tenant struct {
	Stack
	gateway      *Gateway
	grant        Grant
	ctx          context.Context
	end          context.CancelFunc
	stopWatching func()
	workers      sync.WaitGroup // open exchanges, and the calls that outlive theirs

	mu        sync.Mutex
	sessions  map[string]*session
	exchanges map[*exchange]struct{}
	mailboxes map[*mailbox]struct{}
	questions map[string]*question
}

func newTenant(g *Gateway, stack Stack, grant Grant) *tenant {
	t := &tenant{
		Stack: stack, gateway: g, grant: grant,
		sessions: map[string]*session{}, exchanges: map[*exchange]struct{}{},
		mailboxes: map[*mailbox]struct{}{}, questions: map[string]*question{},
	}
	t.ctx, t.end = context.WithCancel(grant.Alive)
	t.stopWatching = stack.Path.Watch(t.announce)
	return t
}

func (t *tenant) alive() bool { return t != nil && t.ctx.Err() == nil }

// keep expires sessions until the tenant ends, and then ends all that it holds.
func (t *tenant) keep() {
	sweep := time.NewTicker(t.gateway.sessionIdle / 12)
	defer sweep.Stop()
	for t.alive() {
		select {
		case now := <-sweep.C:
			t.dropSessions(func(s *session) bool { return s.busy == 0 && now.Sub(s.used) >= t.gateway.sessionIdle })
		case <-t.ctx.Done():
		}
	}
	t.stopWatching()
	t.interrupt(errEnded, func(*exchange) bool { return true })
	t.workers.Wait()
	t.dropSessions(func(*session) bool { return true })
}

// enter admits an exchange, and finds the session that it names, if any.
func (t *tenant) enter(x *exchange, sessionID string) *fault {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch x.session = t.sessions[sessionID]; {
	case !t.alive():
		return errEnded
	case sessionID != "" && x.session == nil:
		return errNoSession
	case len(t.exchanges) >= maxExchanges && x.isRequest():
		return errBusy
	case x.session != nil:
		x.session.busy++
		x.abilities = x.session.abilities
	}
	t.exchanges[x] = struct{}{}
	t.workers.Add(1)
	return nil
}

func (t *tenant) leave(x *exchange) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.exchanges, x)
	if x.session != nil {
		x.session.busy--
		x.session.used = time.Now()
	}
	t.workers.Done()
}

// interrupt cancels the open exchanges that match.
func (t *tenant) interrupt(cause error, matches func(*exchange) bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for x := range t.exchanges {
		if matches(x) {
			x.cancel(cause)
			x.reply.hurry()
		}
	}
}
