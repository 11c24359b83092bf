package mcptest

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// Tools is an MCP server that counts how often each of its tools has run:
//
//	echo   {"text"}  returns the text; marked read-only
//	blob   {"size"}  returns that many characters
//	header {"name"}  returns that header of the HTTP request
//	fail   {"text"}  returns the text as a tool error
//	drop             acts, then drops the connection without an answer
//	hang             waits until it is cancelled
type Tools struct {
	MCP *mcp.Server

	mu        sync.Mutex
	runs      map[string]int
	cancelled int
	interrupt chan struct{}
}

type arguments struct {
	Text, Name string
	Size       int
}

// NewTools makes a server for any transport. The tool "drop" calls drop, with
// the headers of its request if it has any.
func NewTools(drop func(http.Header)) *Tools {
	t := &Tools{
		MCP:       mcp.NewServer(&mcp.Implementation{Name: "mcptest", Version: "1"}, nil),
		runs:      map[string]int{},
		interrupt: make(chan struct{}),
	}
	t.Add("echo")
	t.add("blob", func(_ context.Context, a arguments, _ http.Header) string { return strings.Repeat("x", a.Size) })
	t.add("header", func(_ context.Context, a arguments, h http.Header) string { return h.Get(a.Name) })
	t.Add("fail")
	t.add("drop", func(_ context.Context, _ arguments, h http.Header) string {
		drop(h)
		return "acted"
	})
	t.add("hang", t.hang)
	return t
}

// Add adds a tool that works like echo, and tells the clients.
func (t *Tools) Add(name string) {
	t.add(name, func(_ context.Context, a arguments, _ http.Header) string { return a.Text })
}

// Runs is how often a tool has begun to run.
func (t *Tools) Runs(tool string) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.runs[tool]
}

// Cancelled is how many calls of "hang" were cancelled.
func (t *Tools) Cancelled() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.cancelled
}

// Interrupt makes the running calls of "hang" return.
func (t *Tools) Interrupt() {
	t.mu.Lock()
	defer t.mu.Unlock()
	close(t.interrupt)
	t.interrupt = make(chan struct{})
}

// interruptKey carries the channel that was current when a run was counted, so
// that an Interrupt reaches every run that Runs has shown.
type interruptKey struct{}

func (t *Tools) hang(ctx context.Context, _ arguments, _ http.Header) string {
	select {
	case <-ctx.Value(interruptKey{}).(chan struct{}):
	case <-ctx.Done():
		t.mu.Lock()
		defer t.mu.Unlock()
		t.cancelled++
	}
	return "interrupted"
}

func (t *Tools) add(name string, run func(context.Context, arguments, http.Header) string) {
	tool := &mcp.Tool{
		Name:        name,
		Description: "The test tool " + name + ".",
		InputSchema: json.RawMessage(`{"type":"object"}`),
		Annotations: &mcp.ToolAnnotations{ReadOnlyHint: name == "echo"},
	}
	t.MCP.AddTool(tool, func(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		t.mu.Lock()
		t.runs[name]++
		ctx = context.WithValue(ctx, interruptKey{}, t.interrupt)
		t.mu.Unlock()

		var a arguments
		if raw := request.Params.Arguments; len(raw) > 0 {
			if err := json.Unmarshal(raw, &a); err != nil {
				return nil, err
			}
		}
		var header http.Header
		if request.Extra != nil {
			header = request.Extra.Header
		}
		text := &mcp.TextContent{Text: run(ctx, a, header)}
		return &mcp.CallToolResult{Content: []mcp.Content{text}, IsError: name == "fail"}, nil
	})
}
