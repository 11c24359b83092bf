package integration

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"sleevedock/dock/api"
	"sleevedock/internal/testkit/gittest"
	"sleevedock/internal/testkit/mcptest"
	"sleevedock/internal/testkit/modeltest"
)

// runs lists the stack's runs, newest first.
func (s stack) runs(t *testing.T) []api.Run {
	t.Helper()
	return decode[api.RunList](t, s.run(t, "runs", s.name, "--json")).Runs
}

func (s stack) detach(t *testing.T, args ...string) (id string) {
	t.Helper()
	return strings.TrimSpace(s.run(t, append([]string{"ask", s.name, "--detach"}, args...)...))
}

// expectStates takes the oldest run first.
func (s stack) expectStates(t *testing.T, want ...api.RunState) {
	t.Helper()
	var got []api.RunState
	for _, run := range slices.Backward(s.runs(t)) {
		got = append(got, run.State)
	}
	if !slices.Equal(got, want) {
		t.Errorf("the runs are %v, want %v", got, want)
	}
}

func TestRunsAreSealedShownMaskedAndKeptUntilPurged(t *testing.T) {
	t.Parallel()
	early, late := canary(), canary()
	model := modeltest.Start(t, modeltest.Call("shell", `{"command": "echo private-$((6 * 7))"}`), modeltest.Say("private-answer "+late))
	s := newAgent(t, sharedDock(t), model, "")
	s.setKey(t, s.name+"-early", early)
	task := []string{"--idempotency-key", "once", "private-task " + early + " " + late}
	id := s.detach(t, task...)
	contains(t, s.run(t, "runs", "show", id, "--follow"), "private-task ***", "private-42", "private-answer", "done")
	lacks(t, model.Requests()[0].Body, early)

	s.setKey(t, s.name+"-late", late)
	if again := s.detach(t, task...); again != id {
		t.Errorf("the same key started run %s after %s", again, id)
	}
	shown := func() string {
		return s.run(t, "runs", "show", id) + s.run(t, "runs", "show", id, "--json") + s.run(t, "runs", s.name, "--json") + s.run(t, "runs")
	}
	lacks(t, shown(), early, late)
	files, _ := filepath.Glob(filepath.Join(s.home, "state.db*"))
	stored := s.log.String()
	for _, file := range files {
		content, err := os.ReadFile(file)
		must(t, err)
		stored += string(content)
	}
	if !strings.Contains(stored, id) || regexp.MustCompile(`private-(task|42|answer)`).MatchString(stored) {
		t.Error("the state and the log should name the run, and show none of its text")
	}

	model.Add(modeltest.Say("Never.").After(make(chan struct{})))
	s.detach(t, "Running.")
	s.detach(t, "Queued.")
	eventually(t, "the model is asked", func() bool { return len(model.Requests()) == 3 })
	s.run(t, "remove", s.name)
	s.expectStates(t, api.RunDone, api.RunCancelled, api.RunCancelled)
	contains(t, shown(), "private-42", "its stack was removed")
	lacks(t, shown(), early, late)
	s.run(t, "remove", s.name, "--purge")
	fails(t, s.try(t, "runs", "show", id), 1, "no run")
}

func TestAnswersAndFailuresAreNotifiedAndTheDayHasABudget(t *testing.T) {
	t.Parallel()
	var notices lockedBuffer
	webhook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(&notices, r.Body) }))
	t.Cleanup(webhook.Close)
	hears := func(text string) {
		eventually(t, "the webhook hears "+text, func() bool { return strings.Contains(notices.String(), text) })
	}
	d, model := sharedDock(t), modeltest.Start(t, modeltest.Say("Costly.").Tokens(4000, 1000))
	d.setKey(t, "runs-webhook", webhook.URL+"/hook")
	s := newAgent(t, d, model, "dailyTokens: 5000\nnotify: { url: { secretRef: runs-webhook } }")

	s.setKey(t, s.name, canary())
	fails(t, s.try(t, "ask", s.name, "With a wrong key."), 1, "key")
	hears("key was rejected")
	s.setKey(t, s.name, modeltest.Key)
	s.run(t, "ask", s.name, "Spend it all.")
	hears("Costly.")
	fails(t, s.try(t, "ask", s.name, "And more."), 1, "5000 of its 5000 tokens", "dailyTokens")
	hears("5000 of its 5000")
	contains(t, s.run(t, "runs", s.name), "TOKENS", "5000")
}

