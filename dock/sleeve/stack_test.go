package sleeve

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"image"
	"image/png"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"sleevedock/dock/call"
	"sleevedock/dock/sleeve/model"
	"sleevedock/dock/spec"
	"sleevedock/dock/state"
	"sleevedock/internal/testkit/modeltest"
	"sleevedock/mcpclient"
	"sleevedock/observe"
	"sleevedock/sandbox/guest/builtin"
	"sleevedock/sealing"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func onEachAPI(t *testing.T, test func(*testing.T, modeltest.API)) {
	for _, api := range modeltest.APIs {
		t.Run(string(api), func(t *testing.T) { test(t, api) })
	}
}

// A stack is a run on the real call path, with a real MCP server and the real built-in tools.
type stack struct {
	Run
	t       *testing.T
	model   *modeltest.Server
	events  *observe.Log
	config  call.Config
	dir     string            // the workspace
	journal []Entry           // as read back from JSON
	onSave  func(Entry) error // an error loses the entry
	onWrite func(context.Context)

	mu     sync.Mutex
	writes []string // the arguments that reached the tools write and guarded
}

func newStack(t *testing.T, api modeltest.API, script ...modeltest.Reply) *stack {
	s := &stack{t: t, dir: t.TempDir()}
	server := s.server()
	remote := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	client := mcpclient.Start(mcpclient.Config{Remote: &mcpclient.Remote{URL: must(url.Parse(remote.URL)), Transport: &http.Transport{}}})
	builtins := mcpclient.Start(mcpclient.Config{Launch: s.launch})
	db := must(state.Open(filepath.Join(t.TempDir(), "state.db")))
	s.events = must(observe.Open(db, slog.New(slog.DiscardHandler)))
	t.Cleanup(func() {
		client.Close(context.Background())
		builtins.Close(context.Background())
		remote.Close()
		s.events.Close()
		db.Close()
	})
	<-client.Attempted()
	<-builtins.Attempted()
	s.config = call.Config{Masker: sealing.NewMasker(nil), Servers: []call.Server{
		{Name: "dock", Client: builtins},
		{Name: "test", Client: client, NeedsApproval: func(tool string, _ bool) bool { return tool == "guarded" }},
	}}
	s.Run = Run{ID: "run-1", Task: "Do it.", Instructions: "Be brief.", Save: s.save,
		Limits: spec.RunLimits{Turns: 200, Tokens: 1 << 40, Time: time.Hour}}
	s.use(api, api.Start(t, script...))
	s.restart(nil)
	return s
}

func (s *stack) use(api modeltest.API, server *modeltest.Server) {
	s.model = server
	s.Endpoint = model.Endpoint{
		Provider: string(api), Model: modeltest.Model, BaseURL: must(url.Parse(server.URL)), Transport: &http.Transport{},
		Key: func() (sealing.Secret, error) { return sealing.NewSecret(modeltest.Key) },
	}
}

// restart is a new dock that finds this journal.
func (s *stack) restart(journal []Entry) {
	s.Path = call.NewPath("test", s.events)
	s.Path.Update(s.config)
	s.Past, s.journal, s.Pause, s.onSave = journal, slices.Clone(journal), nil, nil
}

// follow is a new run that continues the journal.
func (s *stack) follow(task string) {
	s.Earlier, s.Task = slices.Concat(s.Earlier, s.journal), task
	s.restart(nil)
}

func (s *stack) save(ctx context.Context, e Entry) error {
	if s.onSave != nil {
		if err := s.onSave(e); err != nil {
			return err
		}
	}
	var stored Entry
	if err := errors.Join(ctx.Err(), json.Unmarshal(must(json.Marshal(e)), &stored)); err != nil {
		return err
	}
	s.journal = append(s.journal, stored)
	return nil
}

// on runs do as each entry of a kind is saved.
func (s *stack) on(kind Kind, do func(Entry)) {
	s.onSave = func(e Entry) error {
		if e.Kind == kind {
			do(e)
		}
		return nil
	}
}

func (s *stack) pauser() func() {
	pause := make(chan struct{})
	s.Pause = pause
	return sync.OnceFunc(func() { close(pause) })
}

func (s *stack) entries(kind Kind) []Entry {
	return slices.DeleteFunc(slices.Clone(s.journal), func(e Entry) bool { return e.Kind != kind })
}

func (s *stack) takeWrites() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	writes := s.writes
	s.writes = nil
	return writes
}

func (s *stack) wrote(want ...string) {
	s.t.Helper()
	if got := s.takeWrites(); !slices.Equal(got, want) {
		s.t.Errorf("the server got %q, want %q", got, want)
	}
}

func (s *stack) answers(want string) {
	s.t.Helper()
	if got, err := s.Do(s.t.Context()); err != nil || got != want {
		s.t.Fatalf("got %q, %v; want %q", got, err, want)
	}
}

func (s *stack) fails(want string) error {
	s.t.Helper()
	_, err := s.Do(s.t.Context())
	if err == nil || !strings.Contains(err.Error(), want) {
		s.t.Fatalf("got error %v, want one with %q", err, want)
	}
	return err
}

func (s *stack) lastRequest() modeltest.Request {
	requests := s.model.Requests()
	return requests[len(requests)-1]
}

type process struct {
	net.Conn
	ended chan struct{}
}

func (p process) Wait() error {
	<-p.ended
	return nil
}

func (s *stack) launch(context.Context) (mcpclient.Process, error) {
	ours, theirs := net.Pipe()
	p := process{ours, make(chan struct{})}
	go func() {
		defer close(p.ended)
		_ = builtin.Serve(theirs, theirs, s.dir)
	}()
	return p, nil
}

func (s *stack) server() *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "test"}, nil)
	add := func(name string, readOnly bool, run func(context.Context, string) mcp.Content) {
		tool := &mcp.Tool{Name: name, InputSchema: json.RawMessage(`{"type":"object"}`), Annotations: &mcp.ToolAnnotations{ReadOnlyHint: readOnly}}
		server.AddTool(tool, func(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{run(ctx, string(r.Params.Arguments))}}, nil
		})
	}
	write := func(ctx context.Context, arguments string) mcp.Content {
		s.mu.Lock()
		s.writes = append(s.writes, arguments)
		s.mu.Unlock()
		if s.onWrite != nil {
			s.onWrite(ctx)
		}
		return &mcp.TextContent{Text: arguments}
	}
	add("write", false, write)
	add("guarded", false, write)
	add("long", true, func(_ context.Context, arguments string) mcp.Content {
		return &mcp.TextContent{Text: arguments + strings.Repeat("é word ", 1000)}
	})
	meeting := make(chan struct{})
	add("meet", true, func(context.Context, string) mcp.Content {
		select {
		case meeting <- struct{}{}:
		case <-meeting:
		case <-time.After(10 * time.Second):
			return &mcp.TextContent{Text: "alone"}
		}
		return &mcp.TextContent{Text: "met"}
	})
	add("look", true, func(context.Context, string) mcp.Content {
		var data bytes.Buffer
		_ = png.Encode(&data, image.NewGray(image.Rect(0, 0, 1, 1)))
		return &mcp.ImageContent{MIMEType: "image/png", Data: data.Bytes()}
	})
	return server
}
