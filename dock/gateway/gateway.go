// Package gateway serves a stack as one MCP server over streamable HTTP, in
// every revision from 2024-11-05 to 2026-07-28. It is the protocol only: whoever
// mounts it checks the token, Origin and Host, and says what they grant.
//
//	g := gateway.New(log)
//	defer g.Close()
//	g.Serve(w, r, gateway.Stack{Path: path, AwaitLists: await}, grant)
//
// A tool call goes from its raw bytes to the stack's [call.Path] and back
// (toolcall.go). The MCP SDK answers other requests one by one (sdk.go).
// Sessions are kept here, since the SDK's cost goroutines and cannot carry a raw call.
package gateway

import (
	"context"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"sleevedock/dock/call"
)

// A Grant is what one credential may do with one stack.
type Grant struct {
	Stack    string
	Caller   string // for events: "token:NAME" or "stdio"
	ID       string // sessions belong to it
	Builtins bool   // the sleeve's built-in tools and the workspace's servers are served too
	// Alive ends when the grant is revoked or expires, or its stack stops, and so do
	// its sessions, streams and calls. Every request of a grant has the same one.
	Alive context.Context
}

// A Stack is what a gateway serves.
type Stack struct {
	Path *call.Path
	// AwaitLists returns once the servers have listed their tools or failed to, or ctx ends.
	AwaitLists func(ctx context.Context)
}

const (
	maxBodyBytes     = 16 << 20
	maxSessions      = 1024 // for each grant
	maxExchanges     = 4096 // open requests and streams, for each grant
	maxQuestions     = 256  // unanswered elicitations, for each grant
	maxSubscriptions = 1024 // for each session or listening request

	listWait     = 20 * time.Second // within the 30 seconds that clients commonly give a server to start
	answerWait   = 15 * time.Minute // for a client to come back to a call that asked it a question
	writeTimeout = 30 * time.Second // for a client to take one message
)

// A Gateway serves any number of stacks. It is safe for concurrent use.
type Gateway struct {
	log         *slog.Logger
	sdk         http.Handler
	sessionIdle time.Duration // how long an unused session lasts
	heartbeat   time.Duration // the longest silence on a stream

	mu      sync.RWMutex
	tenants map[tenantKey]*tenant // nil once closed
	keepers sync.WaitGroup
}

// New returns a gateway, to be closed.
func New(log *slog.Logger) *Gateway {
	return &Gateway{
		log: log, sdk: newSDKHandler(), tenants: map[tenantKey]*tenant{},
		sessionIdle: 12 * time.Hour, heartbeat: 10 * time.Second,
	}
}

// Close ends every session, stream and call.
func (g *Gateway) Close() {
	g.mu.Lock()
	for _, t := range g.tenants {
		t.end()
	}
	g.tenants = nil
	g.mu.Unlock()
	g.keepers.Wait()
}

// Serve answers one HTTP request to a stack's endpoint.
func (g *Gateway) Serve(w http.ResponseWriter, r *http.Request, stack Stack, grant Grant) {
	x := &exchange{request: r, reply: reply{w: w, heartbeat: g.heartbeat, canStream: acceptsStream(r)}}
	if x.tenant = g.tenant(stack, grant); x.tenant == nil {
		x.refuse(errEnded)
		return
	}
	switch hasSession := r.Header.Get(sessionHeader) != ""; {
	case r.Method == http.MethodPost:
		x.post()
	case r.Method == http.MethodGet && hasSession:
		x.run((*exchange).streamSession)
	case r.Method == http.MethodDelete && hasSession:
		x.run((*exchange).deleteSession)
	default:
		w.Header().Set("Allow", http.MethodPost)
		x.refuse(errMethod)
	}
}

// tenant returns what is kept for a grant, or nil if the grant or the gateway has ended.
func (g *Gateway) tenant(stack Stack, grant Grant) *tenant {
	if grant.Alive.Err() != nil {
		return nil
	}
	key := tenantKey{stack.Path, grant.ID}
	g.mu.RLock()
	t := g.tenants[key]
	g.mu.RUnlock()
	if t.alive() {
		return t
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	if t := g.tenants[key]; t.alive() || g.tenants == nil {
		return t
	}
	fresh := newTenant(g, stack, grant)
	g.tenants[key] = fresh
	g.keepers.Go(func() {
		fresh.keep()
		g.mu.Lock()
		defer g.mu.Unlock()
		if g.tenants[key] == fresh {
			delete(g.tenants, key)
		}
	})
	return fresh
}