func TestRemovingTheModelsKeyStopsARun(t *testing.T) {
	t.Parallel()
	removed := make(chan struct{})
	model := modeltest.Start(t, modeltest.Call("shell", `{"command": "true"}`).After(removed))
	s := newAgent(t, sharedDock(t), model, "")
	asked := s.ask(t, "Work.")
	eventually(t, "the model is asked", func() bool { return len(model.Requests()) == 1 })
	s.run(t, "key", "remove", s.name)
	close(removed)
	fails(t, asked.wait(), 1, "key not set", "dock key set "+s.name)
}

func TestApplyNowEndsARunWhichCanBeContinued(t *testing.T) {
	t.Parallel()
	far, model := mcptest.Start(t, mcptest.Options{}), modeltest.Start(t, modeltest.Call("far__hang", `{}`), modeltest.Say("Checked."))
	s := newAgent(t, sharedDock(t), model, farServer(far, ""))
	asked := s.ask(t, "Hang.")
	eventually(t, "the call arrives", func() bool { return far.Runs("hang") == 1 })
	defer far.Interrupt() // a server that is cut off may not hear of the cancellation
	s.run(t, "apply", "--now", writeFile(t, s.name+".yaml", fmt.Sprintf(agentSpec, s.name, model.URL, "")))
	fails(t, asked.wait(), 1, "far__hang unknown", "--now")
	contains(t, s.run(t, "ask", s.name, "--continue", s.runs(t)[0].ID, "Go on."), "Checked.")
	contains(t, model.Results()[0].Text, "unknown")
}

func TestAStopPausesARunWhichResumesWithItsOwnSpec(t *testing.T) {
	t.Parallel()
	d, far := newDock(t), mcptest.Start(t, mcptest.Options{})
	model := modeltest.Start(t, modeltest.Call("far__hang", `{}`), modeltest.Say("First."), modeltest.Say("Second."))
	d.start(t, "serve")
	s := newAgent(t, d, model, farServer(far, ""))
	asked := s.ask(t, "Hang.")
	eventually(t, "the call arrives", func() bool { return far.Runs("hang") == 1 })
	s.apply(t, strings.Replace(agentSpec, "harbour", "lighthouse", 1), s.name, model.URL, "")
	queued := s.detach(t, "Next.")

	must(t, d.process.Process.Signal(syscall.SIGTERM))
	eventually(t, "the run is told to pause", func() bool { return strings.Contains(d.log.String(), "run pauses") })
	far.Interrupt()
	must(t, <-d.exited)
	if asked := len(model.Requests()); asked != 1 || far.Cancelled() != 0 {
		t.Errorf("by the dock's exit the model had %d requests, and %d calls were cancelled", asked, far.Cancelled())
	}

	d.start(t, "serve")
	got := asked.wait()
	if got.stdout != "First.\n" || strings.Count(got.stderr, "far__hang ok") != 1 || far.Runs("hang") != 1 {
		t.Errorf("after %d calls, dock ask gave %+v", far.Runs("hang"), got)
	}
	contains(t, s.run(t, "runs", "show", queued, "--follow"), "Second.")
	contains(t, model.Requests()[1].Body, "harbour", "far__hang")
	contains(t, model.Requests()[2].Body, "lighthouse")
	lacks(t, model.Requests()[2].Body, "far__hang")
}

func TestAResumedRunKeepsItsCheckoutAndItsNote(t *testing.T) {
	t.Parallel()
	d, password := newDock(t), canary()
	host := gittest.Start(t, httptest.NewServer, "deploy", password)
	host.Commit(t, "README", "first-edition")
	model := modeltest.Start(t, modeltest.Say("Lost.").After(make(chan struct{})),
		modeltest.Call("read_file", `{"path": "app/README"}`), modeltest.Say("Read."))
	d.start(t, "serve")
	d.setKey(t, "git", "deploy:"+password)
	s := newAgent(t, d, model, `repos: [{ url: "`+host.Repository+`", key: { secretRef: git } }]`)
	asked := s.ask(t, "Read it.")
	eventually(t, "the model is asked", func() bool { return len(model.Requests()) == 1 })
	d.kill()
	host.Commit(t, "README", "second-edition")
	d.start(t, "serve")
	if got := asked.wait(); got.stdout != "Read.\n" {
		t.Fatalf("dock ask gave %+v", got)
	}
	contains(t, model.Requests()[1].Body, "/workspace/app")
	contains(t, model.Results()[0].Text, "first-edition")
}

