package spec_test

import (
	"fmt"
	"strings"
	"testing"

	"sleevedock/dock/spec"
)

func TestABadOwnServerCostsOnlyItself(t *testing.T) {
	stack, _ := spec.Parse("s.yaml", []byte("env: {TZ: UTC}\negress: [a.example]\nownServers: true"))
	pasted := "ghp_" + strings.Repeat("aB3", 12)
	for bad, want := range map[string]string{
		`{"command": "docker"}`: "is not a command",
		`7`:                     "must be a mapping",
		`{"url": "https://a.example", "headers": {"X": {"secretRef": "k"}}}`: "names a key",
		`{"url": "https://a.example", "credentials": "allow"}`:               "only in the spec",
		`{"url": "https://a.example", "sharedFrom": "organization"}`:         "only in the spec",
		`{"url": "https://a.example", "headers": {"X": "` + pasted + `"}}`:   "pasted key",
		`{"url": "https://a.example", "prefix": "first__"}`:                  "same prefix",
	} {
		for _, gap := range []string{" ", "\r\n\t"} {
			servers, problems := spec.ParseServers(stack, []byte("\ufeff"+`{"$schema": "x", "mcpServers": {`+gap+
				`"first": {"type": "stdio", "command": "node", "args": ["/workspace/s.js"], "env": {"N": 1.10}},`+gap+
				`"bad": `+bad+`,`+gap+`"last": {"type": "sse", "url": "https://a.example", "disabled": true}}}`))
			if text := problems.String(); !strings.Contains(text, want) || !strings.Contains(text, "mcpServers.bad") || strings.Contains(text, pasted) || len(servers) != 2 {
				t.Fatalf("%s: %d servers, and %s", bad, len(servers), text)
			}
			first, last := servers[0].Local, servers[1]
			if got := fmt.Sprintf("%s %s %s %s %t", first.Env[0].Value.Text, first.Env[1].Value.Text, first.Egress[0], last.Remote.Transport, last.Enabled); got != "UTC 1.10 a.example sse false" {
				t.Errorf("%s: got %s", bad, got)
			}
		}
	}
}

func TestOwnServersAreCapped(t *testing.T) {
	stack, _ := spec.Parse("s.yaml", []byte("ownServers: true"))
	source := "mcpServers:\n"
	for i := range 12 {
		source += fmt.Sprintf("  s%d: {url: https://a.example}\n", i)
	}
	if servers, problems := spec.ParseServers(stack, []byte(source)); len(servers) != 10 || !strings.Contains(problems.String(), "s10: is left out") {
		t.Errorf("%d servers, and %s", len(servers), problems)
	}
}

func TestSharingFields(t *testing.T) {
	stack, problems := spec.Parse("s.yaml", []byte("project: support\nrole: lead\nownServers: true\n"+
		"mcpServers: [{name: a, url: https://a.example, elicitation: true, sharedFrom: project support}]"))
	if stack == nil || stack.Project != "support" || stack.Role != "lead" || !stack.OwnServers ||
		!stack.Servers[0].Elicitation || stack.Servers[0].SharedFrom != "project support" || len(stack.LocalWarnings()) != 1 {
		t.Fatalf("%+v, and %s", stack, problems)
	}
	for _, bad := range []string{"project: My Project", "role: boss", "mcpServers: [{name: a, url: https://a.example, sharedFrom: me}]"} {
		if stack, _ := spec.Parse("s.yaml", []byte(bad)); stack != nil {
			t.Errorf("%s was taken", bad)
		}
	}
}
