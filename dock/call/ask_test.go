package call

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"sleevedock/internal/testkit/mcptest"
	"sleevedock/mcpclient"
	"sleevedock/observe"
)

// A library is a real server with a little of everything. What it says starts with its name.
type library struct {
	*mcptest.Server
	entry     Server
	followers atomic.Int32
}

func startLibrary(t *testing.T, name string, stateless bool) *library {
	l := &library{Server: mcptest.Start(t, mcptest.Options{Stateless: stateless})}
	l.MCP = mcp.NewServer(&mcp.Implementation{Name: name}, &mcp.ServerOptions{
		PageSize:           2,
		SubscribeHandler:   func(context.Context, *mcp.SubscribeRequest) error { l.followers.Add(1); return nil },
		UnsubscribeHandler: func(context.Context, *mcp.UnsubscribeRequest) error { l.followers.Add(-1); return nil },
		CompletionHandler: func(_ context.Context, r *mcp.CompleteRequest) (*mcp.CompleteResult, error) {
			return &mcp.CompleteResult{Completion: mcp.CompletionResultDetails{
				Values: []string{name + r.Params.Ref.Name + r.Params.Ref.URI + r.Params.Argument.Value, token},
			}}, nil
		},
	})
	read := func(_ context.Context, r *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
		contents := &mcp.ResourceContents{URI: r.Params.URI, Text: name + " " + token}
		switch r.Params.URI {
		case "item://long":
			contents.Text = strings.Repeat("é", 30000)
		case "item://blob":
			contents.Text, contents.Blob = "", []byte("key="+token)
		case "item://broken":
			return nil, &jsonrpc.Error{Code: -32099, Message: "bad " + token, Data: []byte(`{"key":"` + token + `"}`)}
		}
		return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{contents}}, nil
	}
	for _, uri := range []string{"doc://both", "doc://" + name, "doc://key/" + token} {
		l.MCP.AddResource(&mcp.Resource{URI: uri, Name: name, Description: token}, read)
	}
	l.MCP.AddResourceTemplate(&mcp.ResourceTemplate{URITemplate: "item://{id}", Name: name}, read)
	l.MCP.AddPrompt(&mcp.Prompt{Name: "greet"}, func(_ context.Context, r *mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
		return &mcp.GetPromptResult{Description: token, Messages: []*mcp.PromptMessage{
			{Role: "user", Content: &mcp.TextContent{Text: name + " " + r.Params.Arguments["who"]}},
			{Role: "assistant", Content: &mcp.TextContent{Text: token}},
		}}, nil
	})
	l.addTool("link", func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.ResourceLink{URI: "item://linked", Name: "linked"}}}, nil
	})
	l.addTool("ask", func(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		if answer, ok := r.Params.InputResponses["q"].(*mcp.ElicitResult); ok {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: fmt.Sprint(answer.Action, " ", r.Params.Meta["trace"])}}}, nil
		}
		err := r.Session.Log(ctx, &mcp.LoggingMessageParams{Level: "info", Data: token}) //nolint:staticcheck // servers still log
		return &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{"q": &mcp.ElicitParams{Message: "Use " + token + "?"}}}, err
	})
	l.connect(t, name)
	return l
}

func (l *library) addTool(name string, handler mcp.ToolHandler) {
	l.MCP.AddTool(&mcp.Tool{Name: name, InputSchema: json.RawMessage(`{"type":"object"}`)}, handler)
}

func (l *library) connect(t *testing.T, name string) {
	address, _ := url.Parse(l.URL())
	client := mcpclient.Start(mcpclient.Config{Remote: &mcpclient.Remote{URL: address, Transport: l.Transport()}, AutoReconnect: true, Elicitation: true})
	t.Cleanup(func() { client.Close(t.Context()) })
	<-client.Attempted()
	l.entry = Server{Name: name, Prefix: name + "__", Client: client}
}

func inBothRevisions(t *testing.T, test func(t *testing.T, stateless bool)) {
	t.Run("2025-11-25", func(t *testing.T) { test(t, false) })
	t.Run("2026-07-28", func(t *testing.T) { test(t, true) })
}

