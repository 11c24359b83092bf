package integration

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"sleevedock/internal/testkit/mcptest"
	"sleevedock/internal/testkit/modeltest"
)

func TestOwnServersNeedTheGrantOfTheBuiltins(t *testing.T) {
	t.Parallel()
	d, own, address := newDock(t), mcptest.Start(t, mcptest.Options{}), "127.0.0.1:"+unusedPort(t)
	model := modeltest.Start(t, modeltest.Call("own__hang", `{}`))
	d.start(t, "serve", "--listen", address)
	d.setKey(t, "model", modeltest.Key)
	ownURL, err := url.Parse(own.URL())
	must(t, err)
	s := d.newStack(t, strings.Replace(agentSpec, "egress: []", `egress: ["`+ownURL.Host+`"]`, 1), "model", model.URL, "ownServers: true")
	s.run(t, "cp", writeFile(t, ".mcp.json", fmt.Sprintf(`{"mcpServers": {"own": {"url": %q}}}`, ownURL)), s.name+":")
	run := strings.TrimSpace(s.run(t, "ask", s.name, "--detach", "Wait."))
	defer s.run(t, "runs", "cancel", run)
	eventually(t, "the run calls its own server", func() bool { return own.Runs("hang") == 1 })

	const list = `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`
	path, echo := "/mcp/"+s.name, toolCall(2, "own__echo", `{"text":"heard"}`)
	plain, granted := holder{origin: "http://" + address, token: s.issue(t)}, holder{origin: "http://" + address, token: s.issue(t, "--builtins")}
	lacks(t, plain.expect(t, 200, "POST", path, list), "own__echo")
	contains(t, plain.expect(t, 200, "POST", path, echo), "no tool named")
	contains(t, granted.expect(t, 200, "POST", path, list), "own__echo")
	contains(t, granted.expect(t, 200, "POST", path, echo), "heard")
}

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