const (
	longRunCalls = 30
	// Kills land in a model's turn, in a call, and between the two.
	turnTime, callTime = 10 * time.Millisecond, 30 * time.Millisecond
)

// A longRun is a model that makes 30 numbered calls, and the server that counts them.
type longRun struct {
	mu      sync.Mutex
	counts  [longRunCalls]int
	next    int           // the call that the model was last asked for
	target  int           // the model stalls once it has been asked for this one
	reached chan struct{} // closed at that moment; nil after it
}

func (r *longRun) reply(request modeltest.Request) modeltest.Reply {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.reached == nil {
		return modeltest.Say("Stalled.").After(make(chan struct{}))
	}
	if r.next = len(request.Results()); r.next >= r.target {
		close(r.reached)
		r.reached = nil
	}
	if r.next == longRunCalls {
		return modeltest.Say("Finished.")
	}
	thought := make(chan struct{})
	time.AfterFunc(turnTime, func() { close(thought) })
	return modeltest.Call("far__count", fmt.Sprintf(`{"n": %d}`, r.next)).After(thought)
}

type numbered struct {
	N int `json:"n"`
}

func (r *longRun) count(_ context.Context, _ *mcp.CallToolRequest, call numbered) (*mcp.CallToolResult, numbered, error) {
	r.mu.Lock()
	r.counts[call.N]++
	r.mu.Unlock()
	time.Sleep(callTime)
	return nil, call, nil
}

// goTo lets the run go on to a call. It returns nil, and holds the run still, if that is behind it.
func (r *longRun) goTo(target int) <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.target, r.reached = target, nil; target > r.next {
		r.reached = make(chan struct{})
	}
	return r.reached
}

func TestKillsNeverRepeatACallOfARun(t *testing.T) {
	t.Parallel()
	seed := *killSeed
	if seed == 0 {
		seed = rand.Uint64()
	}
	t.Logf("to repeat: -kills=%d -kills.seed=%d", *kills, seed)
	random, long := rand.New(rand.NewPCG(seed, 0)), &longRun{next: -1}
	d, far, model := newDock(t), mcptest.Start(t, mcptest.Options{}), modeltest.Anthropic.Serve(t, long.reply)
	mcp.AddTool(far.MCP, &mcp.Tool{Name: "count"}, long.count)
	d.start(t, "serve")
	s := newAgent(t, d, model, farServer(far, ""))
	must(t, d.stop())
	began := time.Now()
	d.start(t, "serve")
	s.await(t, "far", api.ServerReady)
	startTime := time.Since(began)

	var asked *asker
	for round := range *kills {
		reached := long.goTo(int((float64(round) + random.Float64()) * (longRunCalls - 1) / float64(*kills)))
		if round == 0 {
			asked = s.ask(t, "Count to thirty.")
		} else {
			d.spawn(t, "serve")
		}
		window := 2 * startTime // through the start and the resumption
		if reached != nil {
			select {
			case <-reached:
			case <-time.After(patience):
				t.Fatalf("the run stalled in round %d:\n%s", round, asked.stderr.String())
			}
			window = turnTime + callTime*3/2
		}
		time.Sleep(time.Duration(random.Float64() * float64(window)))
		d.kill()
	}
	long.goTo(longRunCalls)
	d.start(t, "serve")
	got := asked.wait()
	if got.stdout != "Finished.\n" {
		t.Fatalf("dock ask gave %+v", got)
	}
	s.expectStates(t, api.RunDone)
	long.check(t, regexp.MustCompile(`(?m)^far__count (\w+) `).FindAllStringSubmatch(got.stderr, -1), model.Results())
}

// check holds what the server counted against what the user and the model were told.
func (r *longRun) check(t *testing.T, shown [][]string, told []modeltest.Result) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(shown) != longRunCalls || len(told) != longRunCalls {
		t.Fatalf("dock ask showed %d results, and the model got %d", len(shown), len(told))
	}
	tally := map[string]int{}
	for n, count := range r.counts {
		outcome := shown[n][1]
		tally[fmt.Sprintf("%s, ran %d", outcome, count)]++
		switch {
		case outcome == "ok" && count == 1:
		case outcome == "unknown" && count <= 1:
			contains(t, told[n].Text, "unknown")
		default:
			t.Errorf("call %d is %s and ran %d times; the model was told: %s", n, outcome, count, told[n].Text)
		}
	}
	t.Logf("after %d kills: %v", *kills, tally)
}
