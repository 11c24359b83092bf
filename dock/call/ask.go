package call

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/tidwall/gjson"

	"sleevedock/mcpclient"
	"sleevedock/observe"
)

// CodeResourceNotFound is MCP's code, before 2026-07-28, for a URI that leads nowhere.
const CodeResourceNotFound = -32002

// Ask takes resources/read, prompts/get, completion/complete, resources/subscribe or
// resources/unsubscribe to the server that it concerns, and returns the result, masked
// and cut. Subscriptions are counted, so each needs one unsubscribe. An error is a *jsonrpc.Error.
func (p *Path) Ask(ctx context.Context, caller, method string, params json.RawMessage) (json.RawMessage, error) {
	asked := gjson.ParseBytes(params)
	if !json.Valid(params) || !asked.IsObject() {
		return nil, rpcError(jsonrpc.CodeInvalidParams, "the params must be a JSON object")
	}
	switch uri := asked.Get("uri").Str; method {
	case "resources/read":
		owner, err := p.findResource(ctx, caller, uri)
		return p.fetch(ctx, caller, method, owner, err, object("uri", owner.key), func(raw []byte, s shape) (json.RawMessage, Result) {
			return s.contents(raw, uri)
		})
	case "prompts/get":
		owner, err := p.findPrompt(ctx, asked.Get("name").Str)
		return p.fetch(ctx, caller, method, owner, err, with(object("name", owner.key), asked, "arguments"), func(raw []byte, s shape) (json.RawMessage, Result) {
			return s.messages(raw)
		})
	case "completion/complete":
		return p.complete(ctx, caller, asked)
	case "resources/subscribe":
		if err := p.subscribe(ctx, caller, uri); err != nil {
			return nil, err
		}
		return json.RawMessage("{}"), nil
	case "resources/unsubscribe":
		p.subscriptions.release(uri)
		return json.RawMessage("{}"), nil
	}
	return nil, rpcError(jsonrpc.CodeMethodNotFound, "the dock does not offer this method")
}

// A reshape masks and cuts a server's result. With no JSON, the Result says why.
type reshape func(raw []byte, s shape) (json.RawMessage, Result)

// fetch gets a resource or a prompt, unless lost says why it has no owner.
// It leaves the events of a call, with the method in place of a tool.
func (p *Path) fetch(ctx context.Context, caller, method string, owner owned, lost error, params string, reshape reshape) (json.RawMessage, error) {
	began := time.Now()
	event := observe.Event{Kind: observe.CallStart, Stack: p.stack, Server: owner.server, Tool: method, Caller: caller, ArgumentBytes: len(params)}
	event.Call = p.events.Record(event)
	event.Kind, event.Outcome = observe.CallEnd, observe.Denied
	defer func() {
		event.Duration = observe.Duration(time.Since(began))
		p.events.Record(event)
	}()
	if lost != nil {
		return nil, lost
	}
	raw, s, failure := p.send(ctx, caller, method, owner, params)
	if failure != nil {
		event.Outcome = failure.outcome
		return nil, failure.err
	}
	answer, result := reshape(raw, s)
	event.Outcome, event.ResultChars, event.Cut = result.Outcome, result.chars, result.cut
	if answer == nil {
		return nil, rpcError(jsonrpc.CodeInternalError, "%s", result.Text())
	}
	p.links.note(caller, owner.server, "", result.JSON)
	return answer, nil
}

type askFailure struct {
	outcome observe.Outcome
	err     *jsonrpc.Error
}

// send returns the server's own result, and the shape to bring it to.
func (p *Path) send(ctx context.Context, caller, method string, owner owned, params string) ([]byte, shape, *askFailure) {
	t := p.table.Load()
	server := t.source(owner.server)
	if server == nil || server.Client == nil {
		return nil, shape{}, &askFailure{observe.NotSent, rpcError(jsonrpc.CodeInternalError, "server %s is not started; see `dock status`", owner.server)}
	}
	s := p.shapeFor(t, server.Server)
	if err := checkArguments([]byte(params), s.masker); err != nil {
		return nil, s, &askFailure{observe.Denied, s.rpcError(rpcError(jsonrpc.CodeInvalidParams, "%v", err), owner.server)}
	}
	reply := server.Client.Ask(ctx, caller, method, owner.key, json.RawMessage(params))
	s = s.renewed()
	if reply.Err == nil {
		return reply.Result, s, nil
	}
	outcomes := [...]observe.Outcome{mcpclient.Answered: observe.ToolError, mcpclient.NotSent: observe.NotSent, mcpclient.Unknown: observe.Unknown}
	return nil, s, &askFailure{outcomes[reply.Delivery], s.rpcError(reply.Err, owner.server)}
}