// asked returns what query picks from the answer, or the error's code, and fails if either holds the key.
func asked(t *testing.T, path *Path, method, params, query string) string {
	t.Helper()
	answer, err := path.Ask(t.Context(), "me", method, []byte(params))
	picked := gjson.GetBytes(answer, query).String()
	if refusal, ok := errors.AsType[*jsonrpc.Error](err); ok {
		answer, _ = json.Marshal(refusal)
		picked = fmt.Sprint(refusal.Code)
	}
	if !json.Valid(answer) || strings.Contains(string(answer), token) {
		t.Errorf("%s %s: %s, %v", method, params, answer, err)
	}
	return picked
}

func listedAs(t *testing.T, path *Path, kind Kind) string {
	t.Helper()
	entries, err := path.List(t.Context(), kind)
	var keys []string
	for _, entry := range entries {
		if keys = append(keys, gjson.GetBytes(entry, keyMembers[kind]).Str); strings.Contains(string(entry), token) {
			t.Errorf("listed the key: %s", entry)
		}
	}
	if err != nil {
		t.Error(err)
	}
	return strings.Join(keys, " ")
}

func wantSame(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got %.300q, want %.300q", got, want)
	}
}

func TestResourcesAndPromptsAreRoutedMaskedAndCut(t *testing.T) {
	inBothRevisions(t, func(t *testing.T, stateless bool) {
		z, a := startLibrary(t, "z", stateless), startLibrary(t, "a", stateless)
		path := newTestPath(t, z.entry, a.entry, Server{Name: "off", Prefix: "off__"})
		const read, text = "resources/read", "contents.0.text"
		for _, test := range [][4]string{
			{read, `{"uri":"doc://a"}`, text, "a " + marker},
			{read, `{"uri":"doc://both"}`, text, "z " + marker},
			{read, `{"uri":"doc://key/` + marker + `"}`, text, "z " + marker},
			{read, `{"uri":"item://linked"}`, text, "z " + marker},
			{read, `{"uri":"item://long"}`, text, strings.Repeat("é", 20000)},
			{read, `{"uri":"item://long"}`, `[contents.1.uri,_meta.dock/cut.originalChars]`, `["item://long",30000]`},
			{read, `{"uri":"item://blob"}`, text, "[The dock withheld binary content that holds the key " + marker + ".]"},
			{read, `{"uri":"item://broken"}`, "", "-32099"},
			{read, `{"uri":"none://1"}`, "", "-32002"},
			{read, `{"uri":7}`, "", "-32602"},
			{"prompts/get", `{"name":"a__greet","arguments":{"who":"you"}}`, "messages",
				`[{"role":"user","content":{"type":"text","text":"a you"}},{"role":"assistant","content":{"type":"text","text":"` + marker + `"}}]`},
			{"prompts/get", `{"name":"a__greet","arguments":{"who":"` + marker + `"}}`, "", "-32602"},
			{"prompts/get", `{"name":"greet"}`, "", "-32602"},
			{"completion/complete", `{"ref":{"type":"ref/prompt","name":"a__greet"},"argument":{"name":"who","value":"!"}}`, "completion.values", `["agreet!"]`},
			{"completion/complete", `{"ref":{"type":"ref/resource","uri":"item://{id}"},"argument":{"name":"id","value":"1"}}`, "completion.values", `["zitem://{id}1"]`},
			{"tools/call", `{"name":"a__link"}`, "", "-32601"},
		} {
			wantSame(t, asked(t, path, test[0], test[1], test[2]), test[3])
		}

		path.Call(t.Context(), Request{Caller: "another", Tool: "a__link"})
		wantSame(t, asked(t, path, read, `{"uri":"item://linked"}`, text), "z "+marker)
		path.Call(t.Context(), Request{Caller: "me", Tool: "a__link"})
		wantSame(t, asked(t, path, read, `{"uri":"item://linked"}`, text), "a "+marker)

		a.Stop()
		wantSame(t, listedAs(t, path, Resources), "doc://a doc://both doc://key/"+marker+" doc://z")
		wantSame(t, listedAs(t, path, Templates), "item://{id}")
		wantSame(t, listedAs(t, path, Prompts), "a__greet z__greet")
		wantSame(t, asked(t, path, read, `{"uri":"doc://a"}`, text), "-32603")

		for event, err := range path.events.Events(t.Context(), observe.Query{Stack: "stack", Follow: true}) {
			if event.Kind == observe.CallEnd || err != nil {
				wantSame(t, fmt.Sprintln(event.Server, event.Tool, event.Caller, event.Outcome, err), "a resources/read me ok <nil>\n")
				break
			}
		}
	})
}

