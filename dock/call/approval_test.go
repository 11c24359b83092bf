package call

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"sleevedock/observe"
)

// gated returns a path on which every tool but reply needs approval.
func gated(t *testing.T) (*Path, *testServer) {
	server := startServer(t, nil, "echo", "garble", "reply")
	needs := func(tool string, _ bool) bool { return tool != "reply" }
	return newTestPath(t, Server{Name: "srv", Prefix: "srv__", Client: server.client, NeedsApproval: needs}), server
}

// waiting makes a call that must wait, and returns its approval and a way to its result.
func waiting(ctx context.Context, t *testing.T, path *Path, request Request) (Approval, func() Result) {
	t.Helper()
	shown, ended := make(chan Approval, 1), make(chan Result, 1)
	request.OnWait = func(approval Approval) { shown <- approval }
	go func() { ended <- path.Call(ctx, request) }()
	select {
	case approval := <-shown:
		return approval, func() Result { return <-ended }
	case result := <-ended:
		t.Fatalf("the call did not wait: %s", result.JSON)
		return Approval{}, nil
	}
}

func decide(t *testing.T, path *Path, approval Approval, allow bool, reason string) {
	t.Helper()
	if err := path.Decide(approval.ID, allow, "ops", reason); err != nil {
		t.Fatal(err)
	}
}

func TestApprovedCallRunsOnceAsShown(t *testing.T) {
	path, server := gated(t)
	var announced, sends, approvals atomic.Int64
	change(path, func(c *Config) { c.OnApproval = func(Approval) { announced.Add(1) } })
	arguments := `{"id":9007199254740993,"key":"` + token + `","other":"` + foreignToken + `"}`
	approval, result := waiting(t.Context(), t, path, Request{
		Caller: "model", Run: "r1", Tool: "srv__echo", Arguments: json.RawMessage(arguments),
		BeforeSend: func(context.Context) error { sends.Add(1); return nil },
	})
	listed := path.Approvals()
	if want := strings.Replace(arguments, token, marker, 1); len(listed) != 1 || listed[0].ID != approval.ID ||
		string(listed[0].Arguments) != want || string(approval.Arguments) != want || approval.Server+"/"+approval.Tool != "srv/echo" {
		t.Errorf("shown as %+v, and listed as %+v", approval, listed)
	}
	if server.calls.Load() != 0 || sends.Load() != 0 || announced.Load() != 1 {
		t.Errorf("before approval: %d runs, %d sends, %d announcements", server.calls.Load(), sends.Load(), announced.Load())
	}

	var people sync.WaitGroup
	for range 10 {
		people.Go(func() {
			if path.Decide(approval.ID, true, "ops", "") == nil {
				approvals.Add(1)
			}
		})
	}
	people.Wait()
	wantResult(t, result(), observe.OK, `echo {"id":9007199254740993,"key":"`+marker)
	if server.calls.Load() != 1 || sends.Load() != 1 || approvals.Load() != 1 || len(path.Approvals()) != 0 {
		t.Errorf("%d runs, %d sends and %d approvals, want one of each", server.calls.Load(), sends.Load(), approvals.Load())
	}
	var events []string
	for _, e := range recorded(t, path) {
		events = append(events, fmt.Sprint(e.Kind, " ", e.Call, " ", e.Tool, " ", e.Caller, " ", e.Reason, e.Outcome))
	}
	want := []string{"call_start 0 echo model ", "approval_wait 1 echo model ", "approval_end 1 echo ops approved", "call_end 1 echo model ok"}
	if !slices.Equal(events, want) {
		t.Errorf("events are %q, want %q", events, want)
	}
	wantResult(t, callWith(t, path, "srv__reply", "{}"), observe.OK, "")
}

func TestWaitThatEndsWithoutARun(t *testing.T) {
	type scene struct {
		*testing.T
		path     *Path
		approval Approval
		leave    func()
	}
	approveAfter := func(edit func(scene, *Server)) func(scene) {
		return func(s scene) {
			change(s.path, func(c *Config) { edit(s, &c.Servers[0]) })
			decide(s.T, s.path, s.approval, true, "")
		}
	}
	for name, test := range map[string]struct {
		end      func(scene)
		outcome  observe.Outcome
		text     string
		decision observe.Decision
	}{
		"denied":          {func(s scene) { decide(s.T, s.path, s.approval, false, "Not with "+token) }, observe.Denied, "Not with " + marker, observe.Refused},
		"the caller left": {func(s scene) { s.leave() }, observe.NotSent, "caller left", observe.Withdrawn},
		"closed":          {func(s scene) { s.path.Close() }, observe.NotSent, "stack stopped", observe.Withdrawn},
		"filtered since": {
			approveAfter(func(_ scene, server *Server) { server.Offers = func(string) bool { return false } }),
			observe.Denied, "blockedTools", observe.Approved,
		},
		"another server since": {
			approveAfter(func(s scene, server *Server) { server.Client = startServer(s.T, nil, "echo").client }),
			observe.Denied, "approval does not hold", observe.Approved,
		},
	} {
		t.Run(name, func(t *testing.T) {
			path, server := gated(t)
			ctx, leave := context.WithCancel(t.Context())
			defer leave()
			approval, result := waiting(ctx, t, path, Request{Tool: "srv__echo", BeforeSend: func(context.Context) error {
				t.Error("the call was about to be sent")
				return nil
			}})
			test.end(scene{t, path, approval, leave})
			wantResult(t, result(), test.outcome, test.text)
			if err := path.Decide(approval.ID, true, "ops", ""); !errors.Is(err, ErrNotWaiting) || server.calls.Load() != 0 {
				t.Errorf("a late approval gave %v, and %d runs", err, server.calls.Load())
			}
			if events := recorded(t, path); len(events) != 4 || events[2].Reason != string(test.decision) || events[3].Outcome != test.outcome {
				t.Errorf("events are %+v", events)
			}
		})
	}
}

