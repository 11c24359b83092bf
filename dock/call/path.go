// Package call is the one path that every tool call of a stack takes, whoever
// makes it: filter, approve, stop a blind retry, deliver at most once, mask, cut,
// event. Start at [Path.Call].
//
//	path := call.NewPath("triage", events)
//	path.Update(call.Config{Servers: servers, Masker: masker, MaxResultChars: 20000})
//	result := path.Call(ctx, call.Request{Caller: "cli", Tool: "memory__read_graph"})
//
// Call Update again whenever a server, its tools or the keys change.
// Arguments and results stay raw JSON throughout, so that large numbers and
// unknown fields survive. Nothing that leaves this package holds a known key.
//
// For a gateway, [Path.List] and [Path.Ask] carry resources and prompts by the
// same rules, and [Path.Watch] reports changes.
//
// The path answers three tools itself, so that nothing is lost to a limit:
// read_result has the rest of a result that was cut, and find_tools and
// call_tool reach the tools that are too many to list.
package call

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"sleevedock/mcpclient"
	"sleevedock/observe"
)

// A Path carries the calls of one stack. It is safe for concurrent use.
type Path struct {
	stack  string
	events *observe.Log

	updating sync.Mutex // keeps an older table from replacing a newer one
	table    atomic.Pointer[table]
	guard    guard
	desk     desk
	shelf    shelf

	lists         lists
	links         links
	subscriptions subscriptions
	watchers      watchers
}

// A Request is one tool call.
type Request struct {
	Caller, Run string          // for events; the retry guard goes by Caller
	Tool        string          // as listed by Tools, or found by find_tools
	Arguments   json.RawMessage // a JSON object, not to be changed during the call; empty stands for {}
	Full        bool            // do not cut the result
	NoBuiltins  bool            // the sleeve's tools, and the workspace's servers, do not exist for this caller
	// OnProgress, which may be nil, gets the server's reports, masked.
	OnProgress func(mcpclient.Progress)
	// OnLog, which may be nil, gets the params of the server's log messages about this call, masked.
	OnLog func(params json.RawMessage)
	// Elicit gets the params of the server's elicitation/create, masked, and returns the
	// ElicitResult. It must return when its context ends. If it is nil, the server is declined.
	Elicit func(ctx context.Context, params json.RawMessage) (json.RawMessage, error)
	// Meta is empty, or the caller's _meta object. The server gets it without the
	// protocol's own members, and not at all if the call needs approval.
	Meta json.RawMessage

	// ID and Since, where set, name the call and say when it was first made. A call
	// made again with them after a restart waits under the same approval id and deadline.
	ID    string
	Since time.Time
	// OnWait, which may be nil, is told when the call starts to wait for approval.
	OnWait func(Approval)
	// BeforeSend, which may be nil, runs once nothing else stands between the call
	// and its server. If it fails, the call is not sent.
	BeforeSend func(context.Context) error
	// Deny, where set, is the caller's own reason to deny the call.
	Deny string
}

// NewPath returns a path with no tools yet.
func NewPath(stack string, events *observe.Log) *Path {
	p := &Path{stack: stack, events: events}
	p.lists.merged, p.links.owners, p.subscriptions.byURI = map[Kind]*merged{}, map[link]owned{}, map[string]*subscription{}
	p.Update(Config{})
	return p
}

// Update rebuilds the tool table from each client's status.
// Calls in flight finish with the table that they started with.
func (p *Path) Update(config Config) {
	p.updating.Lock()
	defer p.updating.Unlock()
	p.install(newTable(config, p.table.Load()))
}

// install puts a table to use, and tells the watchers what that changes. It needs p.updating.
func (p *Path) install(t *table) {
	before := p.table.Swap(t)
	for _, s := range t.sources {
		if s.Client != nil {
			s.Client.OnListChange(p.relist)
		}
		if s.news {
			p.events.Record(observe.Event{Kind: observe.ToolChanged, Stack: p.stack, Server: s.Name})
		}
	}
	same := func(a, b Tool) bool { return bytes.Equal(a.Definition, b.Definition) }
	if before != nil && (!slices.EqualFunc(before.tools, t.tools, same) || !slices.EqualFunc(before.bare.tools, t.bare.tools, same)) {
		p.watchers.tell(Change{Tools: true})
	}
	p.relist()
	p.resubscribe()
}

