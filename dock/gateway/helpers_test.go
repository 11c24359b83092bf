package gateway

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"sleevedock/dock/call"
	"sleevedock/dock/state"
	"sleevedock/internal/testkit/mcptest"
	"sleevedock/mcpclient"
	"sleevedock/observe"
)

const (
	oldRevision = "2025-06-18"
	note        = "note://today"
)

// A rig is a gateway in front of a real path, with the servers "srv" and "dock".
// The URL's path picks a grant; the one named "builtins" has them.
type rig struct {
	t              testing.TB
	gateway        *Gateway
	path           *call.Path
	server, sleeve *mcptest.Server
	url            string
	subscribed     atomic.Int64 // at the server
	asked          atomic.Int64 // runs of the tool "ask"

	mu     sync.Mutex
	grants map[string]Grant
	revoke map[string]context.CancelFunc
}

func newPath(t testing.TB) *call.Path {
	db, err := state.Open(filepath.Join(t.TempDir(), "state.db"))
	check(t, err)
	t.Cleanup(func() { db.Close() })
	events, err := observe.Open(db, slog.New(slog.DiscardHandler))
	check(t, err)
	t.Cleanup(func() { events.Close() })
	return call.NewPath("stack", events)
}

func newRig(t testing.TB, tune ...func(*Gateway)) *rig {
	r := &rig{t: t, path: newPath(t), gateway: New(slog.New(slog.DiscardHandler)), grants: map[string]Grant{}, revoke: map[string]context.CancelFunc{}}
	for _, f := range tune {
		f(r.gateway)
	}
	r.server, r.sleeve = mcptest.Start(t, mcptest.Options{}), mcptest.Start(t, mcptest.Options{})
	r.furnish()

	var config atomic.Pointer[call.Config]
	update := func() {
		if c := config.Load(); c != nil {
			r.path.Update(*c)
		}
	}
	config.Store(&call.Config{Servers: []call.Server{
		{Name: "srv", Prefix: "srv__", Client: r.connect(r.server, update), NeedsApproval: func(tool string, _ bool) bool { return tool == "guarded" }},
		{Name: "dock", Client: r.connect(r.sleeve, update)},
	}})
	update()

	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r.gateway.Serve(w, request, Stack{Path: r.path, AwaitLists: func(context.Context) {}}, r.grant(request.URL.Path[1:]))
	}))
	t.Cleanup(front.Close)
	t.Cleanup(r.gateway.Close)
	r.url = front.URL + "/"
	return r
}

func (r *rig) connect(server *mcptest.Server, onChange func()) *mcpclient.Client {
	address, _ := url.Parse(server.URL())
	client := mcpclient.Start(mcpclient.Config{Remote: &mcpclient.Remote{URL: address, Transport: server.Transport()}, OnChange: onChange, Elicitation: true})
	r.t.Cleanup(func() { client.Close(context.Background()) })
	<-client.Attempted()
	return client
}

func (r *rig) grant(name string) Grant {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, known := r.grants[name]; !known {
		var alive context.Context
		alive, r.revoke[name] = context.WithCancel(context.Background())
		r.grants[name] = Grant{Stack: "stack", Caller: "token:" + name, ID: name, Builtins: name == "builtins", Alive: alive}
	}
	return r.grants[name]
}

func (r *rig) end(grant string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.revoke[grant]()
}

// held counts what the gateway keeps for all grants.
func (r *rig) held() (sessions, exchanges int) {
	r.gateway.mu.RLock()
	defer r.gateway.mu.RUnlock()
	for _, t := range r.gateway.tenants {
		t.mu.Lock()
		sessions, exchanges = sessions+len(t.sessions), exchanges+len(t.exchanges)
		t.mu.Unlock()
	}
	return sessions, exchanges
}

func text(s string) *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: s}}}
}