func (p *Path) findPrompt(ctx context.Context, name string) (owned, error) {
	if owner, listed := p.list(ctx, Prompts).owners[name]; listed {
		return owner, nil
	}
	return owned{}, rpcError(jsonrpc.CodeInvalidParams, "this stack has no such prompt; use a name from its list of prompts")
}

// findResource gives a URI to the first server that lists it, else to the one
// that last gave this caller a link to it, else to the first with a template that fits.
func (p *Path) findResource(ctx context.Context, caller, uri string) (owned, error) {
	if uri == "" || len(uri) > maxURI {
		return owned{}, rpcError(jsonrpc.CodeInvalidParams, "the uri must be a string of at most %d KiB", maxURI>>10)
	}
	if owner, listed := p.list(ctx, Resources).owners[uri]; listed {
		return owner, nil
	}
	if owner := p.links.owner(caller, uri); p.table.Load().source(owner.server).reaches(owner) {
		return owner, nil
	}
	for _, owner := range p.list(ctx, Templates).templates {
		if fits(owner.key, uri) {
			return owned{server: owner.server, key: uri}, nil
		}
	}
	notFound := rpcError(CodeResourceNotFound, "no server of this stack offers that resource; use a listed URI or template, or a link from a tool. "+
		"`dock status` says if a server's are withheld")
	notFound.Data = json.RawMessage(object("uri", p.table.Load().config.Masker.Mask(uri)))
	return owned{}, notFound
}

// complete leaves no event, since a client asks at each keystroke.
func (p *Path) complete(ctx context.Context, caller string, asked gjson.Result) (json.RawMessage, error) {
	owner, ref, err := p.findReference(ctx, caller, asked.Get("ref"))
	if err != nil {
		return nil, err
	}
	if server := p.table.Load().source(owner.server); server == nil || !server.shares || !server.Client.Completes() {
		return json.RawMessage(`{"completion":{"values":[]}}`), nil
	}
	params := with(with(`{"ref":`+ref+`}`, asked, "argument"), asked, "context")
	raw, s, failure := p.send(ctx, caller, "completion/complete", owned{server: owner.server}, params)
	if failure != nil {
		return nil, failure.err
	}
	return s.completion(raw), nil
}

// findReference returns whose prompt or resource ref is, and ref as that server knows it.
func (p *Path) findReference(ctx context.Context, caller string, ref gjson.Result) (owner owned, own string, err error) {
	switch ref.Get("type").Str {
	case "ref/prompt":
		owner, err = p.findPrompt(ctx, ref.Get("name").Str)
		return owner, prepend(`"type":"ref/prompt"`, object("name", owner.key)), err
	case "ref/resource":
		owner, listed := p.list(ctx, Templates).owners[ref.Get("uri").Str]
		if !listed {
			owner, err = p.findResource(ctx, caller, ref.Get("uri").Str)
		}
		return owner, prepend(`"type":"ref/resource"`, object("uri", owner.key)), err
	}
	return owned{}, "", rpcError(jsonrpc.CodeInvalidParams, `the type of ref must be "ref/prompt" or "ref/resource"`)
}

// object returns a JSON object with one string.
func object(name, text string) string {
	return `{"` + name + `":` + string(appendQuoted(nil, []byte(text))) + "}"
}

// with adds to object a member of from, if it has one.
func with(object string, from gjson.Result, name string) string {
	if value := from.Get(name); value.Type != gjson.Null {
		return prepend(`"`+name+`":`+value.Raw, object)
	}
	return object
}

func rpcError(code int64, format string, args ...any) *jsonrpc.Error {
	return &jsonrpc.Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// rpcError masks and cuts a server's error, or what stood in the way of its answer.
func (s shape) rpcError(cause error, server string) *jsonrpc.Error {
	answer, answered := errors.AsType[*jsonrpc.Error](cause)
	if !answered {
		answer = rpcError(jsonrpc.CodeInternalError, "server %s: %v", server, cause)
	}
	s.limit = max(s.limit, minExplanationChars)
	masked := &jsonrpc.Error{Code: answer.Code, Message: s.failure(observe.ToolError, answer.Message).Text()}
	if data, passes := s.value(answer.Data); passes && len(data) <= s.limit {
		masked.Data = data
	}
	return masked
}
