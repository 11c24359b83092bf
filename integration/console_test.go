package integration

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"sleevedock/internal/testkit/mcptest"
	"sleevedock/internal/testkit/modeltest"
)

// A journey is a new owner's first visit. Each text in it is a canary of its own.
type journey struct {
	visitor
	console, dock *dock
	tap           *wiretap
	server        *mcptest.Server
	model         *modeltest.Server

	token, result, instructions, task, answer string
}

func TestFromAnEmptyConsoleToARunInObserve(t *testing.T) {
	t.Parallel()
	j := &journey{token: canary(), result: canary(), instructions: canary(), task: canary(), answer: canary()}
	j.server = mcptest.Start(t, mcptest.Options{Wrap: requireBearer(j.token)})
	j.model = modeltest.Start(t)
	j.console, j.tap = startTappedConsole(t)
	j.dock = newDock(t)
	j.dock.allowConsole(t, j.server.URL(), j.model.URL)
	j.dock.start(t, "serve")
	j.visitor = newVisitor(t)

	j.becomeOwner(j.console.signInLink(t, 1), canary())
	j.pair()
	j.seal("tides-token", j.token, j.server.URL())
	j.seal("model-key", modeltest.Key, j.model.URL)
	j.testNewServer("tides", j.server.URL(), "tides-token")
	j.sees("Connected", "listed 6 tools", "The test tool echo.")
	j.applySpec()
	j.runAndWatch()
	j.leftNoTrace()
}

func requireBearer(token string) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") != "Bearer "+token {
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			next.ServeHTTP(w, r)
		})
	}
}

// allowConsole lets a console's specs reach these mocks.
func (d *dock) allowConsole(t *testing.T, addresses ...string) {
	rules := ""
	for _, address := range addresses {
		rules += "\n    - " + strings.TrimPrefix(originOf(t, address), "http://")
	}
	d.configure(t, "console:\n  allowPrivate:%s\n", rules)
}

func (j *journey) pair() {
	j.follow("Docks", "Pair a dock")
	command := regexp.MustCompile(`dock (pair .*)`).FindStringSubmatch(j.text(".copy code"))
	if command == nil {
		j.t.Fatalf("the page shows no command:\n%s", j.text("main"))
	}
	printed := j.dock.run(j.t, strings.Fields(command[1])...)
	j.sees("is paired")
	contains(j.t, printed, "Fingerprint: "+j.text(".fingerprint")+"\n")
	j.follow("It matches")
	j.sees("Nothing runs here yet")
}

func (v visitor) seal(name, value, address string) {
	v.follow("Keys", "Add a key")
	v.fill("#key-name", name)
	v.fill("#key-value", value)
	v.fill("#key-destinations", originOf(v.t, address))
	v.follow("Seal and send")
	// The destination was sealed with the value, so it is shown only once the dock has opened the box.
	v.sees(name, originOf(v.t, address))
}

// testNewServer adds a remote server, which reads this key unless it is "", and tests its connection.
func (v visitor) testNewServer(name, address, key string) {
	v.follow("MCP servers", "Add a server")
	v.fill("[name=name]", name)
	v.fill("[name=url]", address)
	v.fill("[name=key]", key)
	v.follow("Add server")
	v.press("Test connection")
}

func (j *journey) applySpec() {
	j.follow("New spec")
	for _, field := range [][2]string{
		{"name", "harbour"},
		{"instructions", j.instructions},
		{"model.provider", "Anthropic"},
		{"model.name", modeltest.Model},
		{"model.key.secretRef", "model-key"},
		{"model.baseURL", j.model.URL},
		{"egress", "none"},
	} {
		j.fill(`[name="stack.`+field[0]+`"]`, field[1])
	}
	j.follow("Save and apply")
	j.sees("1, the newest", "6 tools")
}

func (j *journey) runAndWatch() {
	watching := make(chan struct{})
	j.model.Add(
		modeltest.Call("tides__echo", `{"text": "`+j.result+`"}`).After(watching),
		modeltest.Call("tides__fail", `{"text": "`+j.result+`"}`).
			Call("tides__header", `{"name": "Authorization"}`).
			Call("shell", `{"command": "echo `+j.result+`"}`),
		modeltest.Say(j.answer),
	)
	j.giveTask(j.task)
	run := j.evaluate("location.href")

	j.follow("Observe")
	lacks(j.t, j.text("main table"), "echo")
	close(watching)
	for _, call := range []string{`echo\b.*\bok`, `fail\b.*\berror`, `header\b.*\bok`, `shell\b.*\bok`} {
		j.seesRow(call)
	}
	j.open(run)
	j.sees(j.answer, "echo", "fail", "header", "shell")

	contains(j.t, j.model.Requests()[0].Body, j.instructions, j.task)
	results := j.model.Results()
	contains(j.t, results[0].Text, j.result)
	contains(j.t, results[1].Text, j.result)
	contains(j.t, results[2].Text, "Bearer ")
	contains(j.t, results[3].Text, j.result)
}

// leftNoTrace searches each place for what must not be there and, to show that
// the search would find it, for something of the same kind that must.
func (j *journey) leftNoTrace() {
	t := j.t
	// A kill leaves the write-ahead log, with every page as it was ever written.
	j.open("about:blank")
	j.console.kill()
	var files []byte
	for _, path := range regularFiles(filepath.Join(j.console.home, "console")) {
		content, err := os.ReadFile(path)
		must(t, err)
		files = append(files, content...)
	}
	for _, place := range []struct {
		name, data, control string
		mayHoldAnswer       bool
	}{
		{"HTTP requests", j.tap.requests.String(), j.task, false},
		{"messages from the dock", j.tap.up.String(), j.answer, true},
		{"messages to the dock", j.tap.down.String(), j.instructions, false}, // in base64
		{"files", string(files), j.instructions, false},
		{"log", j.console.log.String(), "the console is listening", false},
	} {
		if !reveals(place.data, place.control) {
			t.Errorf("the search of the console's %s misses what is known to be there", place.name)
		}
		secrets := map[string]string{"server's key": j.token, "model's key": modeltest.Key, "tool result": j.result}
		if !place.mayHoldAnswer {
			secrets["answer"] = j.answer
		}
		for what, secret := range secrets {
			if reveals(place.data, secret) {
				t.Errorf("the %s is in the console's %s", what, place.name)
			}
		}
	}
}

func TestUpPrintsALinkThatSignsInToAPairedConsole(t *testing.T) {
	t.Parallel()
	d := newDock(t)
	d.start(t, "up", writeFile(t, "harbour.yaml", "egress: []"))
	v := newVisitor(t)
	seesTheDock := func() (page string) {
		v.follow("Docks")
		v.seesRow(`(?i)online`)
		if docks := strings.Count(v.text("tbody a"), "\n") + 1; docks != 1 {
			t.Errorf("the console lists %d docks", docks)
		}
		v.follow(v.text("tbody a"))
		v.sees("harbour", d.fingerprint(t))
		return v.evaluate("location.pathname")
	}
	v.becomeOwner(d.signInLink(t, 1), canary())
	before := seesTheDock()
	v.follow("Sign out")

	must(t, d.stop())
	d.start(t, "up")
	v.open(d.signInLink(t, 2))
	v.follow("Sign in")
	if after := seesTheDock(); after != before {
		t.Errorf("the dock was at %s, and after a restart is at %s", before, after)
	}
}
