package spec

import (
	"strings"
	"testing"
)

const (
	signedRemote = "url: https://a.com/mcp, auth: oauth"
	signedLocal  = "command: npx, args: [a@1.0.0], auth: oauth"
)

func parseServer(fields string) (*Spec, Problems) {
	return Parse("s.yaml", []byte("mcpServers: [{ name: a, "+fields+" }]"))
}

func TestAPackageThatSignsInCountsAsHavingAKey(t *testing.T) {
	spec, problems := parseServer(signedLocal + `, scopes: [write, read, write], oauth: { url: "https://a.com", file: /tmp/a/token }`)
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	server := spec.Servers[0]
	equal(t, server.Local.Workspace, NoAccess)
	equal(t, server.OAuth.Scopes, []string{"read", "write"})

	own, problems := ParseServers(spec, []byte(`{"mcpServers": {"b": {"url": "https://a.com/mcp", "auth": "oauth"}}}`))
	if len(own) > 0 || !strings.Contains(problems.String(), "only in the spec") {
		t.Errorf("a workspace's server may sign in: %v, %v", own, problems)
	}
}

func TestSignInProblems(t *testing.T) {
	for fields, want := range map[string]string{
		"url: https://a.com/mcp, scopes: [read]":                                 "goes with auth: oauth",
		signedRemote + `, scopes: ["read write"]`:                                "one scope",
		signedRemote + ", headers: { authorization: { secretRef: k } }":          "also in headers",
		signedRemote + ", oauth: { env: TOKEN }":                                 "is for a local server",
		signedRemote + ", oauth: { grant: client_credentials }":                  "a client of your own",
		signedRemote + ", oauth: { clientId: me, clientSecret: hunter2hunter2 }": "pasted key",
		signedRemote + ", oauth: { client_id: me }":                              "did you mean clientId",
		signedRemote + ", acceptAdvisories: [GHSA-1]":                            "is for a local server",
		signedLocal:                         "needs either env or file",
		signedLocal + ", oauth: { env: T }": "oauth.url: is missing",
		signedLocal + ", oauth: { url: https://a.com, file: /tmp/../workspace/t }":                   "a path under /tmp",
		signedLocal + ", env: { T: x }, oauth: { url: https://a.com, env: T }":                       "also set in env",
		"command: node, args: [/workspace/s.js], auth: oauth, oauth: { url: https://a.com, env: T }": "gets no keys",
	} {
		if spec, problems := parseServer(fields); spec != nil || !strings.Contains(problems.String(), want) {
			t.Errorf("%s: want %q, got %v", fields, want, problems)
		}
	}
}
