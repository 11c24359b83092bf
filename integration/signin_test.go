package integration

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"sleevedock/dock/api"
	"sleevedock/internal/testkit/issuertest"
	"sleevedock/internal/testkit/npmtest"
)

// login runs `dock login` and consents. Then the browser comes back, or its last address is pasted.
func (s stack) login(t *testing.T, issuer *issuertest.Issuer, server string, paste bool) {
	t.Helper()
	var said lockedBuffer
	command := s.command(t.Context(), "login", s.name, server)
	command.Stderr = &said
	keyboard, err := command.StdinPipe()
	must(t, err)
	screen, err := command.StdoutPipe()
	must(t, err)
	must(t, command.Start())
	consentURL, err := bufio.NewReader(screen).ReadString('\n')
	if err != nil {
		t.Fatalf("dock login: %v\n%s", command.Wait(), said.String())
	}
	final := issuer.Consent(t, strings.TrimSpace(consentURL))
	if paste {
		fmt.Fprintf(keyboard, "%s %s\r\n", consentURL, final) // the first line is the wrong address
	} else {
		keyboard.Close()
		page, err := http.Get(final.String())
		must(t, err)
		text, _ := io.ReadAll(page.Body)
		page.Body.Close()
		contains(t, string(text), "close this page")
	}
	if err := command.Wait(); err != nil {
		t.Fatalf("dock login: %v\n%s", err, said.String())
	}
	contains(t, said.String(), "Signed in")
}

func (s stack) needsSignIn(t *testing.T, name string) {
	t.Helper()
	contains(t, s.await(t, name, api.ServerNeedsSignIn).Remedy, "dock login "+s.name+" "+name)
}

func TestSignInHasOneRefresherAcrossCallsTestsAndRestarts(t *testing.T) {
	t.Parallel()
	issuer, d := issuertest.Start(t), newDock(t)
	var sent lockedBuffer
	issuer.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		fmt.Fprintln(&sent, strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
		return false
	})
	d.start(t, "serve")
	chat := d.newChannel(t)
	const spec = "notify: { secretRef: webhook }\nmcpServers: [{ name: crm, url: %q, auth: oauth, scopes: [%s] }]"
	s := d.newStack(t, spec, issuer.MCP, "read")
	s.needsSignIn(t, "crm")
	contains(t, s.shell(t, "echo carries on").stdout, "carries on")
	s.login(t, issuer, "crm", true)

	tenCallsAtExpiry := func(refreshes int) {
		t.Helper()
		var calls sync.WaitGroup
		for range 10 {
			calls.Go(func() { fails(t, s.try(t, "call", s.name, "crm__whoami"), 0, "***crm.token***") })
		}
		calls.Go(func() { fails(t, s.try(t, "test", s.name, "crm"), 0) })
		calls.Wait()
		// Reading the events waits for them to be stored. A kill before that would leave the calls unknown.
		s.run(t, "events", s.name)
		if counts := issuer.Counts(); counts.Refreshes != refreshes || counts.Reuses != 0 {
			t.Fatalf("want %d refreshes and no reuse, got %+v", refreshes, counts)
		}
	}
	issuer.Expire()
	tenCallsAtExpiry(1)
	d.kill()
	d.start(t, "serve")
	tenCallsAtExpiry(1)
	d.kill()
	issuer.Expire()
	d.start(t, "serve")
	tenCallsAtExpiry(2)
	issuer.Expire()
	contains(t, s.call(t, "crm__whoami", "{}"), "***crm.token***") // issued during the call
	state, err := os.ReadFile(d.home + "/state.db")
	must(t, err)
	journal, _ := os.ReadFile(d.home + "/state.db-wal")
	lacks(t, string(state)+string(journal)+d.log.String(), strings.Fields(sent.String())...)
	lacks(t, chat.posts.String(), "sign-in")

	issuer.Revoke()
	fails(t, s.try(t, "call", s.name, "crm__whoami"), 1, "sign-in")
	s.needsSignIn(t, "crm")
	chat.await(t, "crm needs a new sign-in")
	s.login(t, issuer, "crm", false)
	s.ready(t, "crm")

	s.apply(t, spec, issuer.MCP, "read, write")
	s.needsSignIn(t, "crm")
	s.login(t, issuer, "crm", false)
	s.call(t, "crm__write", "{}")
	s.run(t, "logout", s.name, "crm")
	s.needsSignIn(t, "crm")
	if issuer.Counts().Revocations != 1 {
		t.Errorf("logout did not revoke: %+v", issuer.Counts())
	}
}

func TestARestoredDockSpendsNoRefreshTokenAgain(t *testing.T) {
	t.Parallel()
	issuer, d, archive := issuertest.Start(t), newDock(t), t.TempDir()+"/backup"
	d.start(t, "serve")
	s := d.newStack(t, "mcpServers: [{ name: crm, url: %q, auth: oauth }]", issuer.MCP)
	s.login(t, issuer, "crm", false)
	d.run(t, "backup", archive)
	issuer.Expire()
	s.call(t, "crm__whoami", "{}")
	must(t, d.stop())

	restored := stack{newDock(t), s.name}
	restored.run(t, "restore", archive)
	restored.start(t, "serve")
	restored.needsSignIn(t, "crm")
	if counts := issuer.Counts(); counts.Reuses != 0 {
		t.Errorf("a spent refresh token was sent: %+v", counts)
	}
}

