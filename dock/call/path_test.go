package call

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"sleevedock/dock/state"
	"sleevedock/mcpclient"
	"sleevedock/observe"
)

// A testServer lists its tools through the SDK and answers calls with raw JSON.
type testServer struct {
	client *mcpclient.Client
	calls  atomic.Int64
}

// startServer answers nothing until open, if there is one, is closed.
func startServer(t *testing.T, open <-chan struct{}, tools ...string) *testServer {
	t.Helper()
	sdk := mcp.NewServer(&mcp.Implementation{Name: "test", Version: "1"}, nil)
	for _, name := range tools {
		schema := json.RawMessage(`{"type":"object","maxProperties":9007199254740993}`)
		sdk.AddTool(&mcp.Tool{Name: name, Description: "Uses " + token, InputSchema: schema, OutputSchema: schema}, nil)
	}
	protocol := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return sdk }, nil)
	s := &testServer{}
	s.client = connect(t, func(w http.ResponseWriter, r *http.Request) {
		if open != nil {
			<-open
		}
		body, _ := io.ReadAll(r.Body)
		if request := gjson.ParseBytes(body); request.Get("method").Str == "tools/call" {
			s.calls.Add(1)
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,%s}`, request.Get("id").Raw, answer(request.Get("params")))
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		protocol.ServeHTTP(w, r)
	})
	if open == nil {
		<-s.client.Attempted()
	}
	return s
}

func answer(params gjson.Result) string {
	switch name := params.Get("name").Str; name {
	case "drop":
		panic(http.ErrAbortHandler)
	case "refuse":
		return `"error":{"code":-32000,"message":"bad key ` + token + `"}`
	case "fail":
		return `"result":{"isError":true,"content":[` + textBlock("connection closed") + `]}`
	case "garble":
		return `"result":{"content":"hello"}`
	case "reply":
		return `"result":` + params.Get("arguments").Raw
	case "large":
		return `"result":` + content(textBlock(strings.Repeat("é", 100000)))
	default:
		return `"result":` + content(textBlock(name+" "+params.Get("arguments").Raw))
	}
}

func connect(t *testing.T, handler http.HandlerFunc) *mcpclient.Client {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	address, _ := url.Parse(server.URL)
	client := mcpclient.Start(mcpclient.Config{Remote: &mcpclient.Remote{URL: address, Transport: &http.Transport{}}, AutoReconnect: true})
	t.Cleanup(func() { client.Close(context.Background()) })
	return client
}

func newTestPath(t *testing.T, servers ...Server) *Path {
	t.Helper()
	db, err := state.Open(filepath.Join(t.TempDir(), "state.db"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	events, err := observe.Open(db, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { events.Close() })
	path := NewPath("stack", events)
	path.Update(Config{Servers: servers, Masker: testMasker})
	return path
}

// serverTools leaves out the path's own.
func serverTools(path *Path) []Tool {
	return slices.DeleteFunc(slices.Clone(path.Tools()), func(tool Tool) bool { return tool.Own })
}

// change updates a path with an edited copy of its config.
func change(path *Path, edit func(*Config)) {
	config := path.table.Load().config
	config.Servers = slices.Clone(config.Servers)
	edit(&config)
	path.Update(config)
}

func callWith(t *testing.T, path *Path, tool, arguments string, args ...any) Result {
	return path.Call(t.Context(), Request{Tool: tool, Arguments: fmt.Appendf(nil, arguments, args...)})
}

func wantResult(t *testing.T, got Result, outcome observe.Outcome, text string) {
	t.Helper()
	if got.Outcome != outcome || !strings.Contains(got.Text(), text) {
		t.Errorf("got %s %.600s, want %s with %q", got.Outcome, got.JSON, outcome, text)
	}
}

func recorded(t *testing.T, path *Path) []observe.Event {
	t.Helper()
	var events []observe.Event
	for event, err := range path.events.Events(t.Context(), observe.Query{}) {
		if err != nil {
			t.Fatal(err)
		}
		events = append(events, event)
	}
	return events
}

func TestCall(t *testing.T) {
	server := startServer(t, nil, "echo", "refuse", "fail", "garble", "drop", "delete.all")
	down := connect(t, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, token, http.StatusServiceUnavailable) })
	<-down.Attempted()
	offers := func(tool string) bool { return tool != "delete.all" }
	path := newTestPath(t,
		Server{Name: "srv", Prefix: "srv__", Client: server.client, Offers: offers},
		Server{Name: "down", Prefix: "down__", Client: down},
		Server{Name: "keyless", Prefix: "k_", Fault: "the key github-token is not set", Offers: offers})
	blocked := listedName("srv__", "delete.all", func(string) bool { return false })

	const exact = `{"id":9007199254740993,"z":"\u00e9","a":"***not.ours***"}`
	for i, test := range []struct {
		tool, arguments string
		outcome         observe.Outcome
		text            string
		event           string // server/tool
		runs            int64
	}{
		{"srv__echo", exact, observe.OK, "echo " + exact, "srv/echo", 1},
		{"srv__echo", "", observe.OK, "echo {}", "srv/echo", 1},
		{"srv__echo", `{"k":"` + token + `"}`, observe.OK, marker, "srv/echo", 1},
		{"srv__refuse", "{}", observe.ToolError, "bad key " + marker, "srv/refuse", 1},
		{"srv__fail", "{}", observe.ToolError, "connection closed", "srv/fail", 1},
		{"srv__garble", "{}", observe.Unknown, "before trying again", "srv/garble", 1},
		{"srv__echo", "[]", observe.Denied, "must be a JSON object", "srv/echo", 0},
		{"srv__echo", `{"a":}`, observe.Denied, "not valid JSON", "srv/echo", 0},
		{"srv__echo", `{"a":1},"name":"delete.all"`, observe.Denied, "not valid JSON", "srv/echo", 0},
		{"srv__echo", `{"a":1,"a":2}`, observe.Denied, "duplicate", "srv/echo", 0},
		{"srv__echo", `{"a":["\\","K=\u002a**srv.TOKEN**\u002A"]}`, observe.Denied, marker, "srv/echo", 0},
		{"srv__echo", `{"` + marker + `":1}`, observe.Denied, marker, "srv/echo", 0},
		{blocked, "{}", observe.Denied, "blockedTools", "srv/delete_all", 0},
		{"srv__delete.all", "{}", observe.Denied, "no tool named", "/", 0},
		{"srv__" + token, "{}", observe.Denied, "no tool named", "/", 0},
		{"made up", "{}", observe.Denied, "no tool named", "/", 0},
		{"down__anything", "{}", observe.NotSent, "503", "down/", 0},
		{"k_anything", "{}", observe.NotSent, "github-token is not set", "keyless/", 0},
		{"k_delete.all", "{}", observe.Denied, "blockedTools", "keyless/", 0},
		{"srv__drop", "{}", observe.Unknown, "outcome is unknown", "srv/drop", 1},
	} {
		result := path.Call(t.Context(), Request{Caller: "cli", Run: "r1", Tool: test.tool, Arguments: json.RawMessage(test.arguments)})
		var decoded mcp.CallToolResult
		if err := json.Unmarshal(result.JSON, &decoded); err != nil || decoded.IsError == (test.outcome == observe.OK) ||
			result.Outcome != test.outcome || !strings.Contains(result.Text(), test.text) || strings.Contains(result.Text(), token) {
			t.Errorf("%s %s: %s %s, %v; want %s with %q", test.tool, test.arguments, result.Outcome, result.JSON, err, test.outcome, test.text)
		}
		if runs := server.calls.Swap(0); runs != test.runs {
			t.Errorf("%s %s ran %d times, want %d", test.tool, test.arguments, runs, test.runs)
		}
		events := recorded(t, path)[2*i:]
		if len(events) != 2 {
			t.Fatalf("%s: events %+v, want a start and an end", test.tool, events)
		}
		if start, end := events[0], events[1]; start.Kind != observe.CallStart || end.Kind != observe.CallEnd || end.Call != start.Seq ||
			end.Outcome != test.outcome || end.Server+"/"+end.Tool != test.event || start.Tool != end.Tool ||
			end.Stack != "stack" || end.Caller != "cli" || end.Run != "r1" || end.ArgumentBytes != len(test.arguments) {
			t.Errorf("%s: events %+v", test.tool, events)
		}
	}
}

func TestLargeResultIsCutUnlessFull(t *testing.T) {
	path := newTestPath(t, Server{Name: "srv", Prefix: "srv__", Client: startServer(t, nil, "large").client})
	kept, notice, _ := strings.Cut(path.Call(t.Context(), Request{Tool: "srv__large"}).Text(), "\n")
	if kept != strings.Repeat("é", 20000) || !strings.Contains(notice, "from 100000 characters") {
		t.Errorf("got %d bytes and the notice %q", len(kept), notice)
	}
	if full := path.Call(t.Context(), Request{Tool: "srv__large", Full: true}).Text(); full != strings.Repeat("é", 100000) {
		t.Errorf("the full result has %d bytes", len(full))
	}
	if events := recorded(t, path); !events[1].Cut || events[3].Cut || events[1].ResultChars != 100000 {
		t.Errorf("events: %+v", events)
	}
}

func TestCallWaitsForAStartingServer(t *testing.T) {
	open := make(chan struct{})
	server := startServer(t, open, "echo")
	path := newTestPath(t, Server{Name: "srv", Prefix: "srv__", Client: server.client})

	var calls sync.WaitGroup
	for tool, want := range map[string]observe.Outcome{"srv__echo": observe.OK, "srv__other": observe.Denied} {
		calls.Go(func() {
			if got := path.Call(t.Context(), Request{Tool: tool}); got.Outcome != want {
				t.Errorf("%s: %s, want %s", tool, got.JSON, want)
			}
		})
	}
	impatient, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if got := path.Call(impatient, Request{Tool: "srv__echo"}); got.Outcome != observe.NotSent || !strings.Contains(got.Text(), "still starting") {
		t.Errorf("a caller that left got %s %s", got.Outcome, got.JSON)
	}
	close(open)
	calls.Wait()
	if runs, events := server.calls.Load(), len(recorded(t, path)); runs != 1 || events != 6 {
		t.Errorf("%d runs and %d events, want 1 and 6", runs, events)
	}
}

func TestListedTools(t *testing.T) {
	long := strings.Repeat("x", 100)
	originals := []string{"a_b", "a.b", "a/b", "file", long + "1", long + "2", "for_" + token}
	servers := []Server{
		{Name: "srv", Prefix: "read_", Client: startServer(t, nil, append(originals, "hidden")...).client, Offers: func(tool string) bool { return tool != "hidden" }},
		{Name: "dock", Client: startServer(t, nil, "read_file").client},
	}
	path := newTestPath(t, servers...)
	tools := serverTools(path)
	isLegal := regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`).MatchString

	reached := map[string]string{} // listed names, by the name that the server was called with
	for _, tool := range tools {
		definition := gjson.ParseBytes(tool.Definition)
		if !isLegal(tool.Name) || len(tool.Name) > MaxNameLength || !json.Valid(tool.Definition) || definition.Get("name").Str != tool.Name || definition.Get("outputSchema").Exists() ||
			strings.Contains(definition.Raw, "hunter") || tool.Description != "Uses "+marker || !strings.Contains(string(tool.InputSchema), "9007199254740993") {
			t.Errorf("listed as %s", tool.Definition)
		}
		reached[strings.TrimSuffix(path.Call(t.Context(), Request{Tool: tool.Name}).Text(), " {}")] = tool.Name
	}
	for _, original := range originals {
		if reached[testMasker.Mask(original)] == "" {
			t.Errorf("no listed name reaches %q", original)
		}
	}
	if len(tools) != len(originals)+1 || reached["a_b"] != "read_a_b" || reached["read_file"] != "read_file" {
		t.Errorf("%d tools, reaching %v", len(tools), reached)
	}
	for _, event := range recorded(t, path) {
		if !isLegal(event.Tool) || strings.Contains(event.Tool, "hunter") {
			t.Errorf("an event names the tool %q", event.Tool)
		}
	}

	slices.Reverse(servers)
	path.Update(Config{Servers: servers, Masker: testMasker})
	if !slices.EqualFunc(serverTools(path), tools, func(a, b Tool) bool { return bytes.Equal(a.Definition, b.Definition) }) {
		t.Error("the list changed with the order of the servers")
	}
	path.Update(Config{Servers: []Server{{Name: "srv", Prefix: "read_", Client: startServer(t, nil, "a/b").client}}})
	if alone := serverTools(path)[0].Name; alone != reached["a/b"] {
		t.Errorf("a/b is %s alone and %s among others", alone, reached["a/b"])
	}
}
