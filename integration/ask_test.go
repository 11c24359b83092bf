package integration

import (
	"context"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sleevedock/dock/api"
	"sleevedock/internal/testkit/mcptest"
	"sleevedock/internal/testkit/modeltest"
)

const agentSpec = `
model: { provider: anthropic, name: ` + modeltest.Model + `, key: { secretRef: %s }, baseURL: "%s" }
instructions: You keep the harbour's records.
egress: []
%s
`

func TestTheSameTasksPassOnBothProviders(t *testing.T) {
	t.Parallel()
	for _, provider := range modeltest.APIs {
		t.Run(string(provider), func(t *testing.T) {
			t.Parallel()
			d, far, model := sharedDock(t), mcptest.Start(t, mcptest.Options{}), provider.Start(t)
			key := "model-" + string(provider)
			d.setKey(t, key, modeltest.Key, "--for", originOf(t, model.URL))
			s := d.newStack(t, strings.Replace(agentSpec, "anthropic", string(provider), 1), key, model.URL, `mcpServers:
  - { name: memory, command: npx, args: ["`+memoryPackage+`"], env: { MEMORY_FILE_PATH: /workspace/graph.json } }
  - { name: far, url: "`+far.URL()+`" }`)

			callsEveryKindOfServer(t, s, model)
			mendsAScript(t, s, model)
			continuesAConversation(t, s, model)
		})
	}
}

func callsEveryKindOfServer(t *testing.T, s stack, model *modeltest.Server) {
	model.Add(
		modeltest.Think("The shell first.").Call("shell", `{"command": "echo content-$((6 * 7))"}`),
		modeltest.Call("memory__create_entities", `{"entities": [{"name": "content-local", "entityType": "note", "observations": []}]}`).
			Call("far__echo", `{"text": "content-remote"}`),
		modeltest.Fail(429),
		modeltest.Say("All three worked."),
	)
	asked := s.try(t, "ask", s.name, "Try your tools.")
	if asked.stdout != "All three worked.\n" || asked.status != 0 {
		t.Fatalf("dock ask gave %+v", asked)
	}
	contains(t, asked.stderr, "shell ok", "memory__create_entities ok", "far__echo ok")
	for i, want := range []string{"content-42", "content-local", "content-remote"} {
		contains(t, model.Results()[i].Text, want)
	}
	contains(t, model.Requests()[0].Body, "harbour")

	if got, want := s.calls(t), []string{"dock/shell ok", "memory/create_entities ok", "far/echo ok"}; !slices.Equal(got, want) {
		t.Errorf("events are %q, want %q", got, want)
	}
	lacks(t, s.run(t, "events", s.name, "--json")+s.run(t, "events", s.name), "content-")
}

func mendsAScript(t *testing.T, s stack, model *modeltest.Server) {
	model.Add(
		modeltest.Call("write_file", `{"path": "sum.sh", "content": "exit 3"}`).Call("shell", `{"command": "sh sum.sh"}`),
		modeltest.Call("no_such_tool", `{}`),
		modeltest.Say("Mending it.").Call("write_file", `{"path": "sum.sh", "content": "echo sum-$((1 + 2))"}`),
		modeltest.Call("shell", `{"command": "sh sum.sh"}`).Call("memory__read_graph", `{}`),
		modeltest.Say("Mended."),
	)
	asked := s.feed(t, "\ufeffMend the\r\nscript.\r\n", "ask", s.name)
	if asked.stdout != "Mended.\n" {
		t.Fatalf("dock ask gave %+v", asked)
	}
	contains(t, asked.stderr, "no_such_tool denied")
	results := model.Results()
	contains(t, results[1].Text, "3")
	contains(t, results[4].Text, "sum-3")
	contains(t, results[5].Text, "content-local")
}

func continuesAConversation(t *testing.T, s stack, model *modeltest.Server) {
	previous := s.runs(t)[0]
	for _, task := range []string{"Was it hard?", "Are you sure?"} {
		model.Add(modeltest.Say("No.").Tokens(100, 7))
		run := decode[api.Run](t, s.run(t, "ask", s.name, "--json", "--continue", previous.ID, task))
		if run.Answer != "No." || run.Tokens != 107 || run.Continues != previous.ID {
			t.Errorf("the run is %+v", run)
		}
		previous = run
	}
	requests := model.Requests()
	contains(t, requests[len(requests)-1].Body, "Mend the", "sum-3", "Mended.", "Was it hard?", "Are you sure?")
	lacks(t, requests[len(requests)-1].Body, "Try your tools.")
}

