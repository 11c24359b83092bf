package integration

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"sleevedock/dock/api"
	"sleevedock/internal/testkit/machine"
	"sleevedock/internal/testkit/pypitest"
	"sleevedock/internal/testkit/registrytest"
)

// A knownServer is a package that people use, and what it is known to do with no network.
type knownServer struct {
	Name      string
	Args      []string
	Key       string   // the variable that it needs; any value will do
	Tools     int      // how many it lists
	Filter    []string // a few tools of one that has too many
	Diagnosis string   // for one that cannot start: what status must name
}

func (k knownServer) spec(tools []string) string {
	server := map[string]any{"name": k.Name, "command": "npx", "args": k.Args}
	if k.Key != "" {
		server["env"] = map[string]any{k.Key: map[string]string{"secretRef": "known-" + k.Name}}
	}
	if tools != nil {
		server["tools"] = tools
	}
	text, _ := json.Marshal(map[string]any{"egress": []string{}, "mcpServers": []any{server}})
	return string(text)
}

func TestServersThatPeopleUse(t *testing.T) {
	table, err := os.ReadFile("testdata/servers.json")
	must(t, err)
	onBothEngines(t, func(t *testing.T, e *engine) {
		for _, known := range decode[[]knownServer](t, string(table)) {
			t.Run(known.Name, func(t *testing.T) { checkKnownServer(t, e.sharedDock(t), known) })
		}
	})
}

func checkKnownServer(t *testing.T, d *dock, known knownServer) {
	if known.Key != "" {
		d.setKey(t, "known-"+known.Name, canary())
	}
	s := d.newStack(t, "%s", known.spec(nil))
	if known.Diagnosis != "" {
		server := s.tried(t, known.Name)
		if server.State == api.ServerReady || server.Tools != 0 || server.Remedy == "" {
			t.Errorf("the server is %+v", server)
		}
		contains(t, server.Detail, known.Diagnosis)
		return
	}
	if got := s.ready(t, known.Name).Tools; got != known.Tools {
		t.Errorf("it has %d tools, want %d", got, known.Tools)
	}
	if known.Filter != nil {
		s.apply(t, "%s", known.spec(known.Filter))
		if got := strings.Count(s.run(t, "tools", s.name), known.Name+"__"); got != len(known.Filter) {
			t.Errorf("the filter left %d tools, want %d", got, len(known.Filter))
		}
	}
}

// tried gives a server's status between attempts to start it.
func (s stack) tried(t *testing.T, name string) (server api.ServerStatus) {
	t.Helper()
	eventually(t, name+" has been tried", func() bool {
		server = s.server(t, name)
		return server.State != api.ServerStarting && server.State != api.ServerInstalling
	})
	return server
}

// A site is a web server on the machine's loopback that counts its connections.
type site struct {
	port        int
	connections atomic.Int64
}

const sitePage = "high water at noon"

func newSite(t *testing.T) *site {
	s := &site{}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, sitePage)
	}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			s.connections.Add(1)
		}
	}
	server.Start()
	t.Cleanup(server.Close)
	s.port = server.Listener.Addr().(*net.TCPAddr).Port
	return s
}

func (s *site) at(host string) string { return fmt.Sprintf("%s:%d", host, s.port) }

const machineHost = "host.dock.internal"

func TestPythonServers(t *testing.T) {
	index := pypitest.New(t)
	version := index.PublishFetch(t)
	onBothEngines(t, func(t *testing.T, e *engine) {
		d := e.newDock(t)
		d.configure(t, "pypi: { index: %q }", index.Simple())
		// The index has compiled wheels for this Python only, so it goes before the machine's.
		d.env = append(d.env, "PATH="+filepath.Join(machine.Conda(t), "bin")+":"+os.Getenv("PATH"))
		d.start(t, "serve")

		t.Run("the real fetch server under uvx", func(t *testing.T) {
			byName, byAddress, unlisted := newSite(t), newSite(t), newSite(t)
			s := d.newStack(t, `
egress: []
mcpServers: [{name: web, command: uvx, args: ["mcp-server-fetch==%s"], egress: [%q, %q]}]`,
				version, byName.at(machineHost), byAddress.at("127.0.0.1"))
			s.ready(t, "web")
			fetch := func(address string) output {
				return s.try(t, "call", s.name, "web__fetch", `{"url": "http://`+address+`/tides"}`)
			}
			fails(t, fetch(byName.at(machineHost)), 0, sitePage)
			fails(t, fetch(byAddress.at("127.0.0.1")), 0, sitePage)
			fails(t, fetch(unlisted.at(machineHost)), 1)
			fails(t, fetch(unlisted.at("127.0.0.1")), 1)
			if n := unlisted.connections.Load(); n != 0 {
				t.Errorf("the unlisted site got %d connections", n)
			}
		})
		t.Run("a script", func(t *testing.T) { checkScript(t, d, "python", "greeter.py") })
	})
}

func TestANodeScriptIsAServer(t *testing.T) {
	onBothEngines(t, func(t *testing.T, e *engine) { checkScript(t, e.sharedDock(t), "node", "greeter.js") })
}

func checkScript(t *testing.T, d *dock, command, script string) {
	s := d.newStack(t, "egress: []")
	s.run(t, "cp", "testdata/"+script, s.name+":")
	s.apply(t, "egress: []\nmcpServers: [{name: own, command: %s, args: [/workspace/%s, two words]}]", command, script)
	s.ready(t, "own")
	contains(t, s.call(t, "own__greet", `{}`), command+" in /workspace says two words")
}

func TestAProgramInTheWorkspaceIsAServer(t *testing.T) {
	onBothEngines(t, func(t *testing.T, e *engine) {
		s := e.sharedDock(t).newStack(t, "egress: []")
		s.run(t, "cp", subjectProgram(), s.name+":bin/")
		s.apply(t, "egress: []\nmcpServers: [{name: own, command: /workspace/bin/subject}, {name: absent, command: /workspace/bin/absent}]")
		s.ready(t, "own")
		contains(t, s.call(t, "own__read", `{"target": "/proc/self/cmdline"}`), "/workspace/bin/subject")
		contains(t, s.tried(t, "absent").Detail, "/workspace/bin/absent")
	})
}

func TestAnImageIsAServer(t *testing.T) {
	program, err := os.ReadFile(subjectProgram())
	must(t, err)
	ref, _ := registrytest.Start(t).Push(t, "team/subject:1", registrytest.Image{
		Files:      map[string][]byte{"/app/subject": program},
		Entrypoint: []string{"/app/subject"},
		Env:        []string{"FROM_IMAGE=kept"},
	})
	onBothEngines(t, func(t *testing.T, e *engine) {
		listed := newSite(t)
		s := e.sharedDock(t).newStack(t, "egress: []\nmcpServers: [{name: own, image: %q, args: [two words], egress: [%q]}]", ref, listed.at(machineHost))
		s.ready(t, "own")
		contains(t, s.allowed(t, "own__read", attempt{Target: "/proc/self/cmdline"}), "/app/subject", "two words")
		contains(t, s.allowed(t, "own__read", attempt{Target: "/proc/self/environ"}), "FROM_IMAGE=kept")
		contains(t, s.allowed(t, "own__get", attempt{Target: listed.at(machineHost)}), "200 OK")
		fails(t, s.attempt(t, "own__write", attempt{Target: "/app/planted"}), 1, readOnly)
	})
}