// Tools returns the tools that are listed, sorted by name. The caller must not change them.
func (p *Path) Tools() []Tool { return p.table.Load().tools }

// ToolsWithoutBuiltins is Tools for a caller whose requests have NoBuiltins.
func (p *Path) ToolsWithoutBuiltins() []Tool { return p.table.Load().bare.tools }

// Close ends every wait for approval as not sent, lets no other begin, and
// forgets the results that were cut. Calls in flight finish.
func (p *Path) Close() {
	p.desk.close()
	p.shelf.clear()
}

// Call runs a tool at most once. Every failure is a Result that a model can
// read, and every call records one start and one end event.
func (p *Path) Call(ctx context.Context, request Request) Result {
	began := time.Now()
	request = p.Unwrap(request)
	table, route := p.resolve(ctx, request.Tool)
	if request.NoBuiltins && route.server.ofSleeve() && route.answer == nil {
		route = unlisted(request.Tool, nil)
	}

	event := observe.Event{
		Kind: observe.CallStart, Stack: p.stack, Server: route.server.Name, Tool: route.eventName,
		Caller: request.Caller, Run: request.Run, ArgumentBytes: len(request.Arguments),
	}
	event.Call = p.events.Record(event)

	route.refusal = route.check(request, table.config.Masker)
	if route.refusal == nil && route.needsApproval {
		request.Meta = nil // the server gets only what the person was shown
		table, route = p.approve(ctx, table, route, request, event)
	}
	result := p.run(ctx, table, route, request)
	p.links.note(request.Caller, route.server.Name, route.tool, result.JSON)

	event.Kind, event.Outcome, event.Duration = observe.CallEnd, result.Outcome, observe.Duration(time.Since(began))
	event.ResultChars, event.Cut = result.chars, result.cut
	p.events.Record(event)
	return result
}

// run refuses the call, answers it or delivers it.
func (p *Path) run(ctx context.Context, t *table, route route, request Request) Result {
	shape := p.shapeFor(t, route.server)
	if request.Full {
		shape.limit = math.MaxInt
	}

	switch {
	case route.refusal != nil:
		return shape.failure(route.refusal.outcome, route.refusal.reason)
	case route.answer != nil && request.NoBuiltins:
		return route.answer(t.bare, request.Arguments, shape)
	case route.answer != nil:
		return route.answer(t, request.Arguments, shape)
	case route.readOnly:
		return deliver(ctx, route, request, shape)
	}
	flight := p.guard.admit(ctx, route, request)
	if flight == nil {
		return shape.failure(observe.Denied, repeatReason)
	}
	result := deliver(ctx, route, request, shape)
	p.guard.land(flight, result.Outcome)
	return result
}

func (p *Path) shapeFor(t *table, server Server) shape {
	return shape{masker: t.config.Masker, limit: t.config.MaxResultChars, credentials: server.Credentials, shelf: &p.shelf, path: p}
}

// deliver sends the call, and masks and cuts whatever comes of it.
func deliver(ctx context.Context, route route, request Request, shape shape) Result {
	if request.BeforeSend != nil {
		if err := request.BeforeSend(ctx); err != nil {
			return shape.failure(observe.NotSent, err.Error())
		}
	}
	reply := route.server.Client.Call(ctx, mcpclient.Call{
		Tool: route.tool, Arguments: request.Arguments, Meta: request.Meta, Caller: request.Caller, Admit: route.admit,
		OnProgress: shape.progress(request.OnProgress), OnLog: shape.log(request.OnLog), Elicit: shape.elicit(request.Elicit),
	})
	shape = shape.renewed()
	switch {
	case reply.Delivery == mcpclient.NotSent:
		return shape.failure(observe.NotSent, fmt.Sprintf("server %s: %v", route.server.Name, reply.Err))
	case reply.Delivery == mcpclient.Unknown:
		return shape.failure(observe.Unknown, fmt.Sprintf("server %s: %v", route.server.Name, reply.Err))
	case reply.Err != nil:
		return shape.failure(observe.ToolError, describeError(reply.Err))
	}
	return shape.result(reply.Result)
}
