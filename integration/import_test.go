package integration

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func TestAConfigIsImportedSealedAndConnected(t *testing.T) {
	t.Parallel()
	d, secret, later := sharedDock(t), canary(), canary()
	config := func(value string) string {
		return writeFile(t, "mcp.json", fmt.Sprintf(`{"mcpServers": {
			"Brought Along": {"command": "/usr/bin/npx", "args": ["-y", %q], "env": {"SERVICE_TOKEN": %q, "RATIO": 1.10}},
			"native": {"command": "/usr/bin/native"},
		}}`, everythingPackage, value))
	}
	first := d.try(t, "import", config(secret), "--seal")
	contains(t, first.stderr, "sealed brought-along-service-token", "npm:@modelcontextprotocol/server-everything", "skipped: native", "no network")
	lacks(t, first.all(), secret)
	s := d.newStack(t, "%segress: []\n", first.stdout)
	echo := func(text string) string {
		return s.call(t, "brought-along__echo", fmt.Sprintf(`{"message": %q}`, text))
	}
	contains(t, s.call(t, "brought-along__get-env", `{}`), `"SERVICE_TOKEN": "***brought-along.SERVICE_TOKEN***"`, `"RATIO": "1.10"`)

	// What the dock masks shows which value it holds.
	contains(t, d.try(t, "import", config(later), "--seal").stderr, "kept brought-along-service-token")
	contains(t, echo(later), later)
	d.run(t, "import", config(later), "--seal", "--replace")
	s.await(t, "brought-along", "ready")
	lacks(t, echo(later), later)

	file := filepath.Join(t.TempDir(), "mcp.json")
	contains(t, d.run(t, "connect", "cursor", s.name, "--file", file), "added dock")
	contains(t, d.run(t, "connect", "cursor", s.name, "--file", file), "already")
	text, err := os.ReadFile(file)
	must(t, err)
	entry := decode[struct {
		MCPServers map[string]struct {
			Command string
			Args    []string
			Env     map[string]string
		}
	}](t, string(text)).MCPServers["dock"]
	command := exec.Command(entry.Command, entry.Args...)
	command.Env = []string{"DOCK_HOME=" + entry.Env["DOCK_HOME"]}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "editor", Version: "1"}, nil).Connect(t.Context(), &mcp.CommandTransport{Command: command}, nil)
	must(t, err)
	defer session.Close()
	result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "brought-along__echo", Arguments: map[string]string{"message": "through the entry"}})
	must(t, err)
	contains(t, result.Content[0].(*mcp.TextContent).Text, "through the entry")
}

func TestImportAndConnectNeedNoDock(t *testing.T) {
	t.Parallel()
	d, secret, home := newDock(t), canary(), t.TempDir()
	d.env = append(d.env, "HOME="+home, "CLAUDE_CONFIG_DIR=")
	config := writeFile(t, "config.toml", "[mcp_servers.shop]\ncommand = 'npx'\nargs = ['shop@1.0.0', '--token', '"+secret+"']\n")
	for status, flags := range [][]string{{}, {"--seal"}} {
		got := d.try(t, append([]string{"import", config, "--for", "shop=https://api.example.com"}, flags...)...)
		contains(t, got.all(), "{ secretRef: shop-token }", "dock key set shop-token --for npm:shop --for https://api.example.com\n")
		lacks(t, got.all(), secret, "no network")
		if got.status != status {
			t.Errorf("with %q the exit status is %d", flags, got.status)
		}
	}

	connection := "http://" + secret + "@127.0.0.1:1/mcp/team"
	project := filepath.Join(t.TempDir(), ".mcp.json")
	refused := d.try(t, "connect", "claude-code", connection, "--file", project)
	contains(t, refused.stderr, "may be committed")
	if _, err := os.Stat(project); err == nil || refused.status != 1 {
		t.Errorf("a token went to a project's file, with exit status %d", refused.status)
	}
	lacks(t, refused.all()+d.feed(t, connection+"\r\n", "connect", "claude-code", "-").all(), secret)
	contains(t, d.try(t, "connect", "claude-code", "other").stderr, "--replace")
	text, err := os.ReadFile(filepath.Join(home, ".claude.json"))
	must(t, err)
	contains(t, string(text), `"args": ["mcp"]`, `"DOCK_CONNECTION": "`+connection+`"`)
}
