package sleeve

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"image"
	"image/png"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"sleevedock/dock/call"
	"sleevedock/dock/state"
	"sleevedock/internal/testkit/modeltest"
	"sleevedock/mcpclient"
	"sleevedock/observe"
	"sleevedock/sealing"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A stack is a run on the real call path, with one real MCP server.
type stack struct {
	Run
	model  *modeltest.Server
	events *observe.Log
	writes atomic.Int32
}

func newStack(t *testing.T, script ...modeltest.Reply) *stack {
	s := &stack{model: modeltest.Start(t, script...)}
	server := s.server()
	remote := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	client := mcpclient.Start(mcpclient.Config{Remote: &mcpclient.Remote{URL: must(url.Parse(remote.URL)), Transport: &http.Transport{}}})
	db := must(state.Open(filepath.Join(t.TempDir(), "state.db")))
	s.events = must(observe.Open(db, slog.New(slog.DiscardHandler)))
	t.Cleanup(func() {
		client.Close(context.Background())
		remote.Close()
		s.events.Close()
		db.Close()
	})
	<-client.Attempted()
	path := call.NewPath("test", s.events)
	path.Update(call.Config{Servers: []call.Server{{Name: "dock", Client: client}}, Masker: sealing.NewMasker(nil), MaxResultChars: 20000})
	s.Run = Run{ID: "run-1", Task: "Do it.", Instructions: "Be brief.", Path: path, Endpoint: Endpoint{
		Provider: "anthropic", Model: modeltest.Model, BaseURL: must(url.Parse(s.model.URL)),
		Key: must(sealing.NewSecret(modeltest.Key)), Transport: &http.Transport{},
	}}
	return s
}

func (s *stack) server() *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "test"}, nil)
	add := func(name, schema string, readOnly bool, run func(context.Context, string) []mcp.Content) {
		tool := &mcp.Tool{Name: name, InputSchema: json.RawMessage(schema), Annotations: &mcp.ToolAnnotations{ReadOnlyHint: readOnly}}
		server.AddTool(tool, func(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{Content: run(ctx, string(r.Params.Arguments))}, nil
		})
	}
	const anything = `{"type":"object"}`
	add("write", anything, false, func(_ context.Context, arguments string) []mcp.Content {
		s.writes.Add(1)
		return []mcp.Content{&mcp.TextContent{Text: arguments}}
	})
	meeting := make(chan struct{})
	add("meet", anything, true, func(context.Context, string) []mcp.Content {
		select {
		case meeting <- struct{}{}:
		case <-meeting:
		case <-time.After(10 * time.Second):
			return []mcp.Content{&mcp.TextContent{Text: "alone"}}
		}
		return []mcp.Content{&mcp.TextContent{Text: "met"}}
	})
	add("look", anything, true, func(context.Context, string) []mcp.Content {
		return []mcp.Content{
			&mcp.ImageContent{MIMEType: "image/jpeg", Data: pngOfWidth(1)},
			&mcp.ImageContent{MIMEType: "image/png", Data: pngOfWidth(maxImageSide + 1)},
			&mcp.ImageContent{MIMEType: "image/svg+xml", Data: []byte("<svg/>")},
		}
	})
	add("odd", `{"type":"object","properties":{"a":{},"b[]":{}},"oneOf":[{"required":["a"]},{"required":["b[]"]}]}`, false,
		func(context.Context, string) []mcp.Content { return []mcp.Content{} })
	return server
}

func pngOfWidth(width int) []byte {
	var data bytes.Buffer
	_ = png.Encode(&data, image.NewGray(image.Rect(0, 0, width, 1)))
	return data.Bytes()
}

func (s *stack) answers(t *testing.T, want string) {
	t.Helper()
	if got, err := s.Do(t.Context()); err != nil || got != want {
		t.Fatalf("got %q, %v; want %q", got, err, want)
	}
}

func (s *stack) fails(t *testing.T, want string) {
	t.Helper()
	if _, err := s.Do(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got error %v, want one with %q", err, want)
	}
}

func TestARunCallsToolsAndAnswers(t *testing.T) {
	const arguments = `{"id":9007199254740993}`
	s := newStack(t,
		modeltest.Think("Two <calls>.").Say("\n").Call("write", arguments).Call("missing", `{}`),
		modeltest.Say("One more.").Call("odd", ``),
		modeltest.Say("Done, é."))
	var steps []string
	s.OnStep = func(step Step) { steps = append(steps, step.Tool+":"+string(step.Outcome)) }
	s.answers(t, "Done, é.")

	results, last := s.model.Results(), s.model.Requests()[2]
	if len(results) != 3 || results[0].Text != arguments || results[0].IsError || !results[1].IsError {
		t.Errorf("the model got %+v", results)
	}
	if !strings.HasSuffix(last.System.Text(), "Be brief.") || last.Messages[0].Content.Text() != "Do it." || !strings.Contains(last.Body, arguments) {
		t.Errorf("the model was sent %s", last.Body)
	}
	if odd := last.Tools[slices.Index(last.ToolNames(), "odd")]; !strings.Contains(odd.Description, "oneOf") || !strings.Contains(string(odd.InputSchema), `"a"`) {
		t.Errorf("the odd tool became %s", odd)
	}
	if len(steps) != 6 || !slices.Equal(steps[:3], []string{"write:", "write:ok", "missing:"}) {
		t.Errorf("the steps were %q", steps)
	}
	var callers []string
	for event, err := range s.events.Events(t.Context(), observe.Query{}) {
		callers = append(callers, must(event, err).Caller+" "+event.Run)
	}
	if !slices.Equal(slices.Compact(callers), []string{"model run-1"}) {
		t.Errorf("the events are from %q", callers)
	}
}

