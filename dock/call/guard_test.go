package call

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"sleevedock/observe"
)

func wantOutcome(t *testing.T, path *Path, caller, tool, arguments string, want observe.Outcome) {
	t.Helper()
	request := Request{Caller: caller, Run: time.Now().String(), Tool: tool, Arguments: json.RawMessage(arguments)}
	if got := path.Call(t.Context(), request); got.Outcome != want {
		t.Errorf("%s, %s %s: %s, want %s", caller, tool, arguments, got.JSON, want)
	}
}

func TestFirstRepeatIsDenied(t *testing.T) {
	server := startServer(t, nil, "garble", "echo")
	path := newTestPath(t, Server{Name: "srv", Client: server.client})
	wantOutcome(t, path, "model", "garble", `{"id":9007199254740993,"b":["é",1.0]}`, observe.Unknown)
	wantOutcome(t, path, "model", "garble", `{"id":9007199254740992,"b":["é",1.0]}`, observe.Unknown)
	const respelt = `{ "b": ["\u00e9", 1], "id": 9007199254740993 }`
	wantOutcome(t, path, "cli", "garble", respelt, observe.Unknown)
	wantOutcome(t, path, "model", "echo", respelt, observe.OK)
	wantOutcome(t, path, "model", "garble", respelt, observe.Denied)
	wantOutcome(t, path, "model", "garble", respelt, observe.Unknown)

	path.Undelivered(Request{Caller: "cli", Tool: "echo"})
	wantOutcome(t, path, "cli", "echo", "{}", observe.Denied)
	wantOutcome(t, path, "cli", "echo", "{}", observe.OK)
	if runs := server.calls.Load(); runs != 6 {
		t.Errorf("%d runs, want 6", runs)
	}
}

func TestReadOnlyToolIsNotGuarded(t *testing.T) {
	path := newTestPath(t, Server{Name: "srv", Client: listingServer(t, `{"name":"garble","annotations":{"readOnlyHint":true}}`)})
	wantOutcome(t, path, "cli", "garble", "{}", observe.Unknown)
	wantOutcome(t, path, "cli", "garble", "{}", observe.Unknown)
}

func TestRecall(t *testing.T) {
	before := newTestPath(t, Server{Name: "srv", Client: startServer(t, nil, "garble", "echo").client})
	wantOutcome(t, before, "model", "garble", `{"a":1}`, observe.Unknown)
	wantOutcome(t, before, "model", "garble", `{"a":2}`, observe.Unknown)
	wantOutcome(t, before, "model", "garble", `{"told":1}`, observe.Unknown)
	wantOutcome(t, before, "model", "garble", `{"told":1}`, observe.Denied)
	before.events.Record(observe.Event{
		Kind: observe.CallEnd, Stack: "stack", Server: "srv", Tool: "echo", Caller: "model", Run: "crashed", ArgumentBytes: 2, Outcome: observe.Unknown,
	})
	for range 300 {
		before.events.Record(observe.Event{Kind: observe.CallEnd, Stack: "stack", Outcome: observe.OK})
	}

	after := NewPath("stack", before.events)
	after.Update(before.table.Load().config)
	if err := after.Recall(t.Context()); err != nil {
		t.Fatal(err)
	}
	wantOutcome(t, after, "model", "echo", "{}", observe.OK)
	after.Undelivered(Request{Caller: "model", Tool: "garble", Arguments: json.RawMessage(`{"a":1}`)}) // doubted twice, denied once
	wantOutcome(t, after, "model", "garble", `{"told":1}`, observe.Unknown)
	wantOutcome(t, after, "cli", "garble", `{"a":1}`, observe.Unknown)
	wantOutcome(t, after, "model", "garble", `{"a":1}`, observe.Denied)
	wantOutcome(t, after, "model", "garble", `{"a":1}`, observe.Unknown)
	wantOutcome(t, after, "model", "garble", `{"a":2}`, observe.Denied)
}

func TestAbandonedCall(t *testing.T) {
	var g guard
	ctx, leave := context.WithCancel(t.Context())
	admit := func(ctx context.Context) *flight { return g.admit(ctx, route{}, Request{}) }
	first, alongside := admit(ctx), admit(t.Context())
	if alongside == nil {
		t.Fatal("denied while the first caller still waits")
	}
	g.land(alongside, observe.OK)
	leave()
	if admit(ctx) != nil || admit(t.Context()) != nil {
		t.Fatal("a retry slipped past a call that is still ending")
	}
	g.land(first, observe.Unknown)
	second := admit(ctx)
	if second == nil {
		t.Fatal("denied twice")
	}
	if g.land(second, observe.OK); admit(t.Context()) != nil {
		t.Fatal("an answer that came too late did not arm the guard")
	}
}

func TestGuardForgets(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var g guard
		admit := func(n int) *flight {
			return g.admit(t.Context(), route{}, Request{Arguments: fmt.Appendf(nil, `{"n":%d}`, n)})
		}
		for n := range maxDoubts + 1 {
			g.land(admit(n), observe.Unknown)
		}
		time.Sleep(guardWindow - time.Second)
		if admit(0) == nil || admit(1) != nil {
			t.Error("it must forget the oldest, and only that")
		}
		time.Sleep(time.Second)
		if admit(2) == nil || len(g.doubts)+len(g.queue) > 0 {
			t.Errorf("%d doubts outlived the window", len(g.doubts))
		}
	})
}

func TestWaitForAStartingServerIsBounded(t *testing.T) {
	open := make(chan struct{})
	defer close(open)
	path := newTestPath(t, Server{Name: "srv", Client: startServer(t, open).client, Timeout: 20 * time.Millisecond})
	if got := path.Call(t.Context(), Request{Tool: "echo"}); got.Outcome != observe.NotSent || !strings.Contains(got.Text(), "still starting") {
		t.Errorf("got %s", got.JSON)
	}
}
