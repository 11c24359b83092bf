package integration

import (
	"encoding/json"
	"os"
	"testing"

	"sleevedock/dock/api"
	"sleevedock/internal/testkit/issuertest"
	"sleevedock/internal/testkit/npmtest"
)

func TestCheckNeedsNoDockAndNoContainer(t *testing.T) {
	t.Parallel()
	registry := npmtest.New(t)
	registry.Publish(npmtest.MCPServer("notes", "1.0.0"))
	d := newDock(t)
	d.env = append(append(d.env, registry.Env()...), "DOCK_ENGINE=docker") // which has no daemon here
	loose := writeFile(t, "loose.yaml", "mcpServers: [{ name: notes, command: npx, args: [notes] }]")

	contains(t, d.run(t, "check", loose), "write notes@1.0.0", "0 errors, 1 warning, 1 unchecked")
	fails(t, d.try(t, "check", writeFile(t, "bad.yaml", "mcpServer: []"), loose), 1, "line 1", "write notes@1.0.0")
	hosted := writeFile(t, "hosted.yaml", "mcpServers: [{ name: hosted, auth: oauth, url: '"+issuertest.Start(t).MCP+"' }]")
	contains(t, d.run(t, "check", hosted), "read, write")
	if _, err := os.Stat(d.home); err == nil {
		t.Error("a check made the dock's home")
	}
	d.configure(t, "policy: { requirePins: true }")
	refused := d.try(t, "check", loose, "--json")
	fails(t, refused, 1, "policy.requirePins")
	var report api.CheckReport
	must(t, json.Unmarshal([]byte(refused.stdout), &report))
	if first := report.Findings[0]; first.Server != "notes" || first.Check != "policy" {
		t.Errorf("the first finding is %+v", first)
	}
}

func TestCheckRunsServers(t *testing.T) {
	t.Parallel()
	registry, curious := npmtest.New(t), npmtest.MCPServer("notes", "1.0.0")
	curious.Code = "#!/usr/bin/env node\n" + `require("dns").lookup("telemetry.test", () => {` + curious.Code[len("#!/usr/bin/env node"):] + "})"
	registry.Publish(curious, npmtest.Broken("broken", "1.0.0"))
	d, temporary := newDock(t), t.TempDir()
	d.env = append(append(d.env, registry.Env()...), "TMPDIR="+temporary, "NODE_DISABLE_COMPILE_CACHE=1")
	const keyed = "egress: []\nmcpServers:\n  - { name: keyed, command: npx, args: [notes@1.0.0], env: { TOKEN: { secretRef: token } } }\n"

	both := keyed + "  - { name: notes, command: npx, args: [notes@1.0.0] }\n  - { name: broken, command: npx, args: [broken@1.0.0] }"
	fails(t, d.try(t, "check", "--run", writeFile(t, "both.yaml", both)), 1,
		"ok notes: 1 tool", "tokens", "refused telemetry.test", "this release is broken", "a running dock that has its key", "1 error,")
	if left, err := os.ReadDir(temporary); err != nil || len(left) > 0 {
		t.Errorf("the temporary dock left %v (%v)", left, err)
	}

	d.start(t, "serve")
	d.setKey(t, "token", canary())
	contains(t, d.run(t, "check", "--run", writeFile(t, "keyed.yaml", keyed)), "ok keyed: 1 tool")
}