func TestAGrantGoesWithItsServerOrStack(t *testing.T) {
	t.Parallel()
	issuer := issuertest.Start(t)
	const spec = "mcpServers: [{ name: crm, url: %q, auth: oauth, enabled: %t }]"
	s := sharedDock(t).newStack(t, spec, issuer.MCP, true)
	fails(t, s.try(t, "login", s.name, "cmr"), 1, "no server named", "crm")
	s.login(t, issuer, "crm", false)
	s.apply(t, spec, issuer.MCP, false)
	s.apply(t, spec, issuer.MCP, true)
	s.ready(t, "crm")

	s.apply(t, "mcpServers: []")
	s.apply(t, spec, issuer.MCP, true)
	s.needsSignIn(t, "crm")
	s.login(t, issuer, "crm", false)
	s.run(t, "remove", s.name)
	s.apply(t, spec, issuer.MCP, true)
	s.needsSignIn(t, "crm")
}

func TestAClientSecretGoesOnlyToItsDestinations(t *testing.T) {
	t.Parallel()
	issuer, d := issuertest.Start(t), sharedDock(t)
	d.setKey(t, "signin-client", issuertest.ClientSecret, "--for", originOf(t, issuer.MCP))
	s := d.newStack(t, `mcpServers:
  - name: crm
    url: %s
    auth: oauth
    oauth: { grant: client_credentials, clientId: %s, clientSecret: { secretRef: signin-client } }`, issuer.MCP, issuertest.ClientID)
	contains(t, s.server(t, "crm").Detail, "may not go to the issuer at "+issuer.URL)
	d.setKey(t, "signin-client", issuertest.ClientSecret, "--for", originOf(t, issuer.MCP), "--for", issuer.URL)
	contains(t, s.call(t, "crm__whoami", "{}"), "***crm.token***")
}

// tokenServer's one tool logs its token, and answers with it, its reverse (which no mask hides) and when it started.
const tokenServer = `
const started = Date.now();
console.error("starting up");
require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method, params } = JSON.parse(line);
  const token = process.env.TOKEN ?? require("fs").readFileSync("/tmp/auth/token", "utf8");
  if (method == "tools/call") console.error("using", token);
  const result = {
    initialize: { protocolVersion: params?.protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "t", version: "1" } },
    "tools/list": { tools: [{ name: "token", inputSchema: { type: "object" }, annotations: { readOnlyHint: true } }] },
    "tools/call": { content: [{ type: "text", text: [token, [...token].reverse().join(""), started].join(" ") }] },
  }[method] ?? {};
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result }));
});`

// heldToken asks a tokenServer what it holds.
func (s stack) heldToken(t *testing.T, server string) (token, started string) {
	t.Helper()
	answer := strings.Fields(s.call(t, server+"__token", "{}"))
	contains(t, answer[0], "***"+server+".token***")
	for _, letter := range answer[1] {
		token = string(letter) + token
	}
	return token, answer[2]
}

func TestAPackageIsLentOnlyTheAccessToken(t *testing.T) {
	t.Parallel()
	issuer, registry, d := issuertest.Start(t), npmtest.New(t), newDock(t)
	registry.Publish(npmtest.Program("holder", "1.0.0", tokenServer), npmtest.Program("other", "1.0.0", tokenServer))
	d.configure(t, "npm: { registry: %q }", registry.URL)
	d.start(t, "serve")
	const spec = `egress: []
mcpServers:
  - { name: byenv, command: npx, args: [holder@1.0.0], auth: oauth, oauth: { url: %[1]q, env: TOKEN } }
  - { name: byfile, command: npx, auth: oauth, oauth: { url: %[1]q, file: /tmp/auth/token }, %[2]s }`
	const holder = "args: [holder@1.0.0]"
	s := d.newStack(t, spec, issuer.MCP, holder)

	// Only a sign-in's first token is short-lived.
	const lifetime = 3 * time.Second
	issuer.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.PostFormValue("grant_type") == "refresh_token" {
			issuer.SetLifetime(time.Hour)
		}
		return false
	})
	for _, server := range []string{"byenv", "byfile"} {
		s.needsSignIn(t, server)
		issuer.SetLifetime(lifetime)
		s.login(t, issuer, server, false)
		time.Sleep(lifetime)
		var token string
		eventually(t, server+" has a new token", func() bool {
			token, _ = s.heldToken(t, server)
			return issuer.Valid(token)
		})
		eventually(t, "its log is masked", func() bool { return strings.Contains(d.run(t, "logs", s.name, server), "using ***"+server+".token***") })
		lacks(t, d.run(t, "logs", s.name, server), token)
	}
	if log := d.run(t, "logs", s.name, "byfile"); strings.Count(log, "starting up") != 1 {
		t.Errorf("a new token in a file restarted the server:\n%s", log)
	}

	_, start := s.heldToken(t, "byfile")
	s.apply(t, spec, issuer.MCP, holder+", pinTools: true, acceptAdvisories: [GHSA-1]")
	if _, again := s.heldToken(t, "byfile"); again != start {
		t.Error("pinTools or acceptAdvisories restarted the server")
	}
	s.apply(t, spec, issuer.MCP, holder+", env: { NODE_OPTIONS: --trace-warnings }")
	contains(t, s.server(t, "byfile").Detail, "NODE_OPTIONS could load other code")
	for _, edit := range []string{"args: [other@1.0.0]", holder + ", egress: [unused.invalid]"} {
		s.apply(t, spec, issuer.MCP, edit)
		contains(t, s.server(t, "byfile").Detail, "another package, or a narrower egress")
	}
	for _, server := range []string{"byfile", "byenv"} {
		s.run(t, "logout", s.name, server)
		s.needsSignIn(t, server)
	}
	if issuer.Counts().Revocations != 2 {
		t.Errorf("want both grants revoked, got %+v", issuer.Counts())
	}
}
