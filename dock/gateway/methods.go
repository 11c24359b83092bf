package gateway

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"sleevedock/dock/call"
)

// A method answers a request that the SDK has checked.
type method func(x *exchange, params mcp.Params) (members, error)

// members are those of a result. Their values stay raw, as the SDK's types lose large numbers and unknown fields.
type members map[string]jsontext.Value

// methods are those that go through the SDK, which itself answers the ones that are nil.
var methods = map[string]method{
	methodInitialize:           nil,
	"server/discover":          nil,
	"ping":                     nil,
	"logging/setLevel":         setLevel,
	"tools/list":               listTools,
	"prompts/list":             list(call.Prompts),
	"resources/list":           list(call.Resources),
	"resources/templates/list": list(call.Templates),
	"resources/read":           readResource,
	"prompts/get":              ask,
	"completion/complete":      ask,
	methodSubscribe:            subscribe,
	methodUnsubscribe:          unsubscribe,
}

// uncached keeps a result out of caches: it is for one grant, and a spec or a key can change it at any time.
func (x *exchange) uncached(result members) members {
	if x.modern {
		result["ttlMs"], result["cacheScope"] = jsontext.Value("0"), jsontext.Value(`"private"`)
	}
	return result
}

// listing waits a while for servers that are starting, since some clients list only once.
func (x *exchange) listing(member string, entries func() ([]json.RawMessage, error)) (members, error) {
	if gjson.GetBytes(x.body, "params.cursor").Str != "" {
		return nil, invalidParams("the cursor is not from here: a list has one page").wire()
	}
	ctx, cancel := context.WithTimeout(x.ctx, listWait)
	defer cancel()
	x.tenant.AwaitLists(ctx)
	all, err := entries()
	return x.uncached(members{member: encode(all)}), err
}

func listTools(x *exchange, _ mcp.Params) (members, error) {
	return x.listing("tools", func() (definitions []json.RawMessage, _ error) {
		for _, tool := range x.tenant.tools() {
			definitions = append(definitions, tool.Definition)
		}
		return definitions, nil
	})
}

func list(kind call.Kind) method {
	return func(x *exchange, _ mcp.Params) (members, error) {
		return x.listing(string(kind), func() ([]json.RawMessage, error) { return x.tenant.Path.List(x.ctx, kind) })
	}
}

// ask puts the request to the server that owns what it names.
func ask(x *exchange, _ mcp.Params) (members, error) {
	result, err := x.tenant.Path.Ask(x.ctx, x.tenant.grant.Caller, x.Method, []byte(gjson.GetBytes(x.body, "params").Raw))
	return membersOf(result), err
}

// readResource gives a missing resource the code that its revision has for one.
func readResource(x *exchange, params mcp.Params) (members, error) {
	result, err := ask(x, params)
	if missing, ok := errors.AsType[*jsonrpc.Error](err); ok && x.modern && missing.Code == call.CodeResourceNotFound {
		err = &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: missing.Message, Data: missing.Data}
	}
	return x.uncached(result), err
}

func setLevel(x *exchange, _ mcp.Params) (members, error) {
	return members{}, x.setLogLevel(gjson.GetBytes(x.body, "params.level").Str)
}

func subscribe(x *exchange, params mcp.Params) (members, error) {
	if x.session == nil {
		return nil, invalidParams("a subscription needs a session; initialize first").wire()
	}
	return members{}, x.tenant.subscribe(x.ctx, x.session.mailbox, params.(*mcp.SubscribeParams).URI)
}

func unsubscribe(x *exchange, params mcp.Params) (members, error) {
	if x.session != nil {
		x.tenant.unsubscribe(x.session.mailbox, params.(*mcp.UnsubscribeParams).URI)
	}
	return members{}, nil
}
