package integration

import (
	"encoding/json"
	"net"
	"os"
	"slices"
	"strings"
	"testing"

	"sleevedock/internal/testkit/conformancetest"
)

// TestOfficialClients has the MCP project's own programs use one dock. Each
// runs in a network namespace from which it reaches that dock and nothing else.
func TestOfficialClients(t *testing.T) {
	t.Parallel()
	d, address := newDock(t), unusedAddress(t)
	d.start(t, "serve", "--listen", address)

	t.Run("conformance", func(t *testing.T) {
		t.Parallel()
		meetsTheServerScenarios(t, d, address)
	})
	t.Run("everything", func(t *testing.T) {
		t.Parallel()
		s := d.newStack(t, `{egress: [], mcpServers: [{name: demo, command: npx, args: [%q], elicitation: true}]}`, everythingPackage)
		s.ready(t, "demo")
		p := peers{s, conformancetest.NewCell(t, address, address), "http://" + address + "/mcp/" + s.name, s.bearerForPeers(t)}
		for _, transport := range []string{"stdio", "http"} {
			for _, era := range []string{"legacy", "modern"} {
				t.Run("inspector_"+transport+"_"+era, func(t *testing.T) { p.inspector(t, transport, era) })
				t.Run("sdk_"+transport+"_"+era, func(t *testing.T) { p.sdk(t, transport, era) })
			}
		}
	})
}

func unusedAddress(t *testing.T) string {
	probe, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer probe.Close()
	return probe.Addr().String()
}

func (s stack) bearerForPeers(t *testing.T) string {
	t.Helper()
	return "Bearer " + strings.TrimSpace(s.run(t, "token", s.name, "--name", "peers"))
}

// peers are clients of a stack that runs the everything server as "demo".
type peers struct {
	stack
	cell               conformancetest.Cell
	url, authorization string
}

// config writes the stack's entry as people give it to a client.
func (p peers) config(t *testing.T, transport string) string {
	entry := map[string]any{"type": "http", "url": p.url, "headers": map[string]string{"Authorization": p.authorization}}
	if transport == "stdio" {
		entry = map[string]any{
			"command": dockProgram(), "args": []string{"mcp", p.name},
			"env": map[string]string{"DOCK_HOME": p.home, "GORACE": "atexit_sleep_ms=0"},
		}
	}
	text, err := json.Marshal(map[string]any{"mcpServers": map[string]any{"dock": entry}})
	must(t, err)
	return writeFile(t, "mcp.json", string(text))
}

func (p peers) inspector(t *testing.T, transport, era string) {
	inspector, config := conformancetest.Install(t, "inspector", "2.12.0"), p.config(t, transport)
	inspect := func(method string, args ...string) string {
		t.Helper()
		stdout, stderr, err := p.cell.Node(t, inspector, slices.Concat([]string{
			"clients/launcher/build/index.js", "--cli", "--config", config, "--server", "dock", "--protocol-era", era, "--method", method,
		}, args)...)
		if err != nil {
			t.Fatalf("%s: %v\n%s%s", method, err, stdout, stderr)
		}
		return stdout
	}

	var names []string
	for _, tool := range decode[struct{ Tools []struct{ Name string } }](t, inspect("tools/list")).Tools {
		names = append(names, tool.Name)
	}
	p.offered(t, transport, names)
	contains(t, inspect("tools/call", "--tool-name", "demo__get-sum", "--tool-arg", "a=19", "b=23"), "The sum of 19 and 23 is 42.")
	if era == "legacy" { // each request costs a start of Node, and the SDK's client makes these in both eras
		contains(t, inspect("resources/read", "--uri", "demo://resource/dynamic/text/7"), "Resource 7:")
		contains(t, inspect("prompts/get", "--prompt-name", "demo__args-prompt", "--prompt-args", "city=Kiel"), "weather in Kiel")
	}
}

// offered checks a list against `dock tools`. A token gets no built-in tools unless it was granted them.
func (p peers) offered(t *testing.T, transport string, names []string) {
	t.Helper()
	var want []string
	for _, tool := range decode[struct{ Tools []struct{ Name string } }](t, p.run(t, "tools", p.name, "--json")).Tools {
		if transport == "stdio" || strings.HasPrefix(tool.Name, "demo__") || tool.Name == "read_result" {
			want = append(want, tool.Name)
		}
	}
	if !slices.Equal(names, want) || !slices.Contains(names, "demo__echo") {
		t.Errorf("the client lists %q, want %q", names, want)
	}
}

// sdk runs a script that makes its own checks, and prints the tools' names.
func (p peers) sdk(t *testing.T, transport, era string) {
	script, err := os.ReadFile("testdata/gateway-client.mjs")
	must(t, err)
	stdout, stderr, err := p.cell.Node(t, conformancetest.Install(t, "client", "2.6.0"),
		"--input-type=module", "--eval", string(script), p.config(t, transport), era)
	if err != nil {
		t.Fatalf("%v\n%s%s", err, stdout, stderr)
	}
	p.offered(t, transport, strings.Fields(stdout))
}
