package spec

import (
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"testing"
	"time"

	"sleevedock/sandbox"
	"sleevedock/sandbox/egress"
	"sleevedock/sandbox/packages"
)

// The starts of specs whose next line, the fourth or fifth, is a field of their one server.
const (
	remote = "mcpServers:\n- name: a\n  url: https://example.com/mcp\n  "
	npx    = "mcpServers:\n- name: a\n  command: npx\n  "
	local  = npx + "args: [pkg@1.0.0]\n  "
)

func valid(t *testing.T, source string) *Spec {
	t.Helper()
	spec, problems := Parse("specs/stack.yaml", []byte(source))
	if spec == nil || len(problems) > 0 {
		t.Fatalf("problems in\n%s\n%s", source, problems)
	}
	return spec
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestEveryField(t *testing.T) {
	spec := valid(t, `
name: triage
model: { provider: anthropic, name: m, key: { secretRef: anthropic-key }, baseURL: "http://127.0.0.1:9/v" }
instructions: Triage.
env: { TZ: UTC, LANG: C }
egress: [example.com]
limits: { memory: 512Mi, cpus: 0.5 }
maxResultChars: 500
mcpServers:
  - name: github
    url: https://example.com/mcp
    transport: http
    headers:
      X-Team: { value: support }
      Authorization: { secretRef: github-token, prefix: "Bearer " }
    query: { key: { secretRef: q, optional: true } }
    tools: []
    blockedTools: ["delete_*"]
    prefix: gh_
    timeout: 2m
    credentials: block
    autoReconnect: false
    enabled: no
  - name: db
    command: npx
    args: [-y, db@1.2.3, --token, { secretRef: db }]
    env: { TZ: Asia/Tokyo }
    limits: { pids: 64 }
    installScripts: true
    start: eager
`)
	rule, _ := egress.ParseRule("example.com")
	equal(t, spec.Model, &Model{"anthropic", "m", Value{SecretRef: "anthropic-key"}, &url.URL{Scheme: "http", Host: "127.0.0.1:9", Path: "/v"}, 0, 0})
	equal(t, []any{spec.Name, spec.Instructions, spec.MaxResultChars}, []any{"triage", "Triage.", 500})
	equal(t, spec.Servers[0], Server{
		Name: "github", Prefix: "gh_", Tools: []string{}, BlockedTools: []string{"delete_*"}, Timeout: 2 * time.Minute, Credentials: "block",
		Remote: &Remote{
			Transport: "http",
			URL:       &url.URL{Scheme: "https", Host: "example.com", Path: "/mcp"},
			Headers:   []Variable{{"X-Team", Value{Text: "support"}}, {"Authorization", Value{SecretRef: "github-token", Prefix: "Bearer "}}},
			Query:     []Variable{{"key", Value{SecretRef: "q", Optional: true}}},
		},
	})
	equal(t, spec.Servers[1].Local, &Local{
		Command:        packages.Command{Package: packages.Package{Ecosystem: "npm", Name: "db", Version: "1.2.3"}, ArgsFrom: 2},
		Args:           []Value{{Text: "--token"}, {SecretRef: "db"}},
		Env:            []Variable{{"LANG", Value{Text: "C"}}, {"TZ", Value{Text: "Asia/Tokyo"}}},
		Egress:         egress.Allowlist{rule},
		Workspace:      NoAccess,
		Limits:         sandbox.Limits{Memory: 512 << 20, CPUs: 0.5, Pids: 64},
		InstallScripts: true,
	})
	equal(t, spec.KeyUses(), []KeyUse{
		{"anthropic-key", "model.key", false}, {"github-token", "github.Authorization", false},
		{"q", "github.key", true}, {"db", "db.args", false},
	})
}

func TestDefaults(t *testing.T) {
	equal(t, valid(t, local), valid(t, local+`prefix: a__
  timeout: 60s
  autoReconnect: true
  enabled: true
  workspace: rw
  installScripts: false
name: stack
egress: ["*"]
limits: { memory: 1GiB, cpus: 1, pids: 256 }
maxResultChars: 20000
`))
	equal(t, valid(t, "model: {provider: anthropic, name: m, key: {secretRef: k}}").Model.BaseURL.String(), "https://api.anthropic.com")
	equal(t, len(valid(t, local+"egress: []").Servers[0].Local.Egress), 0)
	equal(t, valid(t, local+"env: {A: {secretRef: k}}").Servers[0].Local.Workspace, NoAccess)
	equal(t, valid(t, local+"env: {A: {secretRef: k}}\n  workspace: ro").Servers[0].Local.Workspace, ReadOnly)
}

func TestOffers(t *testing.T) {
	server := valid(t, remote+`tools: ["get_*", "l?st", "delete*"]`+"\n  blockedTools: [\"delete_*\"]").Servers[0]
	for tool, want := range map[string]bool{"get_a": true, "get_a/b": true, "list": true, "deleted": true, "put": false, "delete_a/b": false} {
		if server.Offers(tool) != want {
			t.Errorf("Offers(%q) is not %v", tool, want)
		}
	}
	equal(t, valid(t, remote).Servers[0].Offers("x"), true)
	equal(t, valid(t, remote+"tools: []").Servers[0].Offers("x"), false)
}

func published(t testing.TB) (sources []string) {
	t.Helper()
	read := func(path string) string {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	examples, _ := filepath.Glob("../../examples/*.yaml")
	blocks := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(read("../../docs/spec.md")+read("../../docs/unattended.md"), -1)
	if len(examples) == 0 || len(blocks) == 0 {
		t.Fatalf("found %d examples and %d specs in the manual", len(examples), len(blocks))
	}
	for _, path := range examples {
		sources = append(sources, read(path))
	}
	for _, block := range blocks {
		sources = append(sources, block[1])
	}
	return sources
}

func TestExamplesAndManualAreValid(t *testing.T) {
	for _, source := range published(t) {
		valid(t, source)
	}
}
