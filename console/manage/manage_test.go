package manage_test

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"sleevedock/console/flat"
	"sleevedock/console/store"
	"sleevedock/dock/link"
	"sleevedock/internal/testkit/consoletest"
	"sleevedock/internal/testkit/docktest"
	"sleevedock/sealing"
)

const tracker = "name: tracker\nurl: https://tracker.example.com\nheaders: {Authorization: {secretRef: tracker-token}}"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type bearer string

func (key bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(key))
	return http.DefaultTransport.RoundTrip(r)
}

type agent struct {
	t *testing.T
	*mcp.ClientSession
}

func dial(t *testing.T, console *consoletest.Console, key, revision string) (agent, error) {
	transport := &mcp.StreamableClientTransport{Endpoint: console.URL + "/api/mcp", HTTPClient: &http.Client{Transport: bearer(key)}}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "agent"}, nil).Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: revision})
	if err == nil {
		t.Cleanup(func() { session.Close() })
	}
	return agent{t, session}, err
}

func connect(t *testing.T, console *consoletest.Console, role store.Role) agent {
	return must(dial(t, console, console.APIKey(t, role), ""))
}

func (a agent) call(tool, arguments string, args ...any) (text string, refused bool) {
	result := must(a.CallTool(a.t.Context(), &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(fmt.Sprintf(arguments, args...))}))
	return result.Content[0].(*mcp.TextContent).Text, result.IsError
}

// want returns the text of a call, which must hold part.
func (a agent) want(part, tool, arguments string, args ...any) string {
	a.t.Helper()
	text, _ := a.call(tool, arguments, args...)
	if !strings.Contains(text, part) {
		a.t.Errorf("%s: %s is not in %s", tool, part, text)
	}
	return text
}

func addCard(t *testing.T, console *consoletest.Console, rule *flat.Rule) string {
	name := "s" + rand.Text()[:6]
	return must(console.Store.AddServer(t.Context(), store.ServerCard{Name: name, Entry: "name: " + name + "\nurl: https://a.example.com\n", Sharing: rule}))
}

// everything is what a tool could change.
func everything(t *testing.T, console *consoletest.Console) string {
	ctx, db := t.Context(), console.Store
	return string(must(json.Marshal([]any{must(db.Servers(ctx)), must(db.Shares(ctx)), must(db.Keys(ctx)), must(db.AuditLog(ctx, "", 1))})))
}

func TestEveryToolAgainstEveryKindOfKey(t *testing.T) {
	console := consoletest.Start(t)
	docktest.Pair(t, console.URL, console.Fleet, "attic")
	project, organization := &flat.Rule{Project: "support", Roles: []string{"lead"}, On: true}, &flat.Rule{Roles: []string{"lead"}, On: true}
	const fresh = `"server": "{name: n%.6s, url: 'https://b.example.com'}"`
	calls := []struct {
		tool, arguments string
		of              *flat.Rule // of the card whose id fills the arguments
		needs           store.Role
		audit           string
	}{
		{"mcp_servers_get", `{%.0s}`, nil, store.Viewer, ""},
		{"mcp_server_test", `{"id": %q}`, organization, store.Architect, ""},
		{"mcp_server_set", `{` + fresh + `}`, nil, store.Architect, "added server"},
		{"mcp_server_set", `{` + fresh + `, "sharing": {"scope": "organization"}}`, nil, store.Owner, "added server"},
		{"mcp_server_set", `{"id": %q, "sharing": {"scope": "project", "project": "support"}}`, nil, store.Architect, "edited server"},
		{"mcp_server_set", `{"id": %q, "sharing": {"scope": "organization"}}`, project, store.Owner, "edited server"},
		{"mcp_server_set", `{"id": %q, "sharing": {"on": false}}`, organization, store.Owner, "edited server"},
		{"mcp_server_set", `{"id": %q, "sharing": {"scope": "none"}}`, organization, store.Owner, "stopped sharing server"},
		{"mcp_server_remove", `{"id": %q}`, project, store.Architect, "removed server"},
		{"mcp_server_remove", `{"id": %q}`, organization, store.Owner, "removed server"},
		{"mcp_settings_set", `{"ownServers": false%.0s}`, nil, store.Owner, "switched own servers"},
	}
	for _, role := range []store.Role{store.Viewer, store.Architect, store.Owner} {
		for name, acts := range map[string]store.Role{"full": role, "read-only": store.Viewer} {
			member := console.Member(t, role)
			a := must(dial(t, console, must(console.Store.NewAPIKey(t.Context(), member, name, name == "read-only")), ""))
			for _, c := range calls {
				id := addCard(t, console, c.of)
				before := everything(t, console)
				text, refused := a.call(c.tool, c.arguments, id)
				switch {
				case refused != (acts < c.needs), refused && !strings.Contains(text, "This key's role is "+acts.String()):
					t.Errorf("%s's %s key: %s %s gave %s", role, name, c.tool, c.arguments, text)
				case refused && everything(t, console) != before:
					t.Errorf("%s's %s key: %s %s was refused, and changed something", role, name, c.tool, c.arguments)
				case !refused && c.audit != "":
					last := must(console.Store.AuditLog(t.Context(), "", 1))[0]
					if last.Action != c.audit || last.Email != member.Email || last.APIKey != name {
						t.Errorf("%s's %s key: %s %s was audited as %+v", role, name, c.tool, c.arguments, last)
					}
				}
			}
		}
	}
	connect(t, console, store.Viewer).want(`"ownServers":false`, "mcp_servers_get", `{}`)
}