// furnish gives the server one of everything that a gateway carries.
func (r *rig) furnish() {
	server := mcp.NewServer(&mcp.Implementation{Name: "srv", Version: "1"}, &mcp.ServerOptions{
		SubscribeHandler:   func(context.Context, *mcp.SubscribeRequest) error { r.subscribed.Store(1); return nil },
		UnsubscribeHandler: func(context.Context, *mcp.UnsubscribeRequest) error { r.subscribed.Store(0); return nil },
		CompletionHandler: func(_ context.Context, q *mcp.CompleteRequest) (*mcp.CompleteResult, error) {
			return &mcp.CompleteResult{Completion: mcp.CompletionResultDetails{Values: []string{q.Params.Argument.Value + "da"}}}, nil
		},
	})
	r.server.MCP = server
	for _, name := range []string{"echo", "write", "guarded"} {
		r.server.Add(name)
	}
	const schema = `{"type":"object","properties":{"region":{"type":"string","x-mcp-header":"Region"}}}`
	add := func(name string, run mcp.ToolHandler) {
		server.AddTool(&mcp.Tool{Name: name, InputSchema: json.RawMessage(schema)}, run)
	}
	add("raw", func(_ context.Context, q *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		result := text(string(q.Params.Arguments))
		result.StructuredContent = q.Params.Arguments
		return result, nil
	})
	add("work", func(ctx context.Context, q *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		for _, level := range []mcp.LoggingLevel{"info", "error"} { //nolint:staticcheck // logging is served
			_ = q.Session.Log(ctx, &mcp.LoggingMessageParams{Level: level, Data: "at " + string(level)}) //nolint:staticcheck // as above
		}
		return text("done"), q.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: q.Params.GetProgressToken(), Progress: 1, Total: 2})
	})
	add("ask", r.askTwice)

	read := func(_ context.Context, q *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
		return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{URI: q.Params.URI, Text: "text of " + q.Params.URI}}}, nil
	}
	server.AddResource(&mcp.Resource{Name: "today", URI: note}, read)
	server.AddResourceTemplate(&mcp.ResourceTemplate{Name: "day", URITemplate: "day://{n}"}, read)
	server.AddPrompt(&mcp.Prompt{Name: "greet"}, func(_ context.Context, q *mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
		return &mcp.GetPromptResult{Messages: []*mcp.PromptMessage{{Role: "user", Content: &mcp.TextContent{Text: "Hello " + q.Params.Arguments["who"]}}}}, nil
	})
}

func (r *rig) askTwice(ctx context.Context, q *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	r.asked.Add(1)
	var answers []string
	for _, question := range []string{"first", "second"} {
		answer, err := q.Session.Elicit(ctx, &mcp.ElicitParams{Message: question, RequestedSchema: map[string]any{
			"type": "object", "properties": map[string]any{"word": map[string]any{"type": "string"}},
		}})
		if err != nil {
			return nil, err
		}
		answers = append(answers, fmt.Sprint(answer.Action, " ", answer.Content["word"]))
	}
	return text(strings.Join(answers, ", ")), nil
}

// A peer speaks to the gateway in raw HTTP.
type peer struct {
	t      testing.TB
	url    string
	header http.Header
}

func (r *rig) peer(grant string) *peer {
	return &peer{t: r.t, url: r.url + grant, header: http.Header{"Content-Type": {jsonType}, "Accept": {jsonType + ", " + streamType}}}
}

// session returns a peer that has initialized.
func (r *rig) session(grant string) *peer {
	p := r.peer(grant)
	response := p.open(http.MethodPost, initialize(oldRevision))
	_, _ = io.Copy(io.Discard, response.Body)
	return p.with(sessionHeader, response.Header.Get(sessionHeader)).with(versionHeader, oldRevision)
}

func initialize(revision string) string {
	return request("initialize", `{"protocolVersion":"`+revision+`","capabilities":{},"clientInfo":{"name":"peer","version":"1"}}`)
}

func request(method, params string) string {
	return `{"jsonrpc":"2.0","id":1,"method":"` + method + `","params":` + params + `}`
}

func (p *peer) with(name, value string) *peer {
	header := p.header.Clone()
	header.Set(name, value)
	return &peer{t: p.t, url: p.url, header: header}
}

func (p *peer) open(method, body string) *http.Response {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.t.Context(), 30*time.Second)
	p.t.Cleanup(cancel)
	request, _ := http.NewRequestWithContext(ctx, method, p.url, strings.NewReader(body))
	request.Header = p.header
	response, err := http.DefaultClient.Do(request)
	check(p.t, err)
	p.t.Cleanup(func() { response.Body.Close() })
	return response
}

func (p *peer) post(body string) (status int, answer string) {
	p.t.Helper()
	response := p.open(http.MethodPost, body)
	all, err := io.ReadAll(response.Body)
	check(p.t, err)
	return response.StatusCode, string(all)
}

// expect posts a body, and wants this status and each of these in the answer.
func (p *peer) expect(body string, status int, wants ...string) string {
	p.t.Helper()
	got, answer := p.post(body)
	for _, want := range append(wants, "") {
		if got != status || !strings.Contains(answer, want) {
			p.t.Fatalf("%.200s\ngot  %d %.600s\nwant %d and %s", body, got, answer, status, want)
		}
	}
	return answer
}

// events returns a function that reads a stream's next message, which does not exist once the stream has ended.
func events(t testing.TB, response *http.Response) func() gjson.Result {
	lines := bufio.NewScanner(response.Body)
	return func() gjson.Result {
		t.Helper()
		for lines.Scan() {
			if data, ok := strings.CutPrefix(lines.Text(), "data: "); ok {
				return gjson.Parse(data)
			}
		}
		check(t, lines.Err())
		return gjson.Result{}
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(15 * time.Second); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("never saw that " + what)
		}
	}
}

func receive[T any](t testing.TB, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(15 * time.Second):
		t.Fatal("nothing arrived")
	}
	return value
}