func TestAFilteredServerHasNoSideDoor(t *testing.T) {
	l := startLibrary(t, "a", false)
	l.MCP.AddTool(&mcp.Tool{Name: "delete", InputSchema: json.RawMessage(`{"type":"object"}`), Annotations: &mcp.ToolAnnotations{DestructiveHint: new(true)}}, nil)
	l.connect(t, "a")
	blocks := func(blocked string) func(string) bool { return func(tool string) bool { return tool != blocked } }
	for name, test := range map[string]struct {
		narrow func(*Server)
		shares bool
	}{
		"no tools":        {func(s *Server) { s.Expected = []string{} }, false},
		"some tools":      {func(s *Server) { s.Expected = []string{"link"} }, false},
		"blocks a reader": {func(s *Server) { s.Offers = blocks("ask") }, false},
		"approves all":    {func(s *Server) { s.NeedsApproval = func(string, bool) bool { return true } }, false},
		"blocks a writer": {func(s *Server) { s.Offers = blocks("delete") }, true},
		"approves writes": {func(s *Server) { s.NeedsApproval = func(_ string, readOnly bool) bool { return !readOnly } }, true},
	} {
		entry := l.entry
		test.narrow(&entry)
		path := newTestPath(t, entry)
		for _, open := range []bool{
			listedAs(t, path, Resources) != "", listedAs(t, path, Prompts) != "",
			asked(t, path, "resources/read", `{"uri":"item://linked"}`, "") != "-32002",
		} {
			if open != test.shares {
				t.Errorf("%s: open is %t", name, open)
			}
		}
		if entry.NeedsApproval == nil {
			path.Call(t.Context(), Request{Caller: "me", Tool: "a__link"})
			wantSame(t, asked(t, path, "resources/read", `{"uri":"item://linked"}`, "contents.0.text"), "a "+marker)
			entry.Offers = blocks("link")
			path.Update(Config{Servers: []Server{entry}, Masker: testMasker})
			wantSame(t, asked(t, path, "resources/read", `{"uri":"item://linked"}`, ""), "-32002")
		}
	}
}

func TestTemplatesFitURIs(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"u://{id}/data", "u://a@b é/data"}: true, {"u://{id}/data", "u://a/b/data"}: false, {"u://{id}/data", "u://a/data2"}: false,
		{"file:///{+path}", "file:///a/b"}: true, {"r://{o}/c{/path*}", "r://a/c/d/e"}: true, {"s://q{?a,b}", "s://q?a=1"}: true,
		{"a.b://{x}", "aXb://1"}: false, {"plain://1", "plain://1"}: true,
	} {
		if fits(pair[0], pair[1]) != want {
			t.Errorf("%q: want %t", pair, want)
		}
	}
}

