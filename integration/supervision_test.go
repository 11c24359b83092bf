package integration

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"sleevedock/dock/api"
	"sleevedock/observe"
)

func TestStatusNamesWhyAServerStops(t *testing.T) {
	t.Parallel()
	s := sharedDock(t).newStack(t, "egress: []")
	s.call(t, "write_file", `{"path": "needy.js", "content": "console.error('Error: TRACKER_API_KEY is required'); process.exit(3)"}`)
	s.call(t, "write_file", `{"path": "greedy.js", "content": "const all = []; for (let i = 0; i < 30; i++) all.push(Buffer.alloc(1e7, 1))"}`)
	s.apply(t, `
egress: []
mcpServers:
  - { name: needy, command: node, args: [/workspace/needy.js] }
  - { name: greedy, command: node, args: [/workspace/greedy.js], limits: { memory: 96MiB } }
  - { name: absent, command: /workspace/absent }
`)
	eventually(t, "the crash loop is named", func() bool { return strings.Contains(s.server(t, "needy").Detail, "crash loop") })
	needy, greedy := s.server(t, "needy"), s.server(t, "greedy")
	contains(t, needy.Detail, "3", "TRACKER_API_KEY is required")
	contains(t, needy.Remedy, "TRACKER_API_KEY", "env")
	contains(t, greedy.Detail, "memory")
	contains(t, greedy.Remedy, "limits.memory")
	contains(t, s.server(t, "absent").Detail, "/workspace/absent")
	contains(t, s.run(t, "logs", s.name, "needy"), "TRACKER_API_KEY is required")
}

// slowCall starts a call that ends when release is called, and waits until it runs.
func (s stack) slowCall(t *testing.T) (release func(), result <-chan output) {
	t.Helper()
	arrived, gate, done := make(chan bool), make(chan bool), make(chan output, 1)
	page := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		close(arrived)
		select {
		case <-gate:
		case <-r.Context().Done():
		}
		_, _ = w.Write([]byte("finished"))
	}))
	t.Cleanup(page.Close)
	address := strings.Replace(page.URL, "127.0.0.1", "host.dock.internal", 1)
	s.apply(t, "egress: [%q]", strings.TrimPrefix(address, "http://"))
	go func() { done <- s.try(t, "call", s.name, "fetch", `{"url": "`+address+`"}`) }()
	select {
	case <-arrived:
	case early := <-done:
		t.Fatalf("the call ended early: %+v", early)
	}
	return func() { close(gate) }, done
}

func TestANewSpecWaitsForCallsInFlight(t *testing.T) {
	t.Parallel()
	s := sharedDock(t).newStack(t, "egress: []")
	release, result := s.slowCall(t)
	file, applied := writeFile(t, s.name+".yaml", "egress: []\nenv: { VERSION: second }"), make(chan output, 1)
	go func() { applied <- s.try(t, "apply", file) }()
	eventually(t, "the new sleeve waits", func() bool { return strings.Contains(s.status(t).Sleeve.Detail, "calls in flight") })
	release()
	fails(t, <-result, 0, "finished")
	fails(t, <-applied, 0, "ready")
	contains(t, s.shell(t, "echo $VERSION").stdout, "second")
}

func TestANewSpecLeavesUnchangedServersRunning(t *testing.T) {
	t.Parallel()
	const spec = "egress: []\nmcpServers: [{name: memory, command: npx, args: [%q], tools: [%s]}]"
	s := sharedDock(t).newStack(t, spec, memoryPackage, "read_graph")
	s.shell(t, "touch /tmp/same-container")
	s.apply(t, spec, memoryPackage, "read_graph, open_nodes")
	starts := strings.Count(s.run(t, "logs", s.name, "memory"), "running on stdio")
	if tools := s.server(t, "memory").Tools; starts != 1 || tools != 2 || s.shell(t, "test -e /tmp/same-container").status != 0 {
		t.Errorf("the server started %d times and has %d tools, or the sleeve restarted", starts, tools)
	}
}

func TestSIGTERMDrains(t *testing.T) {
	t.Parallel()
	d := newDock(t)
	d.start(t, "serve")
	release, result := d.newStack(t, "egress: []").slowCall(t)
	go func() {
		eventually(t, "the dock is stopping", func() bool { return strings.Contains(d.log.String(), "stopping") })
		release()
	}()
	must(t, d.stop())
	fails(t, <-result, 0, "finished")
}

func TestStatusShowsHostsContactedAndRefused(t *testing.T) {
	t.Parallel()
	page := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("reached")) }))
	defer page.Close()
	address, _ := url.Parse(page.URL)
	listed, secret := "host.dock.internal:"+address.Port(), "Label"+canary()
	d := sharedDock(t)
	d.setKey(t, "in-a-name", secret)
	s := d.newStack(t, "egress: [%q, unused.invalid]", listed)

	contains(t, s.call(t, "fetch", `{"url": "http://`+listed+`"}`), "reached")
	fails(t, s.try(t, "call", s.name, "fetch", `{"url": "http://unlisted.invalid"}`), 1, "egress")
	fails(t, s.try(t, "call", s.name, "fetch", `{"url": "http://`+secret+`.invalid"}`), 1)

	shown := s.run(t, "status", s.name)
	contains(t, shown, `egress: ["`+listed+`"]`, `add "unlisted.invalid" to egress`)
	if refusals := s.events(t, observe.EgressRefused); len(refusals) < 2 || refusals[0].Host != "unlisted.invalid" || refusals[0].Allow != "unlisted.invalid" {
		t.Errorf("the refusals are %+v", refusals)
	}
	lacks(t, strings.ToLower(shown+s.run(t, "events", s.name, "--json")), strings.ToLower(secret))
	if s.status(t).State != api.StackReady {
		t.Error("a refusal is not a fault")
	}
}

func TestTestStartsAServerAfreshOrSaysWhyNot(t *testing.T) {
	t.Parallel()
	locked := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }))
	defer locked.Close()
	s := sharedDock(t).newStack(t, `
egress: []
mcpServers:
  - { name: memory, command: npx, args: [%q], tools: [read_graph] }
  - { name: locked, url: %q }
  - { name: absent, command: /workspace/absent }
`, memoryPackage, locked.URL)
	contains(t, s.run(t, "test", s.name, "memory"), "ok memory: 9 tools", "create_entities", "tokens")
	fails(t, s.try(t, "test", s.name), 1, "ok memory", "locked", "401", "/workspace/absent")
	fails(t, s.try(t, "test", s.name, "other"), 1, "no server named")
	if tools := s.server(t, "memory").Tools; tools != 1 {
		t.Errorf("the running server now offers %d tools", tools)
	}
}
