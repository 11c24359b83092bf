package call

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"sleevedock/mcpclient"
	"sleevedock/observe"
	"sleevedock/sealing"
)

// A route is where a name leads: to a tool, or to a refusal.
type route struct {
	server        Server
	tool          string // the server's own name for it
	eventName     string // tool, fit for an event; empty when no server lists it
	readOnly      bool
	needsApproval bool
	admit         func(mcpclient.Tool) error // nil unless the tool must match its pin
	answer        ownAnswer                  // nil unless the tool is the path's own
	refusal       *refusal
}

// check says why request must not take this route, or returns nil.
func (r route) check(request Request, masker *sealing.Masker) *refusal {
	switch {
	case r.refusal != nil:
		return r.refusal
	case request.Deny != "":
		return &refusal{observe.Denied, request.Deny}
	}
	if err := checkArguments([]byte(request.Arguments), masker); err != nil {
		return &refusal{observe.Denied, err.Error()}
	}
	if err := checkArguments([]byte(request.Meta), masker); err != nil {
		return &refusal{observe.Denied, "its _meta is held to the rules for arguments, and " + err.Error()}
	}
	return nil
}

type refusal struct {
	outcome observe.Outcome
	reason  string
}

var filtered = &refusal{observe.Denied, "the stack's spec leaves this tool out, by `tools` or `blockedTools`"}

// resolve finds the route of name, and the table that it belongs to.
// It waits, up to its timeout, for a starting server that may yet list the name.
func (p *Path) resolve(ctx context.Context, name string) (*table, route) {
	var awaited *mcpclient.Client
	for {
		t := p.table.Load()
		if route, listed := t.routes[name]; listed {
			return t, route
		}
		owner := t.owner(name)
		if owner == nil || owner.status.State != mcpclient.Starting || owner.Client == awaited {
			return t, unlisted(name, owner)
		}
		select {
		case <-owner.Client.Attempted():
			awaited = owner.Client
			p.catchUp(awaited)
		case <-time.After(cmp.Or(owner.Timeout, time.Minute)):
			return t, unlisted(name, owner)
		case <-ctx.Done():
			return t, unlisted(name, owner)
		}
	}
}

// catchUp takes in the end of client's first attempt, unless an Update or another waiting call already has.
func (p *Path) catchUp(client *mcpclient.Client) {
	p.updating.Lock()
	defer p.updating.Unlock()
	t := p.table.Load()
	if slices.ContainsFunc(t.sources, func(s source) bool { return s.Client == client && s.status.State == mcpclient.Starting }) {
		p.install(newTable(t.config, t))
	}
}

// owner returns the server that would list name, judging by its prefix, or nil.
func (t *table) owner(name string) *source {
	var owner *source
	for i := range t.sources {
		s := &t.sources[i]
		// No built-in tool has "__" in its name, so the empty prefix does not catch a mistyped server.
		matches := strings.HasPrefix(name, stem(s.Prefix)) && (s.Prefix != "" || !strings.Contains(name, "__"))
		if matches && (owner == nil || len(s.Prefix) > len(owner.Prefix)) {
			owner = s
		}
	}
	return owner
}

// unlisted explains why name leads nowhere. The name is the caller's own
// text, so it may go back to the caller but never into an event.
func unlisted(name string, owner *source) route {
	if owner == nil || owner.status.State == mcpclient.Ready || owner.status.State == mcpclient.Idle {
		return route{refusal: &refusal{observe.Denied, fmt.Sprintf("this stack has no tool named %q; use a name from its tool list", name)}}
	}
	if !owner.offers(strings.TrimPrefix(name, owner.Prefix)) {
		return route{server: owner.Server, refusal: filtered}
	}
	var reason string
	switch {
	case owner.Client == nil:
		reason = fmt.Sprintf("server %s is not started: %s", owner.Name, cmp.Or(owner.Fault, "see `dock status`"))
	case owner.status.State == mcpclient.Starting:
		reason = fmt.Sprintf("server %s is still starting; try again later", owner.Name)
	default:
		reason = fmt.Sprintf("server %s is down: %v", owner.Name, owner.status.Err)
	}
	return route{server: owner.Server, refusal: &refusal{observe.NotSent, reason}}
}
