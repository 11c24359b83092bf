// Package mcpclient keeps a connection to one MCP server, local or remote, and
// delivers each tool call to it at most once.
//
//	client := mcpclient.Start(mcpclient.Config{Remote: remote, Timeout: time.Minute, AutoReconnect: true})
//	defer client.Close(ctx)
//	reply := client.Call(ctx, mcpclient.Call{Tool: "search", Arguments: arguments})
//
// A [Reply] says what is known: the server answered, it certainly did not run
// the call, or it may have. deliver.go holds the one decision to send again.
//
// The MCP SDK does the handshake, over a transport of ours: stdio, streamable
// HTTP or legacy SSE. A tool call bypasses it, as raw JSON both ways.
//
// The rest of MCP is raw JSON too: [Client.List] has resources, templates and
// prompts, [Client.Ask] reads them, and [Client.Subscribe] follows a resource.
//
// A remote server that wants OAuth gets its token from a [signin.Account].
//
// Errors and output may quote the server, and nothing here masks them.
package mcpclient

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"time"

	"sleevedock/mcpclient/signin"
)

// Config describes a server. Exactly one of Remote and Launch is set.
type Config struct {
	Remote *Remote
	// Launch starts a local server. It may take minutes: the handshake's clock
	// starts when it returns. Its context bounds the start only.
	Launch func(context.Context) (Process, error)
	// Timeout bounds a call, including any wait for the server. Each report of
	// progress starts it again, up to ten times Timeout in all. Zero means a minute.
	Timeout time.Duration
	// Known holds the definitions of the tools that the server had last time.
	// They stand in Status.Tools until it lists its own.
	Known []json.RawMessage
	// Lazy leaves a local server stopped until its first call. With no Known tools
	// it is started once before that, to list them.
	Lazy bool
	// AutoReconnect keeps trying after a failure; without it the state is Failed.
	AutoReconnect bool
	// Elicitation tells the server that it may put questions to callers.
	// Without it, Call.Elicit is never used.
	Elicitation bool
	// Output receives the server's log messages, and the lines on its stdout
	// that are not protocol: whole lines, one Write at a time.
	Output io.Writer
	// OnChange is called, with no lock held, after the Status has changed.
	OnChange func()
}

// A Process is a running local server: Read is its stdout and Write its stdin.
// Close ends it, and unblocks Read, Write and Wait.
type Process interface {
	io.ReadWriteCloser
	SetWriteDeadline(time.Time) error
	Wait() error
}

// Remote is a server reached over HTTP. URL and Header may hold keys.
type Remote struct {
	URL       *url.URL
	Header    http.Header
	Transport *http.Transport // cloned, never changed
	Protocol  Protocol
	// Account, if set, supplies the bearer token. Its Resource is URL.
	Account *signin.Account
}

// A Protocol is a way to carry MCP over HTTP.
type Protocol string

const (
	Detect     Protocol = ""     // Streamable, or LegacySSE where the server refuses that
	Streamable Protocol = "http" // since 2025-03-26
	LegacySSE  Protocol = "sse"  // of 2024-11-05
)

// State is how a Client stands with its server.
type State string

const (
	Starting State = "starting" // the first attempt has not ended
	Idle     State = "idle"     // lazy, and not yet called
	Ready    State = "ready"
	Retrying State = "retrying" // down, and being tried again
	Failed   State = "failed"   // down for good: closed, or AutoReconnect is off
	// NeedsSignIn waits for a person and then [Client.Retry]. Calls are not sent,
	// unless the token only lacked a scope for one of them.
	NeedsSignIn State = "needs_sign_in"
)

// Status is a snapshot of a Client. Its Tools are shared, and must not be changed.
type Status struct {
	State State
	Err   error  // why the server is down
	Tools []Tool // the last list, sorted by name; kept while the server is down
	// Listed says that Tools came from the server, and not from Config.Known.
	Listed bool
	// ListErr is why the last refresh of Tools failed. The list before it is kept.
	ListErr error
}

// A Tool is one entry of a server's list, however odd: its Name may be empty or
// repeated. Entries of one name keep the server's order.
type Tool struct {
	Name       string
	Definition json.RawMessage // the whole MCP tool object, as the server wrote it
	ReadOnly   bool            // the server's own claim
	// Flaw, if set, is why the protocol forbids using the tool. A call to it is not sent.
	Flaw string
}

// A Call names a tool as its server does. Empty Arguments stand for {}.
type Call struct {
	Tool      string
	Arguments json.RawMessage
	// OnProgress may be nil. It is called one report at a time, and never after
	// the call has returned. While it is slow, reports past 256 are dropped.
	OnProgress func(Progress)
	// OnLog is like OnProgress, for the params of the server's log messages about the call.
	OnLog func(params json.RawMessage)
	// Elicit, which may be nil, answers the params of an elicitation/create with an
	// ElicitResult, while the timeout stands still. It must return when its context ends.
	Elicit func(ctx context.Context, params json.RawMessage) (json.RawMessage, error)
	// Meta is empty, or a JSON object whose members join the request's _meta.
	Meta json.RawMessage
	// Caller keeps the questions of a call that was given up from reaching another caller.
	Caller string
	// Admit, which may be nil, is asked before each send, with the tool as that
	// session lists it (zero if it does not). An error ends the call as NotSent.
	Admit func(Tool) error

	method       string // set by Ask, with params
	params       []byte
	continuation []byte // the members that answer an input_required result, each after a comma
}

// Ask sends a request that is not a tool call, such as resources/read, by the rules of Call.
// name is the URI or prompt that it is about, if its method has one. params has no _meta.
func (c *Client) Ask(ctx context.Context, caller, method, name string, params json.RawMessage) Reply {
	return c.Call(ctx, Call{Caller: caller, Tool: name, method: method, params: params})
}

// Progress is a server's report on a call under way. Total is 0 when unknown.
type Progress struct {
	Progress, Total float64
	Message         string
}

// Delivery is what is known of a call's fate.
type Delivery int

const (
	Answered Delivery = iota // the server replied, with a result or an error
	NotSent                  // the call certainly did not run
	Unknown                  // the call may have run
)

func (d Delivery) String() string {
	return [...]string{"answered", "not sent", "unknown"}[d]
}

// A Reply is the end of a call. It has either a Result or an Err.
type Reply struct {
	Delivery Delivery
	// Result is the result, a valid JSON object with its bytes untouched.
	Result json.RawMessage
	// Err is the server's *jsonrpc.Error when Answered, and otherwise the cause.
	Err error
}
