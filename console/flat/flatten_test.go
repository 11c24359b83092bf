package flat_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"sleevedock/console/flat"
	"sleevedock/dock/spec"
)

var everyone = flat.Rule{Roles: spec.Roles(), On: true}

func remote(name string, rule flat.Rule, more string) flat.Server {
	return flat.Server{Rule: rule, Name: name, Entry: "name: " + name + "\nurl: https://shared.example\n" + more}
}

func flatten(t *testing.T, source string, shares flat.Shares) *flat.Result {
	t.Helper()
	result, problems := flat.Flatten("s", source, shares)
	if result == nil {
		t.Fatalf("%s\n%s", source, problems)
	}
	if sent, _ := spec.Parse("s.yaml", []byte(result.Source)); !reflect.DeepEqual(sent, result.Spec) {
		t.Fatalf("a dock reads another spec from:\n%s", result.Source)
	}
	return result
}

func env(server spec.Server) map[string]spec.Value {
	all := map[string]spec.Value{}
	for _, variable := range server.Local.Env {
		all[variable.Name] = variable.Value
	}
	return all
}

// rules returns the rules that are in a state for a role, or none for "absent".
func rules(project, state, role string) []flat.Rule {
	others := slices.DeleteFunc(spec.Roles(), func(other string) bool { return other == role })
	return map[string][]flat.Rule{
		"on":             {{Project: project, Roles: []string{role}, On: true}},
		"off":            {{Project: project, Roles: []string{role}}},
		"on for others":  {{Project: project, Roles: others, On: true}},
		"off for others": {{Project: project, Roles: others}},
	}[state]
}

// winner flattens a spec against a server and a variable for each rule, and says whose it got.
func winner(t *testing.T, source string, all []flat.Rule) string {
	t.Helper()
	var shares flat.Shares
	for _, rule := range all {
		shares.Servers = append(shares.Servers, remote(map[string]string{"": "wiki", "p": "Wiki"}[rule.Project], rule, ""))
		shares.Variables = append(shares.Variables, flat.Variable{Rule: rule, Name: "FROM", Value: rule.From()})
	}
	servers := flatten(t, source, shares).Spec.Servers
	server := ""
	for _, got := range servers[1:] {
		server += map[bool]string{true: "own", false: got.SharedFrom}[got.SharedFrom == ""]
	}
	if variable := env(servers[0])["FROM"].Text; variable != server {
		t.Errorf("the server is from %q and the variable from %q", server, variable)
	}
	return server
}

func TestPrecedence(t *testing.T) {
	const org, project, none = "organization", "project p", ""
	states := []string{"absent", "on", "off", "on for others", "off for others"}
	// What a spec of project p gets: a row for each state of the organization's, a column for each of the project's.
	table := [][]string{
		{none, project, none, none, none},
		{org, project, none, none, none},
		{none, project, none, none, none},
		{none, project, none, none, none},
		{none, project, none, none, none},
	}
	const local = "mcpServers:\n  - {name: local, command: node, args: [/workspace/s.js]}\n"
	const own = "  - {name: WIKI, url: https://own.example}\nenv: {FROM: own}\n"
	for row, global := range states {
		for column, nearer := range states {
			for _, role := range spec.Roles() {
				t.Run(fmt.Sprintf("organization %s, project %s, %s", global, nearer, role), func(t *testing.T) {
					all, as := slices.Concat(rules("", global, role), rules("p", nearer, role)), "role: "+role+"\n"
					for source, want := range map[string]string{
						as + "project: p\n" + local:       table[row][column],
						as + "project: q\n" + local:       table[row][0],
						as + local:                        table[row][0],
						as + "project: p\n" + local + own: "own",
						"project: p\n" + local:            none,
					} {
						if got := winner(t, source, all); got != want {
							t.Errorf("got %q, want %q, for:\n%s", got, want, source)
						}
					}
				})
			}
		}
	}
}

