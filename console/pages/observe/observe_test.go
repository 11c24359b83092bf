package observe_test

import (
	"fmt"
	"html"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"sleevedock/console/store"
	"sleevedock/dock/link"
	"sleevedock/internal/testkit/consoletest"
	"sleevedock/internal/testkit/docktest"
	"sleevedock/observe"
)

type watched struct {
	*consoletest.Console
	t      *testing.T
	dock   *docktest.Dock
	viewer *consoletest.Client
}

func watch(t *testing.T) watched {
	c := consoletest.Start(t)
	return watched{c, t, docktest.Pair(t, c.URL, c.Fleet, "attic"), c.As(t, store.Viewer)}
}

// record sends events over the link, and waits until they are stored.
func (w watched) record(events ...observe.Event) {
	var last int64
	for _, event := range events {
		last = w.dock.Record(event)
	}
	docktest.Eventually(w.t, "the events are stored", func() bool {
		stored, err := w.Store.LastEvent(w.t.Context(), w.dock.ID)
		return err == nil && stored >= last
	})
}

func call(stack, server, tool string, outcome observe.Outcome) observe.Event {
	return observe.Event{Kind: observe.CallEnd, Stack: stack, Server: server, Tool: tool, Caller: "by-" + tool, Outcome: outcome}
}

func TestFilters(t *testing.T) {
	w := watch(t)
	w.viewer.Get("/observe").Want(200, "No calls in this time", "14 days")
	old := call("triage", "github", "old", observe.OK)
	old.Seq, old.Time = 1, time.Now().Add(-30*time.Hour)
	if err := w.Store.AppendEvents(t.Context(), "another", []observe.Event{old}); err != nil {
		t.Fatal(err)
	}
	w.record(call("triage", "github", "search", observe.OK), call("digest", "memory", "read", observe.ToolError), observe.Event{Kind: observe.Gap, Lost: 3})

	for _, query := range []string{"stack=digest", "server=memory", "tool=read", "outcome=tool_error"} {
		w.viewer.Get("/observe?"+query).Want(200, "by-read", "3 events from attic went missing").Lacks("by-search")
	}
	w.viewer.Get("/observe?range=24h").Want(200, "by-search").Lacks("by-old")
	w.viewer.Get("/observe?range=7d").Want(200, "by-search", "by-old")
	w.viewer.Get("/observe?range=7d&dock=another").Want(200, "by-old").Lacks("by-search", "went missing")
	w.viewer.Get("/observe?range=1y").Want(400, "1h, 24h")
	w.viewer.Get("/observe?before=soon").Want(400, "before")
}

func TestPagesShowEachCallOnceWhileMoreArrive(t *testing.T) {
	w := watch(t)
	var calls []observe.Event
	for i := range 120 {
		calls = append(calls, call("triage", "github", fmt.Sprint(i), observe.OK))
	}
	w.record(calls...)
	var all string
	older := regexp.MustCompile(`rel="next" href="([^"]+)"`)
	for next := []string{"", "/observe"}; next != nil; {
		body := w.viewer.Get(html.UnescapeString(next[1])).Want(200).Body
		all, next = all+body, older.FindStringSubmatch(body)
		w.record(call("triage", "github", "late", observe.OK))
	}
	for _, call := range calls {
		if n := strings.Count(all, ">"+call.Caller+"<"); n != 1 {
			t.Errorf("%s is shown %d times", call.Caller, n)
		}
	}
}

func TestPlots(t *testing.T) {
	w := watch(t)
	slow := call("triage", "github", "search", observe.OK)
	slow.Duration = observe.Duration(1500 * time.Millisecond)
	w.record(slow, slow, call("triage", "github", "search", observe.NotSent), call("triage", "github", "search", observe.Denied))
	for _, window := range []string{"15m", "1h", "24h", "7d", "14d"} {
		w.viewer.Get("/observe/tools?range="+window).
			Want(200, "4 calls", "25.0% of calls", "1.5 s", ">1.6 s</text>", `class="fill-bad"`).Lacks(`class="gap"`, "NaN", "ZgotmplZ")
	}
	w.record(observe.Event{Kind: observe.Gap})
	w.viewer.Get("/observe/tools").Want(200, "may be too low", `class="gap"`)
}

func TestBlockedHostsAndApprovals(t *testing.T) {
	w := watch(t)
	blocked := observe.Event{Kind: observe.EgressRefused, Stack: "triage", Host: "db.example", Reason: "not_listed", Allow: "db.example:5432"}
	w.record(blocked, blocked)
	w.viewer.Get("/observe/hosts").Want(200, `- "db.example:5432"`, "2 attempts")
	w.viewer.Get("/observe/hosts?stack=digest").Want(200, "No blocked hosts")

	w.dock.SetStatus(func(s *link.Status) { s.Stacks = []link.StackStatus{{Name: "triage", Approvals: 2}} })
	docktest.Eventually(t, "the approvals show", func() bool { return w.viewer.Get("/observe").Has("2 calls waiting") })
}

func TestADocksTextStaysText(t *testing.T) {
	w := watch(t)
	const markup = `"><img src=x>`
	w.record(call(markup, markup, markup, observe.OK),
		observe.Event{Kind: observe.EgressRefused, Stack: markup, Server: markup, Host: markup, Reason: markup, Allow: markup})
	for _, path := range []string{"/observe", "/observe/tools", "/observe/hosts"} {
		w.viewer.Get(path+"?server="+url.QueryEscape(markup)).Want(200, markup).Lacks("<img src=x", "No calls", "No blocked")
	}
}
