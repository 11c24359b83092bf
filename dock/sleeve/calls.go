package sleeve

import (
	"context"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"sleevedock/dock/call"
	"sleevedock/observe"
)

const maxParallelCalls = 8

// callAll makes a turn's calls. Neighbours that only read run together; any
// other call runs alone and in its place, since the next may depend on it.
func (r Run) callAll(ctx context.Context, calls []toolCall) []result {
	readOnly := map[string]bool{}
	for _, tool := range r.Path.Tools() {
		readOnly[tool.Name] = tool.ReadOnly
	}
	var reporting sync.Mutex
	report := func(step Step) {
		reporting.Lock()
		defer reporting.Unlock()
		if r.OnStep != nil {
			r.OnStep(step)
		}
	}

	results := make([]result, len(calls))
	for next := 0; next < len(calls) && ctx.Err() == nil; {
		end := next + 1
		for end < len(calls) && readOnly[calls[next].Tool] && readOnly[calls[end].Tool] {
			end++
		}
		var batch errgroup.Group
		batch.SetLimit(maxParallelCalls)
		for i := next; i < end; i++ {
			batch.Go(func() error {
				results[i] = r.callOne(ctx, calls[i], report)
				return nil
			})
		}
		_ = batch.Wait() // A failed call is a result like any other.
		next = end
	}
	return results
}

func (r Run) callOne(ctx context.Context, c toolCall, report func(Step)) result {
	report(Step{Tool: c.Tool})
	start := time.Now()
	got := r.Path.Call(ctx, call.Request{Caller: "model", Run: r.ID, Tool: c.Tool, Arguments: c.Arguments})
	report(Step{Tool: c.Tool, Outcome: got.Outcome, Duration: time.Since(start)})

	images, notes := picturesIn(got.JSON)
	text := got.Text() + notes
	if strings.TrimSpace(text) == "" {
		text = "[no text]"
	}
	return result{CallID: c.ID, Text: text, Images: images, Failed: got.Outcome != observe.OK}
}
