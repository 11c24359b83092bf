package runs_test

import (
	"bytes"
	"encoding/json"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"sleevedock/console/store"
	"sleevedock/dock/link"
	"sleevedock/internal/testkit/consoletest"
	"sleevedock/internal/testkit/docktest"
	"sleevedock/observe"
)

// Each has the word that the console must not keep.
const (
	task      = "canary task <img src=x>"
	answer    = "canary answer <img src=x>"
	arguments = `{"id":9007199254740993,"body":"canary <img src=x> ` + "\u202e" + `gnp.exe"}`
)

// A team has one dock, whose sleeve has a call waiting for approval.
type team struct {
	*consoletest.Console
	dock *docktest.Dock
	list string

	mu        sync.Mutex
	keys      map[string]bool
	state     string
	decisions []link.Decision
}

func newTeam(t *testing.T) *team {
	c := consoletest.Start(t)
	tm := &team{Console: c, dock: docktest.Pair(t, c.URL, c.Fleet, "attic"), keys: map[string]bool{}, state: "running"}
	tm.list = "/runs?stack=triage&dock=" + tm.dock.ID
	waiting := link.Approval{ID: "a1", Stack: "triage", Server: "github", Tool: "create_issue", Arguments: json.RawMessage(arguments)}
	tm.dock.Answer(func(a *docktest.Answers) {
		a.StartRun = func(q link.StartRunRequest) (link.Run, error) { return tm.run(func() { tm.keys[q.Key] = true }), nil }
		a.CancelRun = func(link.RunRequest) (link.Run, error) { return tm.run(func() { tm.state = "cancelled" }), nil }
		a.Runs = func(link.RunsRequest) (link.RunList, error) {
			return link.RunList{Runs: []link.Run{tm.run(func() {})}}, nil
		}
		a.Answer = func(link.RunRequest) (reply link.RunAnswer, _ error) {
			if reply.Run = tm.run(func() {}); reply.Run.State == "done" {
				reply.Answer = answer
			}
			return reply, nil
		}
		a.Approvals = func(link.ApprovalsRequest) (link.ApprovalList, error) {
			return link.ApprovalList{Approvals: []link.Approval{waiting}}, nil
		}
		a.Decide = func(d link.Decision) (link.Approval, error) {
			tm.run(func() { tm.decisions = append(tm.decisions, d) })
			return waiting, nil
		}
	})
	tm.dock.SetStatus(func(s *link.Status) {
		s.Stacks = []link.StackStatus{{Name: "triage", Model: true, Approvals: 1}, {Name: "mine", Local: true, Approvals: 2}}
	})
	viewer := c.As(t, store.Viewer)
	docktest.Eventually(t, "the sleeve is listed", func() bool { return viewer.Get("/runs").Has("triage") })
	return tm
}

// run does something under the lock, and returns the dock's one run.
func (tm *team) run(do func()) link.Run {
	tm.mu.Lock()
	defer tm.mu.Unlock()
	do()
	return link.Run{ID: "r1", Stack: "triage", State: tm.state, Task: task, CreatedAt: time.Now()}
}

func (tm *team) form(task string) url.Values {
	return url.Values{"dock": {tm.dock.ID}, "stack": {"triage"}, "ticket": {"t1"}, "task": {task}}
}

func (tm *team) wantOnlyAudited(t *testing.T, texts ...string) {
	t.Helper()
	tm.As(t, store.Owner).Get("/audit").Want(200, texts...)
	paths, _ := filepath.Glob(filepath.Join(tm.Dir, "*.db*"))
	if len(paths) == 0 {
		t.Fatal("found no database")
	}
	for _, path := range paths {
		if content, err := os.ReadFile(path); err != nil || bytes.Contains(content, []byte("canary")) {
			t.Errorf("%s holds relayed text, or cannot be read: %v", path, err)
		}
	}
}

