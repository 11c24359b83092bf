package integration

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"sleevedock/dock/api"
	"sleevedock/internal/testkit/mcptest"
	"sleevedock/internal/testkit/modeltest"
)

const (
	farSpec    = `{ egress: [], mcpServers: [{ name: far, url: "%s" }] }`
	initialize = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}`
)

func toolCall(id int, tool, arguments string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, id, tool, arguments)
}

// unusedPort is for a dock that must come back at the same address.
func unusedPort(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	return fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)
}

func (s stack) issue(t *testing.T, flags ...string) string {
	t.Helper()
	return strings.TrimSuffix(s.run(t, append([]string{"token", s.name}, flags...)...), "\n")
}

// A holder makes HTTP requests with a token.
type holder struct{ origin, token, session, key string }

func (h holder) open(t *testing.T, method, path, body string) *http.Response {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, h.origin+path, strings.NewReader(body))
	must(t, err)
	request.Header = http.Header{"Authorization": {"Bearer " + h.token}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	for name, value := range map[string]string{"Mcp-Session-Id": h.session, "Idempotency-Key": h.key} {
		if value != "" {
			request.Header.Set(name, value)
		}
	}
	response, err := (&http.Client{Timeout: patience}).Do(request)
	must(t, err)
	return response
}

func (h holder) expect(t *testing.T, status int, method, path, body string) string {
	t.Helper()
	response := h.open(t, method, path, body)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if must(t, err); response.StatusCode != status {
		t.Fatalf("%s %s gave %s, want %d: %s", method, path, response.Status, status, answer)
	}
	return string(answer)
}

func (h holder) withSession(t *testing.T, path string) holder {
	response := h.open(t, "POST", path, initialize)
	defer response.Body.Close()
	if h.session = response.Header.Get("Mcp-Session-Id"); h.session == "" {
		t.Fatalf("initialize gave %s and no session", response.Status)
	}
	return h
}

// A bridged is a running `dock mcp`.
type bridged struct {
	in    io.Writer
	lines *bufio.Scanner
}

func (d *dock) bridge(t *testing.T, connection string, args ...string) bridged {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	command := d.command(ctx, append([]string{"mcp"}, args...)...)
	command.Env, command.Stderr = append(command.Env, "DOCK_CONNECTION="+connection), &d.log
	in, err := command.StdinPipe()
	must(t, err)
	out, err := command.StdoutPipe()
	must(t, err)
	must(t, command.Start())
	t.Cleanup(func() {
		defer cancel()
		in.Close()
		must(t, command.Wait())
	})
	b := bridged{in, bufio.NewScanner(out)}
	b.send(initialize)
	b.await(t, "protocolVersion")
	return b
}

func (b bridged) send(line string) { fmt.Fprintln(b.in, line) }

// await reads until it has seen each of the texts, and lets only list changes pass besides.
func (b bridged) await(t *testing.T, texts ...string) {
	t.Helper()
	for len(texts) > 0 {
		if !b.lines.Scan() {
			t.Fatalf("the bridge ended before %q", texts)
		}
		var rest []string
		for _, text := range texts {
			if !strings.Contains(b.lines.Text(), text) {
				rest = append(rest, text)
			}
		}
		if len(rest) == len(texts) && !strings.Contains(b.lines.Text(), "list_changed") {
			t.Fatalf("got %s while waiting for %q", b.lines.Text(), texts)
		}
		texts = rest
	}
}

func TestATokenOpensOneStackUntilItIsRevoked(t *testing.T) {
	t.Parallel()
	d, far, address := newDock(t), mcptest.Start(t, mcptest.Options{}), "127.0.0.1:"+unusedPort(t)
	d.start(t, "serve", "--listen", address)
	mine, other := d.newStack(t, farSpec, far.URL()), d.newStack(t, farSpec, far.URL())
	path, origin := "/mcp/"+mine.name, "http://"+address
	ada := holder{origin: origin, token: mine.issue(t, "--name", "ada")}.withSession(t, path)
	admin := holder{origin: origin, token: mine.issue(t, "--builtins")}

	contains(t, ada.expect(t, 200, "POST", path, toolCall(1, "far__echo", `{"text":"heard"}`)), "heard")
	contains(t, d.run(t, "events", "--json"), `"caller":"token:ada"`)
	shell := toolCall(2, "shell", `{"command":"echo ran-$((6 * 7))"}`)
	lacks(t, ada.expect(t, 200, "POST", path, shell), "ran-42")
	contains(t, admin.withSession(t, path).expect(t, 200, "POST", path, shell), "ran-42")
	holder{origin: origin, token: admin.token, session: ada.session}.expect(t, 404, "POST", path, shell)

	if a, b := ada.expect(t, 401, "POST", "/mcp/"+other.name, initialize), ada.expect(t, 401, "POST", "/mcp/nothing", initialize); a != b {
		t.Errorf("another stack gave %s, and one that does not exist %s", a, b)
	}
	ada.expect(t, 401, "POST", "/runs/"+other.name, `{"task":"x"}`)
	ada.expect(t, 403, "POST", "/runs/"+mine.name, `{"task":"x"}`)
	for _, local := range []string{"/status", "/keys", "/tokens", "/events", "/runs", "/stack/tools"} {
		admin.expect(t, 404, "GET", local, "{}")
	}

	stream := ada.open(t, "GET", path, "")
	defer stream.Body.Close()
	hanging := d.bridge(t, "http://"+ada.token+"@"+address+path)
	hanging.send(toolCall(1, "far__hang", "{}"))
	eventually(t, "the call runs", func() bool { return far.Runs("hang") == 1 })
	mine.issue(t, "--revoke", "ada")
	ada.expect(t, 401, "POST", path, toolCall(3, "far__echo", "{}"))
	hanging.await(t, `"id":1,`)
	eventually(t, "the call is cancelled", func() bool { return far.Cancelled() == 1 })
	if _, err := io.ReadAll(stream.Body); stream.StatusCode != http.StatusOK || os.IsTimeout(err) {
		t.Errorf("the session's stream gave %s and %v", stream.Status, err)
	}
	hanging.send(toolCall(2, "far__echo", "{}"))
	hanging.await(t, "not sent: the token is")

	must(t, d.stop())
	stored, err := os.ReadFile(filepath.Join(d.home, "state.db"))
	must(t, err)
	lacks(t, string(stored)+d.log.String(), ada.token, admin.token)
	d.start(t, "serve", "--listen", address)
	http.DefaultClient.CloseIdleConnections()
	ada.expect(t, 401, "POST", path, initialize)
	mine.apply(t, farSpec, far.URL())
	admin.expect(t, 200, "POST", path, initialize)
	d.run(t, "remove", mine.name)
	mine.apply(t, farSpec, far.URL())
	admin.expect(t, 401, "POST", path, initialize)
	contains(t, d.run(t, "token", "--list", "--json"), `{"tokens":[]}`)

	fails(t, d.try(t, "token", "nothing"), 1, "no stack named")
	fails(t, d.try(t, "mcp", "nothing"), 1, "no stack named")
	fails(t, d.try(t, "token", mine.name, "--expires", "30"), 2, "with its unit")
	fails(t, d.try(t, "token", mine.name, "--revoke", "ada"), 1, "no such token")
}

func TestTheBridgeOutlivesTheDock(t *testing.T) {
	t.Parallel()
	d, far, port := newDock(t), mcptest.Start(t, mcptest.Options{}), unusedPort(t)
	d.configure(t, "listen: 0.0.0.0:%s\nurl: https://127.0.0.1:%[1]s\n", port)
	d.start(t, "serve")
	s := d.newStack(t, farSpec, far.URL())
	connection := s.issue(t, "--connection")
	unpinned, _, _ := strings.Cut(connection, "#")
	fails(t, d.try(t, "mcp", unpinned), 1, "is not trusted")
	fails(t, d.try(t, "mcp", unpinned+"#pin="+strings.Repeat("A", 43)), 1, "does not match the pin")
	holder{origin: "http://127.0.0.1:" + port}.expect(t, 400, "GET", "/metrics", "")

	bridges := []bridged{d.bridge(t, "", s.name), d.bridge(t, connection)}
	all := func(line string, texts ...string) {
		t.Helper()
		for _, b := range bridges {
			b.send(line)
			b.await(t, texts...)
		}
	}
	all(toolCall(1, "far__hang", `{"text":"first"}`))
	eventually(t, "both calls run", func() bool { return far.Runs("hang") == 2 })
	d.kill()
	all("", "outcome is unknown")
	time.Sleep(200 * time.Millisecond) // for the idle connections to be seen closed
	all(toolCall(2, "far__echo", `{"text":"while away"}`))
	d.start(t, "serve")
	all("", "while away", "tools/list_changed")

	// An orderly stop answers the calls in flight, and holds back new ones for the next dock.
	all(toolCall(3, "far__hang", `{"text":"second"}`))
	eventually(t, "both calls run", func() bool { return far.Runs("hang") == 4 })
	stopped := make(chan error)
	go func() { stopped <- d.stop() }()
	eventually(t, "the dock drains", func() bool { return strings.Contains(d.log.String(), "dock is stopping") })
	all(toolCall(4, "far__echo", `{"text":"while draining"}`))
	time.Sleep(300 * time.Millisecond)
	far.Interrupt()
	must(t, <-stopped)
	all("", `"id":3,"result"`)
	for _, b := range bridges {
		lacks(t, b.lines.Text(), "unknown")
	}
	d.start(t, "serve")
	all("", "while draining")
	if hangs, echoes := far.Runs("hang"), far.Runs("echo"); hangs != 4 || echoes != 4 {
		t.Errorf("the server ran %d and %d calls, want 4 and 4", hangs, echoes)
	}
}

func TestATokenSeesOnlyItsOwnRuns(t *testing.T) {
	t.Parallel()
	d, model, address := newDock(t), modeltest.Start(t), "127.0.0.1:"+unusedPort(t)
	d.start(t, "serve", "--listen", address)
	d.setKey(t, "model", modeltest.Key)
	s := d.newStack(t, agentSpec, "model", model.URL, "")
	path := "/runs/" + s.name
	ci := holder{origin: "http://" + address, token: s.issue(t, "--name", "ci", "--ask"), key: "pr-12"}

	model.Add(modeltest.Call("shell", `{"command": "echo hidden-$((6 * 7))"}`), modeltest.Say("Looks fine."))
	answer := ci.expect(t, 200, "POST", path+"?wait=4m", `{"task": "Review."}`)
	contains(t, answer, `"answer":"Looks fine."`, `"trigger":"token:ci"`)
	lacks(t, answer, "hidden-")
	first := decode[api.Run](t, answer).ID
	contains(t, ci.expect(t, 200, "POST", path, `{"task": "Review."}`), first)
	contains(t, ci.expect(t, 422, "POST", path, `{"task": "Another."}`), "another task")
	contains(t, ci.expect(t, 422, "POST", path, `{"prompt": "Review."}`), "prompt")

	model.Add(modeltest.Call("shell", `{"command": "true"}`), modeltest.Say("From afar."))
	asked := d.try(t, "ask", s.issue(t, "--ask", "--builtins", "--connection"), "Hello.")
	if contains(t, asked.stderr, "shell ok"); asked.stdout != "From afar.\n" {
		t.Errorf("dock ask gave %+v", asked)
	}
	others := s.runs(t)[0].ID
	ci.key = ""
	ci.expect(t, 404, "GET", path+"/"+others, "")
	ci.expect(t, 404, "POST", path+"/"+others+"/cancel", "")
	ci.expect(t, 404, "POST", path, `{"task": "What did they say?", "continues": "`+others+`"}`)

	model.Add(modeltest.Call("shell", `{"command": "sleep 200"}`))
	running := decode[api.Run](t, ci.expect(t, 202, "POST", path, `{"task": "Wait."}`)).ID
	queued := decode[api.Run](t, ci.expect(t, 202, "POST", path, `{"task": "Wait too."}`)).ID
	contains(t, ci.expect(t, 202, "GET", path+"/"+queued+"?wait=10ms", ""), `"ahead":1`)
	contains(t, ci.expect(t, 200, "POST", path+"/"+queued+"/cancel", ""), `"state":"cancelled"`)
	s.issue(t, "--revoke", "ci")
	if run := s.runs(t)[1]; run.ID != running || run.State != api.RunCancelled {
		t.Errorf("the revoked token's run is %+v", run)
	}
	ci.token = s.issue(t, "--name", "ci", "--ask")
	ci.expect(t, 404, "GET", path+"/"+first, "")
}