func TestOldAndNewClientsNeedALiveKey(t *testing.T) {
	console := consoletest.Start(t)
	for _, revision := range []string{"2025-06-18", "2025-11-25", "2026-07-28"} {
		for _, key := range []string{"", "dock_made-up"} {
			if _, err := dial(t, console, key, revision); err == nil {
				t.Errorf("%s connected with the key %q", revision, key)
			}
		}
		owner := console.Member(t, store.Owner)
		a := must(dial(t, console, console.APIKey(t, store.Owner), revision))
		if listed := must(a.ListTools(t.Context(), nil)).Tools; len(listed) != 5 {
			t.Errorf("%s lists %d tools", revision, len(listed))
		}
		a.want(`"ownServers":true`, "mcp_servers_get", `{}`)
		must(console.Store.RevokeAPIKey(t.Context(), owner, must(console.Store.APIKeys(t.Context(), owner))[0].ID))
		if _, err := a.CallTool(t.Context(), &mcp.CallToolParams{Name: "mcp_servers_get"}); err == nil {
			t.Errorf("%s still works with a revoked key", revision)
		}
	}
}

func TestAnAgentAddsAKeyedServerAndTestsIt(t *testing.T) {
	console := consoletest.Start(t)
	attic, a := docktest.Pair(t, console.URL, console.Fleet, "attic"), connect(t, console, store.Architect)
	var listed struct {
		Docks []struct {
			ID        string
			PublicKey sealing.PublicKey
		}
	}
	must(0, json.Unmarshal([]byte(a.want(attic.Identity.Public().Fingerprint(), "mcp_servers_get", `{}`)), &listed))
	box := must(sealing.Seal(listed.Docks[0].PublicKey, sealing.Key{
		Name: "tracker-token", Value: must(sealing.NewSecret("canary-value")), Destinations: []sealing.Destination{"https://tracker.example.com"},
	}))
	secrets := fmt.Sprintf(`[{"name": "tracker-token", "boxes": {%q: %q}}]`, listed.Docks[0].ID, base64.StdEncoding.EncodeToString(box))

	a.want("Only an Owner", "mcp_server_set", `{"server": %q, "secrets": %s, "sharing": {"scope": "organization"}}`, tracker, secrets)
	a.want("no secretRef", "mcp_server_set", `{"server": "{name: open, url: 'https://a.example.com'}", "secrets": %s}`, secrets)
	if stored := must(console.Store.Keys(t.Context())); len(stored) > 0 {
		t.Errorf("a refused change set %v", stored)
	}
	a.want(`"revision":1`, "mcp_server_set", `{"server": %q, "secrets": %s, "sharing": {"scope": "project", "project": "support", "roles": ["writer"]}}`, tracker, secrets)
	docktest.Eventually(t, "the dock opens the key", func() bool {
		key, held := attic.Key("tracker-token")
		text, _ := a.call("mcp_servers_get", `{}`)
		return held && key.Value.Reveal() == "canary-value" && strings.Contains(text, `"tracker-token":{"attic":"current"}`)
	})

	id := must(console.Store.Servers(t.Context()))[0].ID
	a.want("Another server has that name", "mcp_server_set", `{"server": %q, "sharing": {"scope": "project", "project": "support"}}`, tracker)
	a.want(`{"scope":"project","project":"support","roles":["writer"],"on":false}`, "mcp_server_set", `{"id": %q, "sharing": {"on": false}}`, id)
	a.want(`"roles":["writer"],"on":false`, "mcp_server_set", `{"id": %q, "server": %q}`, id, tracker+"\ntimeout: 5s")
	a.want("has changed", "mcp_server_remove", `{"id": %q, "revision": 1}`, id)

	attic.Answer(func(answers *docktest.Answers) {
		answers.Test = func(link.TestRequest) (link.TestResult, error) {
			return link.TestResult{Tools: []link.Tool{{Name: "search", Tokens: 9}}}, nil
		}
	})
	a.want(`{"connected":true,"dock":"attic","tools":[{"name":"search","tokens":9}]}`, "mcp_server_test", `{"id": %q}`, id)
	attic.Answer(func(answers *docktest.Answers) {
		answers.Test = func(link.TestRequest) (link.TestResult, error) {
			return link.TestResult{Fault: &link.Fault{Message: "HTTP 401"}}, nil
		}
	})
	a.want(`{"connected":false,"dock":"attic","fault":{"message":"HTTP 401"}}`, "mcp_server_test", `{"id": %q}`, id)
	a.want(`{"removed":"tracker"}`, "mcp_server_remove", `{"id": %q}`, id)
	a.want("No server has that id", "mcp_server_test", `{"id": %q}`, id)
}

