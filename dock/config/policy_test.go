package config

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"sleevedock/dock/spec"
)

func TestEachRuleFindsItsBreaches(t *testing.T) {
	const local = "egress: []\nmcpServers: [{ name: a, %s }]"
	server := func(fields string) string { return fmt.Sprintf(local, fields) }
	for _, test := range []struct {
		policy, spec string
		want         []string
	}{
		{"requirePins: true", server("command: npx, args: [pkg@1.2.3]"), nil},
		{"requirePins: true", server("command: npx, args: [pkg@^1.2.3]"), []string{"a args"}},
		{"requirePins: true", server("command: npx, args: [pkg], enabled: false"), nil},
		{"requirePins: true", server("command: uvx, args: [--with, extra, pkg==1.2]"), []string{"a args"}},
		{"requirePins: true", server("image: example.com/pkg:1.2.3"), []string{"a image"}},
		{"requirePins: true", server("image: example.com/pkg@sha256:" + strings.Repeat("a", 64)), nil},
		{"refuseUnchecked: true", server("image: example.com/pkg:1.2.3"), []string{"a image"}},
		{"refuseUnchecked: true", server("command: npx, args: [pkg]"), nil},
		{"noInstallScripts: true", server("command: npx, args: [pkg], installScripts: true"), []string{"a installScripts"}},
		{"requireNamedHosts: true", "mcpServers: [{ name: a, command: npx, args: [pkg] }]", []string{" egress", "a egress"}},
		{"requireNamedHosts: true", server(`command: npx, args: [pkg], egress: [a.test, "*.b.test"]`), []string{"a egress"}},
		{"httpsOnly: true", server(`command: npx, args: [pkg], egress: [a.test, "b.test:443", "c.test:80"]`), []string{"a egress"}},
		{"httpsOnly: true", server("url: https://a.test/mcp"), nil},
		{"httpsOnly: true", server("url: https://a.test:8443/mcp"), []string{"a url"}},
		{"httpsOnly: true", server("url: http://127.0.0.1:443/mcp"), []string{"a url"}},
		{`remoteHosts: ["*.a.test"]`, server("url: https://MCP.a.test/mcp"), nil},
		{`remoteHosts: ["*.a.test"]`, server("url: https://mcp.a.test.b.test/mcp"), []string{"a url"}},
		{"remoteHosts: []", server("url: https://a.test/mcp"), []string{"a url"}},
		{"remoteHosts: [a.test]", "model: { provider: openai, name: m, baseURL: https://b.test/ }\nrepos: [{ url: https://b.test/r.git }]", []string{" model.baseURL", " repos[0].url"}},
	} {
		config, err := read(t, t.TempDir(), "policy:\n  "+test.policy)
		parsed, problems := spec.Parse("s.yaml", []byte(test.spec))
		if err != nil || parsed == nil {
			t.Fatalf("%s: %v %v", test.spec, err, problems)
		}
		var got []string
		for _, breach := range config.Policy.Breaches(parsed) {
			got = append(got, breach.Server+" "+breach.Field)
		}
		if !slices.Equal(got, test.want) || len(Policy{}.Breaches(parsed)) > 0 {
			t.Errorf("%s with %s: %q, want %q", test.spec, test.policy, got, test.want)
		}
	}
}

func TestHTTPSOnlyClosesPort80(t *testing.T) {
	parsed, problems := spec.Parse("s.yaml", []byte(`{ egress: ["*", a.test, "b.test:443", "fd00::1"], mcpServers: [{ name: a, url: "https://a.test" }] }`))
	if parsed == nil {
		t.Fatal(problems)
	}
	if got := fmt.Sprint(Policy{HTTPSOnly: true}.Narrow(parsed.Egress)); got != "[*:443 a.test:443 b.test:443 [fd00::1]:443]" {
		t.Errorf("narrowed to %s", got)
	}
}
