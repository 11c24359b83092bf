package integration

import (
	"slices"
	"testing"

	"sleevedock/internal/testkit/mcptest"
	"sleevedock/internal/testkit/modeltest"
)

const agentSpec = `
model: { provider: anthropic, name: ` + modeltest.Model + `, key: { secretRef: %s }, baseURL: "%s" }
instructions: You keep the harbour's records.
egress: []
%s
`

func TestARunCallsBuiltInLocalAndRemoteTools(t *testing.T) {
	t.Parallel()
	d, far := sharedDock(t), mcptest.Start(t, mcptest.Options{})
	model := modeltest.Start(t,
		modeltest.Call("shell", `{"command": "echo content-$((6 * 7))"}`),
		modeltest.Call("memory__create_entities", `{"entities": [{"name": "content-local", "entityType": "note", "observations": []}]}`),
		modeltest.Call("far__echo", `{"text": "content-remote"}`),
		modeltest.Say("All three worked."),
	)
	d.setKey(t, "model", modeltest.Key, "--for", model.URL)
	s := d.newStack(t, agentSpec, "model", model.URL, `mcpServers:
  - { name: memory, command: npx, args: ["`+memoryPackage+`"], env: { MEMORY_FILE_PATH: /workspace/graph.json } }
  - { name: far, url: "`+far.URL()+`" }`)

	asked := s.try(t, "ask", s.name, "Try your tools.")
	if asked.stdout != "All three worked.\n" || asked.status != 0 {
		t.Fatalf("dock ask gave %+v", asked)
	}
	contains(t, asked.stderr, "shell ok", "memory__create_entities ok", "far__echo ok")
	for i, want := range []string{"content-42", "content-local", "content-remote"} {
		contains(t, model.Results()[i].Text, want)
	}
	contains(t, model.Requests()[0].System.Text(), "harbour's records")

	if got, want := s.calls(t), []string{"dock/shell ok", "memory/create_entities ok", "far/echo ok"}; !slices.Equal(got, want) {
		t.Errorf("events are %q, want %q", got, want)
	}
	lacks(t, s.run(t, "events", s.name, "--json")+s.run(t, "events", s.name), "content-")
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