func TestPlaintextIsRefusedAndNotEchoed(t *testing.T) {
	console := consoletest.Start(t)
	attic, a := docktest.Pair(t, console.URL, console.Fleet, "attic"), connect(t, console, store.Owner)
	token, before := "ghp_"+rand.Text()+"canary0123", everything(t, console)
	long := strings.Repeat(token, 2)
	withSecrets := func(secrets string) string { return fmt.Sprintf(`{"server": %q, "secrets": %s}`, tracker, secrets) }
	inBox := func(text string) string {
		return withSecrets(fmt.Sprintf(`[{"name": "tracker-token", "boxes": {%q: %q}}]`, attic.ID, text))
	}
	for _, arguments := range []string{
		inBox(token), inBox(base64.StdEncoding.EncodeToString([]byte(long))), inBox(hex.EncodeToString([]byte(long))),
		withSecrets(`[{"name": "tracker-token", "value": "` + token + `"}]`),
		withSecrets(`[{"name": "tracker-token", "boxes": "` + token + `"}]`),
		withSecrets(`[{"name": "tracker-token", "boxes": {"` + token + `": 1}}]`),
		withSecrets(`[{"name": "` + token + `"}]`), withSecrets(`[{"` + token + `": 1}]`), withSecrets(`{"tracker-token": "` + token + `"}`),
		`{"server": "{name: a, url: 'https://a.example.com', headers: {Authorization: Bearer ` + token + `}}"}`,
		`{"server": "{name: a, url: 'https://a.example.com/?key=` + token + `'}"}`,
		`{"server": "{name: a, command: npx, args: [a@1.0.0], env: {API_TOKEN: ` + token + `}}"}`,
		`{"server": "{name: a, url: 'https://a.example.com', headers: {Authorization: {secretRef: ` + token + `}}}"}`,
		`{"server": "{broken: [` + token + `"}`,
	} {
		if text, refused := a.call("mcp_server_set", "%s", arguments); !refused || strings.Contains(text, "canary") || strings.Contains(text, "Something went wrong") {
			t.Errorf("%s gave %s", arguments, text)
		}
	}
	if after := everything(t, console); after != before {
		t.Errorf("it stored %s", after)
	}
}

func TestWhatIsLeftOutNeverWidensOrSwitchesAnything(t *testing.T) {
	console := consoletest.Start(t)
	a, id := connect(t, console, store.Owner), addCard(t, console, nil)
	before := everything(t, console)
	for _, sharing := range []string{`{"scope": "project"}`, `{"on": true}`, `{"project": "support"}`, `{"scope": "organization", "project": "support"}`, `{"scope": "all"}`} {
		a.want("Give sharing the scope", "mcp_server_set", `{"id": %q, "sharing": %s}`, id, sharing)
	}
	a.want("one or more roles", "mcp_server_set", `{"id": %q, "sharing": {"scope": "organization", "roles": []}}`, id)
	a.want("Give a server", "mcp_server_set", `{}`)
	a.want("Give ownServers", "mcp_settings_set", `{}`)
	a.want("ownServers has the wrong type", "mcp_settings_set", `{"ownServers": "false"}`)
	if after := everything(t, console); after != before {
		t.Errorf("it stored %s", after)
	}
}