func TestChangesAndUpdatesReachWatchers(t *testing.T) {
	inBothRevisions(t, func(t *testing.T, stateless bool) {
		l := startLibrary(t, "a", stateless)
		path := newTestPath(t, l.entry)
		changes := make(chan Change, 1000)
		defer path.Watch(func(change Change) { changes <- change })()
		// until does act over and over, until a change is as wanted.
		until := func(what string, act func(), wanted func(Change) bool) {
			t.Helper()
			for deadline := time.Now().Add(40 * time.Second); time.Now().Before(deadline); {
				act()
				select {
				case change := <-changes:
					if wanted(change) {
						return
					}
				case <-time.After(50 * time.Millisecond):
				}
			}
			t.Fatal("no news of " + what)
		}
		touch := func(what string) {
			t.Helper()
			until(what, func() { _ = l.MCP.ResourceUpdated(t.Context(), &mcp.ResourceUpdatedNotificationParams{URI: "doc://a"}) },
				func(change Change) bool { return slices.Equal(change.Updated, []string{"doc://a"}) })
		}
		followers := func(want int32) {
			t.Helper()
			for deadline := time.Now().Add(40 * time.Second); l.followers.Load() != want; time.Sleep(5 * time.Millisecond) {
				if time.Now().After(deadline) {
					t.Fatalf("the server has %d followers, want %d", l.followers.Load(), want)
				}
			}
		}

		listedAs(t, path, Prompts)
		path.Update(Config{Servers: []Server{l.entry}, Masker: testMasker})
		l.MCP.AddPrompt(&mcp.Prompt{Name: "new"}, nil)
		until("the prompt", func() {}, func(change Change) bool {
			wantSame(t, fmt.Sprint(change), fmt.Sprint(Change{Prompts: true}))
			return true
		})
		wantSame(t, listedAs(t, path, Prompts), "a__greet a__new")

		for range 2 {
			wantSame(t, asked(t, path, "resources/subscribe", `{"uri":"doc://a"}`, "@this"), "{}")
		}
		followers(1)
		asked(t, path, "resources/unsubscribe", `{"uri":"doc://a"}`, "")
		l.ForgetSessions()
		touch("an update after the session was lost")

		l.entry.Client.Close(t.Context())
		if !stateless {
			l.followers.Store(0) // the SDK does not report those that end with a session
		}
		followers(0)
		l.connect(t, "a")
		path.Update(Config{Servers: []Server{l.entry}, Masker: testMasker})
		followers(1)
		touch("an update after a restart")
		asked(t, path, "resources/unsubscribe", `{"uri":"doc://a"}`, "")
		followers(0)

		until("the server's removal", func() { path.Update(Config{}) }, func(change Change) bool { return change.Tools })
		wantSame(t, listedAs(t, path, Prompts), "")
	})
}

func TestQuestionsAndLogsAreMasked(t *testing.T) {
	inBothRevisions(t, func(t *testing.T, stateless bool) {
		path := newTestPath(t, startLibrary(t, "a", stateless).entry)
		var logged string
		ask := func(answer string) Result {
			return path.Call(t.Context(), Request{
				Tool: "a__ask", Meta: []byte(`{"trace":"t1","progressToken":"theirs"}`),
				OnLog: func(params json.RawMessage) { logged = gjson.GetBytes(params, "data").Str },
				Elicit: func(_ context.Context, params json.RawMessage) (json.RawMessage, error) {
					wantSame(t, gjson.GetBytes(params, "message").Str, "Use "+marker+"?")
					return []byte(answer), nil
				},
			})
		}
		wantSame(t, ask(`{"action":"decline"}`).Text(), "decline t1")
		wantSame(t, logged, marker)
		if text := ask(`{"action":"accept","content":{"key":"` + marker + `"}}`).Text(); strings.HasPrefix(text, "accept") {
			t.Errorf("a marker went back to the server: %s", text)
		}
	})
}

func TestNoBuiltinsHidesOnlyTheSleeve(t *testing.T) {
	sleeve := startServer(t, nil, "shell")
	path := newTestPath(t, Server{Name: ownServer, Client: sleeve.client})
	for tool, want := range map[string]observe.Outcome{"shell": observe.Denied, callToolName: observe.Denied, readResultName: observe.ToolError} {
		result := path.Call(t.Context(), Request{Tool: tool, Arguments: []byte(`{"name":"shell"}`), NoBuiltins: true})
		if result.Outcome != want || sleeve.calls.Load() > 0 {
			t.Errorf("%s: %s, %s", tool, result.Outcome, result.Text())
		}
	}
}
