package integration

import (
	"fmt"
	"slices"
	"testing"

	"sleevedock/internal/testkit/mcptest"
	"sleevedock/internal/testkit/modeltest"
)

func TestAWorkspacesOwnServersGetNoMoreThanTheSleeve(t *testing.T) {
	t.Parallel()
	d, configured, unlisted := sharedDock(t), mcptest.Start(t, mcptest.Options{}), mcptest.Start(t, mcptest.Options{})
	model := modeltest.Start(t,
		modeltest.Say("Without."),
		modeltest.Call("all__get-env", `{}`).Call("far__echo", `{"text": "hello"}`).Call("outside__echo", `{"text": "hello"}`),
		modeltest.Say("With."),
	)
	d.setKey(t, "own-model", modeltest.Key)
	servers := fmt.Sprintf("mcpServers: [{ name: far, url: %q }]", configured.URL())
	s := d.newStack(t, agentSpec, "own-model", model.URL, servers)
	s.run(t, "cp", writeFile(t, ".mcp.json", fmt.Sprintf(`{"mcpServers": {
		"all":     {"command": "npx", "args": [%[1]q], "env": {"GREETING": "ahoy"}},
		"keyed":   {"command": "npx", "args": [%[1]q], "env": {"A_TOKEN": {"secretRef": "own-model"}}},
		"far":     {"url": %[2]q},
		"outside": {"url": %[2]q}
	}}`, everythingPackage, unlisted.URL())), s.name+":")

	s.run(t, "ask", s.name, "First.")
	if slices.Contains(model.Requests()[0].ToolNames(), "all__echo") {
		t.Fatal("own servers were added without ownServers")
	}

	s.apply(t, agentSpec, "own-model", model.URL, "ownServers: true\n"+servers)
	s.run(t, "ask", s.name, "Second.")
	results := model.Results()
	contains(t, results[0].Text, "ahoy")
	contains(t, results[2].Text, "egress")
	contains(t, model.Requests()[1].Messages[0].Content.Text(), "keyed", "far is left out")
	if slices.Contains(model.Requests()[1].ToolNames(), "keyed__echo") || configured.Runs("echo") != 1 || unlisted.Runs("echo") != 0 {
		t.Errorf("the tools were %q; the configured server ran %d calls, and the other %d", model.Requests()[1].ToolNames(), configured.Runs("echo"), unlisted.Runs("echo"))
	}
	eventually(t, "they go with the run", func() bool { return len(s.status(t).Servers) == 1 })
}