func TestOnlyReadsRunTogether(t *testing.T) {
	s := newStack(t, modeltest.Call("write", `{}`).Call("meet", `{}`).Call("meet", `{}`).Call("write", `{}`), modeltest.Say("Done."))
	var steps []string
	s.OnStep = func(step Step) { steps = append(steps, step.Tool+":"+string(step.Outcome)) }
	s.answers(t, "Done.")
	if want := "write: write:ok meet: meet: meet:ok meet:ok write: write:ok"; strings.Join(steps, " ") != want {
		t.Errorf("the steps were %q", steps)
	}
}

func TestImages(t *testing.T) {
	script := slices.Repeat([]modeltest.Reply{modeltest.Call("look", `{}`)}, maxImages+1)
	s := newStack(t, append(script, modeltest.Say("Seen."))...)
	s.answers(t, "Seen.")
	results := s.model.Results()
	if oldest := results[0]; len(oldest.Images) != 0 || !strings.Contains(oldest.Text, "left out") {
		t.Errorf("the oldest result is %+v", oldest)
	}
	for _, r := range results[1:] {
		if len(r.Images) != 1 || r.Images[0].MediaType != "image/png" || strings.Count(r.Text, "not shown") != 2 {
			t.Fatalf("a result is %+v", r)
		}
	}
}

func TestAnIncompleteReplyRunsNothing(t *testing.T) {
	for name, reply := range map[string]modeltest.Reply{
		"cut in a call":    modeltest.Call("write", `{"text": "hal`).Stop("max_tokens"),
		"cut before input": modeltest.Call("write", ``).Stop("max_tokens"),
		"not JSON":         modeltest.Call("write", `{"text": oops}`),
	} {
		t.Run(name, func(t *testing.T) {
			s := newStack(t, reply, modeltest.Say("Sorry."))
			s.answers(t, "Sorry.")
			if got := s.model.Results()[0]; s.writes.Load() != 0 || !got.IsError || !strings.HasPrefix(got.Text, "Not run") {
				t.Errorf("%d writes, and the model got %+v", s.writes.Load(), got)
			}
		})
	}
}

func TestACutAnswerIsContinued(t *testing.T) {
	newStack(t, modeltest.Say("First half, ").Stop("max_tokens"), modeltest.Say("second half.")).answers(t, "First half, second half.")
}

func TestOverloadIsRetried(t *testing.T) {
	newStack(t, modeltest.Fail(529), modeltest.Fail(429), modeltest.Say("Done.")).answers(t, "Done.")
}

func TestEndsWithTheReason(t *testing.T) {
	write := modeltest.Call("write", `{}`)
	for want, script := range map[string][]modeltest.Reply{
		"declined":     {write.Stop("refusal")},
		"context":      {write.Stop("model_context_window_exceeded")},
		"unexpected":   {write.Stop("novel")},
		"ended before": {write.Drop()},
		"HTTP 400":     {modeltest.Fail(400)},
		"rate limit":   slices.Repeat([]modeltest.Reply{modeltest.Fail(429)}, anthropicRetries+1),
		"output limit": slices.Repeat([]modeltest.Reply{write.Stop("max_tokens")}, maxCutReplies+1),
		"200 turns":    slices.Repeat([]modeltest.Reply{modeltest.Call("missing", `{}`)}, maxTurns),
	} {
		t.Run(want, func(t *testing.T) {
			s := newStack(t, script...)
			s.fails(t, want)
			if s.writes.Load() != 0 {
				t.Error("a call was made")
			}
		})
	}
}

func TestAWrongModelOrKeyIsNamed(t *testing.T) {
	s := newStack(t)
	s.Endpoint.Model = "typo"
	s.fails(t, `has no model "typo"`)
	s.Endpoint.Key = must(sealing.NewSecret("another-key"))
	s.fails(t, "key was rejected")
}

func TestTheEnvironmentIsIgnored(t *testing.T) {
	t.Setenv("ANTHROPIC_API_KEY", "from-the-environment")
	t.Setenv("ANTHROPIC_AUTH_TOKEN", "from-the-environment")
	t.Setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Extra: from-the-environment")
	t.Setenv("ANTHROPIC_BASE_URL", modeltest.Start(t).URL)
	s := newStack(t, modeltest.Say("Done."))
	s.answers(t, "Done.")
	if header := s.model.Requests()[0].Header; strings.Contains(fmt.Sprint(header), "from-the-environment") {
		t.Errorf("the headers were %v", header)
	}
}

func TestTheKeyFollowsNoRedirect(t *testing.T) {
	s := newStack(t, modeltest.Say("Followed."))
	redirect := httptest.NewServer(http.RedirectHandler(s.model.URL+"/v1/messages", http.StatusTemporaryRedirect))
	defer redirect.Close()
	s.Endpoint.BaseURL = must(url.Parse(redirect.URL))
	s.fails(t, "redirect")
	if len(s.model.Requests()) != 0 {
		t.Error("the redirect was followed")
	}
}

func TestCancellingStopsBeforeTheNextCall(t *testing.T) {
	s := newStack(t, modeltest.Call("write", `{}`).Call("write", `{}`))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	s.OnStep = func(step Step) {
		if step.Outcome != "" {
			cancel()
		}
	}
	if _, err := s.Do(ctx); !errors.Is(err, context.Canceled) || s.writes.Load() != 1 {
		t.Errorf("%v, after %d writes", err, s.writes.Load())
	}
}

func TestAModelThatIsSilentIsLeftWhenTheRunEnds(t *testing.T) {
	s := newStack(t, modeltest.Say("Late.").After(make(chan struct{})))
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if _, err := s.Do(ctx); !errors.Is(err, context.DeadlineExceeded) {
		t.Error(err)
	}
}