func TestNamedCallKeepsItsIDAndDeadline(t *testing.T) {
	before, server := gated(t)
	request := Request{Run: "r1", ID: "c1", Since: time.Now().Add(-time.Minute), Tool: "srv__echo", Arguments: json.RawMessage(`{"a": "<"}`)}
	first, _ := waiting(t.Context(), t, before, request)
	before.Close()
	wantResult(t, before.Call(t.Context(), request), observe.NotSent, "stack stopped")

	after := NewPath("stack", before.events)
	after.Update(before.table.Load().config)
	request.Arguments = json.RawMessage(`{"a":"\u003c"}`)
	if second, _ := waiting(t.Context(), t, after, request); second.ID != first.ID || !second.Deadline.Equal(first.Deadline) {
		t.Errorf("it waited as %+v, and then as %+v", first, second)
	}
	wantResult(t, after.Call(t.Context(), request), observe.NotSent, "already waiting")
	request.Arguments = json.RawMessage(`{"a":">"}`)
	if other, _ := waiting(t.Context(), t, after, request); other.ID == first.ID {
		t.Error("other arguments wait under the same id")
	}

	for _, left := range []time.Duration{-time.Hour, 50 * time.Millisecond} {
		request.Since = time.Now().Add(left - defaultApprovalTimeout)
		wantResult(t, after.Call(t.Context(), request), observe.Denied, "nobody gave that within 15m")
	}
	if runs := server.calls.Load(); runs != 0 {
		t.Errorf("%d runs", runs)
	}
}

func TestWaitingIsBounded(t *testing.T) {
	path, _ := gated(t)
	large := Request{Tool: "srv__echo", Arguments: json.RawMessage(`{"a":"` + strings.Repeat("x", 1<<20) + `"}`)}
	if err := path.desk.add(&wait{Approval: Approval{Arguments: make([]byte, maxWaitingBytes-1<<20)}}); err != nil {
		t.Fatal(err)
	}
	wantResult(t, path.Call(t.Context(), large), observe.NotSent, "32 MiB")
	for range maxWaiting - 1 {
		waiting(t.Context(), t, path, Request{Tool: "srv__echo"})
	}
	wantResult(t, callWith(t, path, "srv__echo", "{}"), observe.NotSent, "at most 100 waiting calls")
}

func TestNobodyIsAskedAboutACallThatIsDeniedAnyway(t *testing.T) {
	path, server := gated(t)
	approval, result := waiting(t.Context(), t, path, Request{Tool: "srv__garble"})
	decide(t, path, approval, true, "")
	wantResult(t, result(), observe.Unknown, "")

	change(path, func(c *Config) { c.ApprovalTimeout = time.Second })
	wantResult(t, callWith(t, path, "srv__garble", "{}"), observe.Denied, "identical call")
	wantResult(t, callWith(t, path, "srv__echo", `{"a":%q}`, marker), observe.Denied, "stand-in")
	wantResult(t, path.Call(t.Context(), Request{Tool: "srv__echo", Deny: "read the file first"}), observe.Denied, "did not run: read the file first")
	if events := recorded(t, path); len(events) != 4+3*2 || events[9].Outcome != observe.Denied || server.calls.Load() != 1 {
		t.Errorf("%d runs, and the events %+v", server.calls.Load(), events)
	}
}

func TestCallIsNotSentIfItCannotBeRecorded(t *testing.T) {
	path, server := gated(t)
	unsaved := Request{Tool: "srv__reply", BeforeSend: func(context.Context) error { return errors.New("the disk is full") }}
	wantResult(t, path.Call(t.Context(), unsaved), observe.NotSent, "the disk is full")

	approval, result := waiting(t.Context(), t, path, Request{Tool: "srv__echo"})
	path.events.Close()
	decide(t, path, approval, true, "")
	wantResult(t, result(), observe.NotSent, "approval could not be recorded")
	if runs := server.calls.Load(); runs != 0 {
		t.Errorf("%d runs", runs)
	}
}

func TestKeyThatSpansArgumentsIsMasked(t *testing.T) {
	w := wait{Approval: Approval{Arguments: json.RawMessage(`{"a": {"id": 7, "pw": "x"}}`)}}
	if got := w.masked(testMasker).Arguments; string(got) != `"{\"a\":***srv.JSON***}"` {
		t.Errorf("shown as %s", got)
	}
}
