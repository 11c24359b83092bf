package integration

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"

	"sleevedock/internal/testkit/issuertest"
	"sleevedock/internal/testkit/mcptest"
)

// overheard keeps each secret of a sign-in that reaches an issuer or its server, by kind.
type overheard struct {
	mu    sync.Mutex
	kinds map[string]string
}

func (o *overheard) listen(_ http.ResponseWriter, r *http.Request) (answered bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, field := range []string{"code", "code_verifier", "refresh_token"} {
		o.kinds[r.PostFormValue(field)] = field
	}
	if token, ok := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer "); ok {
		o.kinds[token] = "access_token"
	}
	delete(o.kinds, "")
	return false
}

func TestSigningInThroughTheConsole(t *testing.T) {
	t.Parallel()
	issuer, secrets := issuertest.Start(t), &overheard{kinds: map[string]string{}}
	issuer.Intercept(secrets.listen)
	j := &journey{dock: newDock(t), server: mcptest.Start(t, mcptest.Options{})}
	j.console, j.tap = startTappedConsole(t)
	j.dock.allowConsole(t, issuer.MCP, issuer.URL, j.server.URL())
	j.dock.start(t, "serve")
	j.visitor = newVisitor(t)
	j.becomeOwner(j.console.signInLink(t, 1), canary())
	j.pair()

	j.follow("Specs", "New spec", "YAML")
	j.fill("#source", `{name: harbour, egress: [], mcpServers: [{name: tracker, auth: oauth, url: "`+issuer.MCP+`"}]}`)
	j.follow("Check")
	j.sees("finding", "scopes")
	j.fill("#source", `{name: harbour, egress: [], mcpServers: [{name: tracker, auth: oauth, scopes: [read], url: "`+issuer.MCP+`"}, `+
		`{name: tides, pinTools: true, url: "`+j.server.URL()+`"}]}`)
	j.follow("Save and apply")
	j.sees("needs sign in")
	j.press("Sign in")
	j.do("reaching the issuer", chromedp.WaitEnabled(chromedp.CSS("#allow")))
	j.follow("Allow")
	j.sees("Signed in to tracker.", "3 tools")

	issuer.Expire()
	contains(t, j.dock.run(t, "call", "harbour", "tracker__echo", `{"text": "ahoy"}`), "ahoy")

	j.evaluate(`window.confirm = () => true; ""`)
	j.follow("Sign out of tracker")
	j.sees("Signed out of tracker.", "needs sign in")
	if issuer.Counts().Revocations == 0 {
		t.Error("signing out revoked nothing")
	}
	j.acceptsANewTool()
	j.cannotSignInToALocalStack(issuer.MCP)
	j.follow("Audit log")
	j.sees("signed in to server", "sign out of server", "accepted changed tools")
	j.keptNoneOf(secrets)
}

func (j *journey) acceptsANewTool() {
	j.server.Add("ebb")
	j.follow("1 changed tool")
	j.sees("ebb", "withheld")
	lacks(j.t, j.dock.run(j.t, "tools", "harbour"), "ebb")
	j.follow("Accept 1 change")
	j.sees("Accepted the changes to tides.", "7 tools")
	contains(j.t, j.dock.run(j.t, "tools", "harbour"), "ebb")
}

// cannotSignInToALocalStack points the button of a console's stack at a local one, which has none.
func (j *journey) cannotSignInToALocalStack(address string) {
	j.dock.run(j.t, "apply", writeFile(j.t, "mine.yaml", `{egress: [], mcpServers: [{name: tracker, auth: oauth, scopes: [read], url: "`+address+`"}]}`))
	j.follow("Specs", "mine")
	j.evaluate(`document.querySelector("[data-live]").removeAttribute("data-live"); document.querySelector("[action$=signin] [name=stack]").value = "mine"`)
	j.follow("Sign in")
	j.sees("The sign-in did not begin", "controlLocal")
}

// keptNoneOf checks that the code only passed through the console, and that no other secret reached it.
func (j *journey) keptNoneOf(secrets *overheard) {
	j.open("about:blank")
	j.console.kill() // leaves the write-ahead log
	passed, kept := j.tap.requests.String()+j.tap.up.String()+j.tap.down.String(), j.console.log.String()
	for _, path := range regularFiles(filepath.Join(j.console.home, "console")) {
		content, err := os.ReadFile(path)
		must(j.t, err)
		kept += string(content)
	}
	if !reveals(kept, "signed in to server") {
		j.t.Error("the search of the console's files misses what is known to be there")
	}
	secrets.mu.Lock()
	defer secrets.mu.Unlock()
	kinds := map[string]bool{}
	for secret, kind := range secrets.kinds {
		kinds[kind] = true
		if reveals(kept, secret) {
			j.t.Errorf("the console kept the %s", kind)
		}
		if seen := reveals(passed, secret); seen != (kind == "code") {
			j.t.Errorf("the %s passed through the console: %v", kind, seen)
		}
	}
	if len(kinds) != 4 {
		j.t.Errorf("the issuer saw only %v", kinds)
	}
}
