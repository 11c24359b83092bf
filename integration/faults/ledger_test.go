package faults

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"sleevedock/observe"
)

// A ledger sets what the servers did beside what the callers were told.
type ledger struct {
	mu       sync.Mutex
	entries  []entry        // by the number of the call
	injected map[string]int // by the name of the fault
}

type entry struct {
	arrivals int  // counted over HTTP only
	cutShort bool // its answer was broken off
	runs     int
	outcome  observe.Outcome
	text     string
}

func (l *ledger) update(n int, change func(*entry)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change(&l.entries[n])
}

func (l *ledger) ran(n int) { l.update(n, func(e *entry) { e.runs++ }) }

func (l *ledger) inject(fault string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.injected[fault]++
}

// addCountTool adds the tool "count", which acts and answers with the number of
// its call. Its claim to be idempotent must earn it no second delivery.
func addCountTool(server *mcp.Server, act func(n int)) {
	tool := &mcp.Tool{
		Name:        "count",
		InputSchema: json.RawMessage(`{"type":"object"}`),
		Annotations: &mcp.ToolAnnotations{IdempotentHint: true},
	}
	server.AddTool(tool, func(_ context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		n := int(gjson.GetBytes(request.Params.Arguments, "n").Int())
		act(n)
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: receipt(n)}}}, nil
	})
}

const receiptPrefix = "receipt "

func receipt(n int) string { return receiptPrefix + strconv.Itoa(n) }

// breach says how call n broke the promise, if it did.
func (e entry) breach(n int) string {
	switch {
	case e.runs > 1:
		return "a call ran more than once"
	case e.outcome == observe.NotSent && e.runs > 0:
		return "a call that was not sent ran"
	case e.outcome == observe.OK && e.runs == 0:
		return "a call that was ok did not run"
	case e.outcome == observe.OK && e.text != receipt(n):
		return "a caller got another's reply"
	case e.outcome == observe.Denied:
		return "a new call was denied"
	}
	return ""
}

const (
	okAtOnce     = "ok"
	okAfterProof = "ok after a refusal"
	okAfterCut   = "ok after a broken answer"
	unknownRan   = "unknown, ran"
	unknownIdle  = "unknown, did not run"
)

func (e entry) class() string {
	switch {
	case e.outcome == observe.OK && e.arrivals > 1:
		return okAfterProof
	case e.outcome == observe.OK && e.cutShort:
		return okAfterCut
	case e.outcome == observe.OK:
		return okAtOnce
	case e.outcome == observe.Unknown && e.runs > 0:
		return unknownRan
	case e.outcome == observe.Unknown:
		return unknownIdle
	}
	return string(e.outcome)
}

func (e entry) String() string { return fmt.Sprintf("%d runs, %s, %.200q", e.runs, e.outcome, e.text) }