func TestEveryWayToWriteASpecGetsTheSame(t *testing.T) {
	shares := flat.Shares{
		Servers:   []flat.Server{remote("wiki", everyone, "tools: &t [a] # chosen\napprove: *t\n")},
		Variables: []flat.Variable{{Rule: everyone, Name: "A", Value: "b", Servers: []string{"one"}}},
	}
	const node = `"command": "node", "args": ["/workspace/s.js"]`
	want := flatten(t, "role: lead\nmcpServers:\n- {name: one, env: {N: '010'}, "+node+"}\n- {name: two, env: {N: '010'}, "+node+"}\n", shares).Spec
	if len(want.Servers) != 3 || env(want.Servers[0])["A"].Text != "b" || len(env(want.Servers[1])) != 1 {
		t.Fatalf("got %+v", want.Servers)
	}
	for _, source := range []string{
		"role: lead\nmcpServers:\n  one: &t {env: {N: 010}, " + node + "}\n  two: *t\n",
		"role: lead\nmcpServers:\n  - &t {name: one, env: {N: 010}, " + node + "}\n  - <<: *t\n    name: two\n",
		"{\n\t\"role\": \"lead\",\n\t\"mcpServers\": {\n\t\t\"one\": {\"env\": {\"N\": \"010\"}, " + node + "},\n\t\t\"two\": {\"env\": {\"N\": \"010\"}, " + node + "}}\n}\n",
	} {
		if got := flatten(t, source, shares); !reflect.DeepEqual(got.Spec, want) {
			t.Errorf("%s became:\n%s", source, got.Source)
		}
	}
	for _, empty := range []string{"", "mcpServers:\n", "mcpServers: []\n", "mcpServers: {}\n"} {
		if got := flatten(t, "role: lead\n"+empty, shares).Spec.Servers; len(got) != 1 || !reflect.DeepEqual(got[0], want.Servers[2]) {
			t.Errorf("%q got %+v", empty, got)
		}
	}
}

func TestAValueArrivesAsItWasTyped(t *testing.T) {
	for _, value := range []string{"", "null", "1.10", "a: b # c", `"it's" \n`, "a\tb\nrole: x", "*x", "ü€😀\u00a0", strings.Repeat("long  words ", 40)} {
		result := flatten(t, "role: lead\nmcpServers:\n  - name: a\n    image: example.com/a:1\n    env:\n", flat.Shares{Variables: []flat.Variable{{Rule: everyone, Name: "V", Value: value}}})
		if got, ok := env(result.Spec.Servers[0])["V"]; !ok || got.Text != value {
			t.Errorf("%q became %q", value, got.Text)
		}
	}
}

func TestASecretStaysAwayFromTheWorkspace(t *testing.T) {
	const npx = "command: npx, args: [p@1.0.0]"
	for server, why := range map[string]string{
		npx + ", workspace: none":          "",
		npx + ", env: {K: {secretRef: k}}": "",
		npx:                                "shares /workspace",
		npx + ", workspace: ro":            "shares /workspace",
		npx + ", workspace: rw, env: {K: {secretRef: k}}": "shares /workspace",
		"command: node, args: [/workspace/s.js]":          "runs code from /workspace",
		npx + ", env: {TOKEN: {secretRef: mine}}":         "sets its own",
	} {
		source := "role: lead\nmcpServers:\n  - {name: a, " + server + "}\n  - {name: b, workspace: none, " + npx + "}\n"
		result := flatten(t, source, flat.Shares{Variables: []flat.Variable{{Rule: everyone, Name: "TOKEN", Key: "shared-key", Servers: []string{"A"}}}})
		got, alone := result.Spec.Servers, flatten(t, source, flat.Shares{}).Spec.Servers
		if given := env(got[0])["TOKEN"] == (spec.Value{SecretRef: "shared-key", Optional: true}); given != (why == "") || !strings.Contains(fmt.Sprint(result.LeftOut), why) {
			t.Errorf("%s: given %t, and left out %v", server, given, result.LeftOut)
		}
		if got[0].Local.Workspace != alone[0].Local.Workspace || !reflect.DeepEqual(got[1], alone[1]) || len(result.Spec.Env) > 0 {
			t.Errorf("%s: more than its env changed:\n%s", server, result.Source)
		}
	}
}

func TestWhatWouldNotBeValidIsRefused(t *testing.T) {
	var ten flat.Shares
	for i := range 10 {
		ten.Servers = append(ten.Servers, remote(fmt.Sprint("s", i), everyone, ""))
	}
	flatten(t, "role: lead\nmcpServers: [{name: s1, url: https://a.example}]", ten)
	for own, want := range map[string]string{
		"name: own":                          "with what is shared, mcpServers has 11 servers",
		"name: s1, prefix: s2__":             "s1 and the shared server s2 both have the prefix s2__",
		"name: s1, sharedFrom: organization": "only the console writes",
	} {
		result, problems := flat.Flatten("s", "role: lead\nmcpServers: [{url: https://a.example, "+own+"}]", ten)
		if result != nil || !strings.Contains(problems.String(), want) {
			t.Errorf("%s: got %s", own, problems)
		}
	}
}

func TestOwnServersFollowTheOrganizationsSwitch(t *testing.T) {
	for _, source := range []string{"ownServers:   true\n", "<<: {ownServers: yes}\nname: s\n"} {
		if got := flatten(t, source, flat.Shares{}); got.Source != source || !got.Spec.OwnServers {
			t.Errorf("allowed, it became %q", got.Source)
		}
		if got := flatten(t, source, flat.Shares{NoOwnServers: true}); got.Spec.OwnServers || len(got.LeftOut) != 1 {
			t.Errorf("switched off, it became %q", got.Source)
		}
	}
}