func TestATaskIsRelayedAndNotKept(t *testing.T) {
	tm := newTeam(t)
	me, viewer := tm.As(t, store.Architect), tm.As(t, store.Viewer)
	me.Post("/runs", tm.form(" \r\n")).Want(422, "The task is empty")
	me.Post("/runs", tm.form(task)).Want(200, task)
	path := me.Post("/runs", tm.form(task)).Path
	me.Post("/runs", tm.form("an edited task")).Want(200)
	tm.run(func() {
		if tm.state = "done"; len(tm.keys) != 2 {
			t.Errorf("two tasks, one sent twice, had %d keys", len(tm.keys))
		}
	})
	if cache := me.Get(path).Want(200, task, answer).Lacks("<img src=x").Header.Get("Cache-Control"); cache != "no-store" {
		t.Errorf("Cache-Control is %q", cache)
	}
	me.Get(tm.list).Want(200, task).Lacks("<img src=x")
	viewer.Get(path).Want(200, "done").Lacks("canary")
	viewer.Get(tm.list).Want(200, "Run r1").Lacks("canary", "<textarea")
	me.Post(path+"/cancel", nil).Want(200, "cancelled")
	tm.wantOnlyAudited(t, "started run", "cancelled run", "r1 of triage on attic")
}

func TestApprovals(t *testing.T) {
	tm := newTeam(t)
	me, path := tm.As(t, store.Architect), "/runs/approvals/"+tm.dock.ID+"/a1"
	tm.As(t, store.Viewer).Get("/runs/approvals").Want(200, "create_issue", "2 calls waiting in local stacks").Lacks("canary", path)
	me.Get(path).Want(200, "9007199254740993", `canary <img src=x> \u202egnp.exe`).Lacks("<img src=x", "\u202e")
	me.Get(path+"0").Want(404, "no longer waiting")
	me.Post(path+"/decide", nil).Want(400)
	me.Post(path+"/decide", url.Values{"verdict": {"deny"}, "reason": {"canary reason"}}).Want(200, "was denied")
	me.Post(path+"/decide", url.Values{"verdict": {"approve"}}).Want(200, "was approved")
	tm.run(func() {
		by := tm.Member(t, store.Architect).Email
		if d := tm.decisions; len(d) != 2 || d[0] != (link.Decision{ID: "a1", Reason: "canary reason", By: by}) || !d[1].Allow {
			t.Errorf("the dock was told %+v", d)
		}
	})
	tm.wantOnlyAudited(t, "denied call", "approved call", "github/create_issue in triage on attic")
}

func TestADockThatRefusesOrIsOffline(t *testing.T) {
	tm := newTeam(t)
	me, path := tm.As(t, store.Architect), "/runs/"+tm.dock.ID+"/r1"
	tm.dock.Answer(func(a *docktest.Answers) {
		a.StartRun = func(link.StartRunRequest) (link.Run, error) {
			return link.Run{}, &link.Fault{Message: "this stack is local", Remedy: "set controlLocal"}
		}
	})
	me.Post("/runs", tm.form("keep my words")).Want(409, "this stack is local", "set controlLocal", "keep my words")

	tm.dock.Record(observe.Event{Kind: observe.CallStart, Run: "r1", Tool: "search"})
	tm.dock.Record(observe.Event{Kind: observe.CallStart, Run: "r2", Tool: "another_runs"})
	tm.dock.Record(observe.Event{Kind: observe.Gap})
	docktest.Eventually(t, "the gap shows", func() bool { return me.Get(path).Has("went missing") })
	tm.dock.Stop()
	docktest.Eventually(t, "the dock is offline", func() bool { return me.Get(tm.list).Has("attic is offline") })
	me.Get(path).Want(200, "attic is offline", "search", "unreported").Lacks("another_runs")
	me.Post("/runs", tm.form("keep my words")).Want(503, "attic is offline", "keep my words")
	me.Post(path+"/cancel", nil).Want(503, "attic is offline")
	me.Get("/runs/approvals").Want(200, "attic is offline")
}

func TestABrowserWatchesARunToItsAnswer(t *testing.T) {
	tm := newTeam(t)
	ctx := tm.Browser(t, store.Architect)
	if err := chromedp.Do(ctx, chromedp.Navigate(tm.URL+tm.list), chromedp.SendKeys(chromedp.CSS("[name=task]"), "Triage.")); err != nil {
		t.Fatal(err)
	}
	if _, err := chromedp.RunResponse(ctx, chromedp.Click(chromedp.CSS("button.primary"))); err != nil {
		t.Fatal(err)
	}
	tm.run(func() { tm.state = "done" })
	if text, err := chromedp.Run(ctx, chromedp.Text(chromedp.CSS("#answer"))); err != nil || strings.TrimSpace(text) != answer {
		t.Errorf("the answer is %q, %v", text, err)
	}
}