func TestARunNeedsAModelAndItsKey(t *testing.T) {
	t.Parallel()
	d, model := sharedDock(t), modeltest.Start(t)
	s := d.newStack(t, "egress: []")
	fails(t, s.try(t, "ask", s.name, "Hello."), 1, "no model")

	s.apply(t, agentSpec, "wrong-model-key", model.URL, "")
	contains(t, s.status(t).Detail, "wrong-model-key")
	fails(t, s.try(t, "ask", s.name, "Hello."), 1, "dock key set wrong-model-key")

	secret := canary()
	d.setKey(t, "wrong-model-key", secret)
	rejected := s.try(t, "ask", s.name, "Hello.")
	fails(t, rejected, 1, "key")
	lacks(t, rejected.all(), secret)
}

func TestAskRefusesWhatItCannotRun(t *testing.T) {
	t.Parallel()
	s := newAgent(t, sharedDock(t), modeltest.Start(t), "")
	fails(t, s.feed(t, " \n", "ask", s.name), 1, "empty")
	fails(t, s.feed(t, "caf\xe9", "ask", s.name, "-"), 1, "UTF-8")
	fails(t, s.feed(t, strings.Repeat("x", api.LargestTask+1), "ask", s.name), 1, "1 MiB")
	fails(t, s.try(t, "ask", s.name, "--continue", "nothing", "Go on."), 1, "no run")
	fails(t, s.try(t, "runs", "show", "nothing"), 1, "no run")
	fails(t, s.try(t, "runs", "no-such-stack"), 1, "no stack")
	if runs := s.runs(t); len(runs) != 0 {
		t.Errorf("stored %+v", runs)
	}
}

func TestCtrlCCancelsARunAndTheNextTakesItsTurn(t *testing.T) {
	t.Parallel()
	far, model := mcptest.Start(t, mcptest.Options{}), modeltest.Start(t, modeltest.Call("far__hang", `{}`), modeltest.Say("Second."))
	s := newAgent(t, sharedDock(t), model, farServer(far, ""))
	first := s.ask(t, "Hang.")
	eventually(t, "the call arrives", func() bool { return far.Runs("hang") == 1 })
	first.says(t, "far__hang")
	second := s.ask(t, "Wait.")
	second.says(t, "1 run ahead")
	third := s.detach(t, "Never.")
	s.run(t, "runs", "cancel", third)

	must(t, first.process.Process.Signal(os.Interrupt))
	fails(t, first.wait(), 1, "cancelled")
	if got := second.wait(); got.stdout != "Second.\n" {
		t.Errorf("the second gave %+v", got)
	}
	eventually(t, "the server hears of it", func() bool { return far.Cancelled() == 1 })
	s.expectStates(t, api.RunCancelled, api.RunDone, api.RunCancelled)
	fails(t, s.try(t, "runs", "cancel", s.runs(t)[1].ID), 1, "already ended")
}

func TestAskNamesTheCommandThatApproves(t *testing.T) {
	t.Parallel()
	far, model := mcptest.Start(t, mcptest.Options{}), modeltest.Start(t, modeltest.Call("far__echo", `{"text": "x"}`), modeltest.Say("Allowed."))
	s := newAgent(t, sharedDock(t), model, farServer(far, "approve: [echo]"))
	asked := s.ask(t, "Echo.")
	asked.says(t, "dock deny")
	s.run(t, "approve", regexp.MustCompile(`dock approve (\w+)`).FindStringSubmatch(asked.stderr.String())[1])
	if got := asked.wait(); got.stdout != "Allowed.\n" || far.Runs("echo") != 1 {
		t.Errorf("dock ask gave %+v", got)
	}
}

// newAgent returns a stack whose model's key has the stack's name.
func newAgent(t *testing.T, d *dock, model *modeltest.Server, more string) stack {
	t.Helper()
	s := d.newStack(t, "egress: []")
	d.setKey(t, s.name, modeltest.Key, "--for", originOf(t, model.URL))
	s.apply(t, agentSpec, s.name, model.URL, more)
	return s
}

func farServer(far *mcptest.Server, more string) string {
	return `mcpServers: [{ name: far, url: "` + far.URL() + `", ` + more + ` }]`
}

// An asker is a `dock ask` that is still running.
type asker struct {
	process        *exec.Cmd
	stdout, stderr lockedBuffer
}

func (s stack) ask(t *testing.T, task string) *asker {
	ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
	t.Cleanup(cancel)
	a := &asker{process: s.command(ctx, "ask", s.name, task)}
	a.process.Stdout, a.process.Stderr = &a.stdout, &a.stderr
	must(t, a.process.Start())
	return a
}

func (a *asker) says(t *testing.T, text string) {
	t.Helper()
	eventually(t, "dock ask says "+text, func() bool { return strings.Contains(a.stderr.String(), text) })
}

func (a *asker) wait() output {
	_ = a.process.Wait() // the status tells
	return output{a.stdout.String(), a.stderr.String(), a.process.ProcessState.ExitCode()}
}
