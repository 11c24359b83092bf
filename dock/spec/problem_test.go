package spec

import (
	"fmt"
	"strings"
	"testing"
)

// refused wants the source to have exactly one problem, whose text holds want.
func refused(t *testing.T, source, want string) {
	t.Helper()
	spec, problems := Parse("stack.yaml", []byte(source))
	if spec != nil || len(problems) != 1 || !strings.Contains(problems.String(), want) {
		t.Errorf("%.300q\nwant one error with %q, got:\n%.600s", source, want, problems)
	}
}

func TestOneMistakeIsOneProblem(t *testing.T) {
	const model, url = "model:\n  provider: anthropic\n  name: m\n  ", "mcpServers:\n- name: a\n  url: "
	for _, c := range [][2]string{
		{"name: ../x", "line 1: name: is not a valid value"},
		{"mcp_servers: []", "did you mean mcpServers?"},
		{"name: a\nname: b", "line 2: name: is already set on line 1"},
		{"maxResultChars: 5", "from 100 to"},
		{"limits: {memory: 512}", "limits.memory: has no unit"},
		{"limits: {memory: 1MiB}", "from 64MiB"},
		{"limits: {cpus: NaN}", "limits.cpus"},
		{"limits: {pids: 0}", "limits.pids"},
		{"egress:", "egress: must be a list, but is empty"},
		{"egress: ['https://a.com/x']", "egress[0]"},
		{"env: {A: {secretRef: k}}", "never holds a key"},
		{"env: {1A: x}", "is not a variable's name"},
		{"env:\n  A:\n", "line 2: env.A: must be a single value"},
		{"env: [A=1]", "env: must be a mapping"},
		{model, "model.key: is missing"},
		{model + "key: {secretRef: k, optional: true}", "model.key.optional: unknown field"},
		{model + "key: {secretRef: 'a b'}", "model.key.secretRef"},
		{"mcpServers:\n- name: a", "line 2: mcpServers[0]: has neither"},
		{"mcpServers:\n- url: https://a.com", "mcpServers[0].name: is missing"},
		{"mcpServers:\n  name: a\n  url: https://a.com", "the fields of one server"},
		{"mcpServers: {dock: {url: 'https://a.com'}}", "reserved"},
		{"mcpServers: {a: {name: b, url: 'https://a.com'}}", "differs"},
		{remote + "\n- {name: A, url: 'https://a.com'}", "line 5: mcpServers[1].name: the same name is already used on line 2"},
		{remote + "\n- {name: b, prefix: a__, url: 'https://a.com'}", "mcpServers[1].prefix: the same prefix"},
		{remote + "prefix: gh", "ending in _"},
		{remote + "timout: 5s", "line 4: mcpServers[0].timout: unknown field; did you mean timeout?"},
		{remote + "timeout: 60", "has no unit"},
		{remote + "enabled: maybe", "true or false"},
		{remote + "tools:", "remove it for all"},
		{remote + "blockedTools: [a__delete]", "starts with the server's prefix"},
		{remote + "blockedTools: ['a, b']", "one tool's name"},
		{remote + "blockedTools: ['a[']", "one tool's name"},
		{remote + "blockedTools: [“delete”]", "curly quotes"},
		{remote + "env: {A: b}", "mcpServers[0].env: is for a local server"},
		{local + "headers: {A: b}", "mcpServers[0].headers: is for a remote server"},
		{local + "url: https://a.com", "has both"},
		{remote + "headers: {'a b': c}", "is not a header's name"},
		{remote + "headers: {mcp-session-id: c}", "sets itself"},
		{remote + `headers: {A: "b\r\nC: d"}`, "line break"},
		{remote + "headers: {A: b, a: c}", "the same header"},
		{remote + "headers: {A: {value: b, secretRef: c}}", "either value or secretRef"},
		{remote + "headers: {A: {value: b, prefix: c}}", "goes with secretRef"},
		{remote + "headers: {A: {secretRef: b, prefix: Bearer }}", "no space"},
		{url + "https://a.com?x=1\n  query: {x: 2}", "also in the url"},
		{url + "http://example.com", "plain HTTP"},
		{url + "http://169.254.1.1", "plain HTTP"},
		{url + "example.com/mcp", "not an HTTPS address"},
		{url + "https://me@example.com", "user name"},
		{url + "https://example.com/#", "fragment"},
		{url + "https://example.com:70000", "port"},
		{url + "https://example.com/" + strings.Repeat("a", 500), "longer than 512"},
		{npx, "args: npx needs a package"},
		{npx + "args: [{secretRef: k}, pkg@1.0.0]", "npx needs a package"},
		{local + `env: {A: "\0"}`, "NUL"},
		{local + "workspace: yes", "rw or ro or none"},
	} {
		refused(t, c[0], c[1])
	}
}

func TestEveryProblemAtOnce(t *testing.T) {
	_, problems := Parse("My Stack.yaml", []byte(remote+`timeout: soon
- name: b
  url: http://example.com
  headers:
    Authorization: Bearer abc
colour: red
`))
	var got []string
	for _, p := range problems {
		got = append(got, fmt.Sprint(p.Line, " ", p.Field))
	}
	equal(t, got, []string{"1 name", "4 mcpServers[0].timeout", "6 mcpServers[1].url", "8 mcpServers[1].headers.Authorization", "9 colour"})
}

func TestServerCount(t *testing.T) {
	source := "mcpServers:\n"
	for i := range MaxServers {
		source += fmt.Sprintf("  s%d: {url: 'http://localhost:1'}\n", i)
	}
	equal(t, len(valid(t, source).Servers), 10)
	refused(t, source+"  more: {url: 'http://10.0.0.1'}", "has 11 servers")
}

func TestWarningsComeWithASpec(t *testing.T) {
	for source, want := range map[string]string{
		npx + "args: [pkg]":             "line 4: warning: mcpServers[0].args: the package is not pinned",
		npx + "args: [pkg@^1.0.0]":      "not pinned",
		local + "env: {A: '${HOME}/a'}": "not expanded",
	} {
		if spec, problems := Parse("a.yaml", []byte(source)); spec == nil || !strings.Contains(problems.String(), want) {
			t.Errorf("%s\nwant a spec and %q, got %s", source, want, problems)
		}
	}
}

func TestWarningsDoNotCrowdOutAnError(t *testing.T) {
	source := npx + "args: [pkg@1.0.0" + strings.Repeat(", '${A}'", 2*maxProblems) + "]\ncolour: red"
	if spec, problems := Parse("a.yaml", []byte(source)); spec != nil || !strings.Contains(problems.String(), "colour") {
		t.Errorf("the error is lost among %d problems", len(problems))
	}
}
