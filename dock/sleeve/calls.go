package sleeve

import (
	"context"
	"fmt"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"

	"sleevedock/dock/call"
	"sleevedock/dock/sleeve/model"
	"sleevedock/observe"
)

const maxParallelCalls = 8

func (l *loop) request(c model.Call) call.Request {
	return call.Request{Caller: "model", Run: l.ID, Tool: c.Tool, Arguments: c.Arguments}
}

// closeLost ends as unknown the calls that were in flight when the dock stopped. The
// retry guard lives in memory, so it is told of all that the model has yet to hear of.
func (l *loop) closeLost(ctx context.Context) error {
	for i, a := range l.calls() {
		if a.intent && a.outcome == "" {
			a.fail(observe.Unknown, lostText)
			tool := l.Path.Unwrap(l.request(a.Call)).Tool
			if err := l.record(ctx, Entry{Kind: Ended, Call: i, Tool: tool, Outcome: a.outcome, Result: a.result}); err != nil {
				return err
			}
		}
		if a.outcome == observe.Unknown {
			l.Path.Undelivered(l.request(a.Call))
		}
	}
	return nil
}

// callAll makes the open calls of the latest reply. Neighbours that only read run
// together; any other call runs alone and in its place, since the next may depend on it.
func (l *loop) callAll(ctx context.Context) error {
	readOnly := map[string]bool{}
	for _, tool := range l.Path.Tools() {
		readOnly[tool.Name] = tool.ReadOnly
	}
	calls := l.calls()
	for next := 0; next < len(calls); {
		end := next + 1
		for end < len(calls) && readOnly[calls[next].Tool] && readOnly[calls[end].Tool] {
			end++
		}
		var batch errgroup.Group
		batch.SetLimit(maxParallelCalls)
		for i := next; i < end; i++ {
			if calls[i].outcome == "" {
				batch.Go(func() error { return l.callOne(ctx, i) })
			}
		}
		if err := batch.Wait(); err != nil {
			return err
		}
		next = end
	}
	return nil
}

// callOne makes a call and saves its result. A call that fails is a result like
// any other; an error means that the run cannot go on.
func (l *loop) callOne(ctx context.Context, i int) error {
	if err := l.halted(ctx); err != nil {
		return err
	}
	a := &l.calls()[i]
	request := l.request(a.Call)
	meant := l.Path.Unwrap(request)
	if a.since.IsZero() {
		if err := l.record(ctx, Entry{Kind: Started, Call: i, Tool: meant.Tool, Arguments: string(meant.Arguments)}); err != nil {
			return err
		}
	}
	request.ID, request.Since = fmt.Sprintf("%d.%d", l.replies, i), a.since
	request.Deny = l.refusal(a.meant)
	request.OnWait = func(waiting call.Approval) {
		// Only people read this entry, and nothing is sent unless the next one is saved.
		_ = l.record(ctx, Entry{Kind: Waiting, Call: i, Tool: meant.Tool, Approval: waiting.ID})
	}

	began := time.Now()
	got, err := l.send(ctx, i, request)
	if err != nil {
		return err
	}
	end := endOf(a.ID, got)
	end.Call, end.Tool, end.Duration = i, meant.Tool, time.Since(began)
	return l.record(ctx, end)
}

func (l *loop) refusal(c model.Call) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.files.refusal(c, l.turnNumber())
}

// send takes a call down the path, saving the intent just before it leaves. On an
// error it was not sent, and stays open for a resumed run to make.
func (l *loop) send(ctx context.Context, i int, request call.Request) (call.Result, error) {
	callCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	// Up to its intent a pause ends the call. After it, the call is left to finish.
	ignorePause := context.AfterFunc(l.pausing, cancel)
	defer ignorePause()

	var sent bool
	var held error
	request.BeforeSend = func(context.Context) error {
		ignorePause()
		if held = l.halted(ctx); held == nil {
			held = l.record(ctx, Entry{Kind: Intent, Call: i})
		}
		if sent = held == nil; sent {
			l.watch.start()
		}
		return held
	}
	got := l.Path.Call(callCtx, request)
	switch {
	case sent:
		l.watch.stop()
	case held == nil && callCtx.Err() != nil:
		held = l.halted(ctx)
	}
	return got, held
}

func endOf(callID string, got call.Result) Entry {
	text := got.Text()
	if isBlank(text) {
		text = "[no text]"
	}
	cut := gjson.GetBytes(got.JSON, "_meta.dock/cut")
	return Entry{
		Kind: Ended, Outcome: got.Outcome,
		Result: model.Result{CallID: callID, Text: text, Images: model.PicturesIn(got.JSON), Failed: got.Outcome != observe.OK},
		Cut:    Cut{Kept: int(cut.Get("keptChars").Int()), Of: int(cut.Get("originalChars").Int()), Handle: cut.Get("handle").Str},
	}
}
