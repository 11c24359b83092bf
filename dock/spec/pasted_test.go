package spec

import (
	"strings"
	"testing"
)

// Made-up keys: one of a known shape, one that only its place gives away, and a person's password.
var (
	shapedKey = "ghp_" + strings.Repeat("aB3", 12)
	randomKey = "9f8e7d6c5b4a39281706f5e4d3c2b1a0"
	password  = "hunter"
)

func neverEchoed(t *testing.T, template, key string) Problems {
	t.Helper()
	source := strings.ReplaceAll(template, "KEY!", key)
	spec, problems := Parse("stack.yaml", []byte(source))
	if spec != nil || strings.Contains(problems.String(), key) {
		t.Errorf("accepted or echoed:\n%s\n%s", source, problems)
	}
	return problems
}

func TestPastedKeysAreRefused(t *testing.T) {
	settings := []string{
		remote + "headers: {Authorization: Bearer KEY!}",
		remote + "headers: {X-Api-Key: {value: KEY!}}",
		remote + "query: {access_token: KEY!}",
		"mcpServers: [{name: a, url: 'https://a.com/mcp?x=1&apiKey=KEY!'}]",
		"mcpServers: [{name: a, url: 'https://me:KEY!@a.com'}]",
		"model: {provider: anthropic, name: m, key: KEY!}",
		"env: {GITHUB_TOKEN: KEY!}",
		local + "env: {PGPASSWORD: KEY!}",
		local + "env: {AWS_SECRET_ACCESS_KEY: KEY!}",
		local + "env: {DATABASE_URL: 'postgres://me:KEY!@db/x'}",
		local + "env: {DSN: 'Server=db;Password=KEY!;'}",
		local + `env: {HEADERS: '{"Authorization": "Bearer KEY!"}'}`,
		npx + "args: [pkg@1.0.0, --api-key, KEY!]",
		npx + "args: [--api-key=KEY!, pkg@1.0.0]",
		npx + "args: [pkg@1.0.0, --header, 'Authorization: Bearer KEY!']",
		npx + "args: [pkg@1.0.0, 'redis://:KEY!@db']",
	}
	prose := []string{
		"name: a # token: KEY!",
		"name: a\n# GITHUB_TOKEN=KEY!",
		"instructions: Your API key is KEY!.",
		"instructions: |\n  One.\n  Send Bearer KEY!\n  Three.",
		local + "env: {STRIPE_KEY: KEY!}",
		remote + "headers: {A: {secretRef: k, prefix: Bearer KEY!}}",
	}
	anywhere := []string{"name: a # KEY!", "instructions: Use KEY!", "name: KEY!", "env: {A: KEY!}", "env: {KEY!: a}", "env: &KEY! {}"}
	for key, templates := range map[string][][]string{
		password:  {settings},
		randomKey: {settings, prose},
		shapedKey: {settings, prose, anywhere},
	} {
		for _, group := range templates {
			for _, template := range group {
				if problems := neverEchoed(t, template, key); len(problems) != 1 || problems[0].Message != pastedMessage {
					t.Errorf("%s with %s: want one pasted key, got\n%s", template, key, problems)
				}
			}
		}
	}
}

func TestPastedKeyIsLocated(t *testing.T) {
	refused(t, "instructions: |\n  One.\n\n  Use "+shapedKey+"\n  Four.\n", "line 4: instructions: looks like")
	refused(t, "name: a\n\n# "+shapedKey, "line 3: looks like")
	refused(t, `instructions: "\x67`+shapedKey[1:]+`"`, "line 1: instructions: looks like")
}

func TestOtherMistakesDoNotEchoAKey(t *testing.T) {
	for _, template := range []string{
		"KEY!", "KEY!: a", "a: 'KEY!", "a: b: KEY!", "name: *KEY!", "name: !KEY! a", "a: |KEY!\n  b", "%YAML KEY!\n---\na: b",
		"name: a\n---\nKEY!", "env: {KEY!: a, KEY!: b}", "egress: ['KEY!/']", remote + "headers: {Authorization:Bearer KEY!}",
		remote + "headers: {A: {secretRef: KEY!}}", remote + "timeout: KEY!", npx + "args: [-KEY!]", "mcpServers: [{name: a, command: KEY!}]",
	} {
		neverEchoed(t, template, shapedKey)
		neverEchoed(t, template, randomKey)
	}
}

func TestInnocentValuesPass(t *testing.T) {
	const commit = "3f786850e387550fdab836ed7e6dc881de23001b"
	for _, variable := range []string{
		"MAX_TOKENS: 4096", "MAX_TOKEN: 1000000", "TOKEN_FILE: /workspace/t", "COMMIT: " + commit, "CACHE_KEY: " + commit,
		"TOKENIZER: cl100k_base", "USE_TOKEN: always", "PASSWORD_MIN_LENGTH: 12", "SECRET_NAME: prod", "SECRETS_ENABLED: true",
		"TOKEN_URL: https://a.com/oauth/token", "AUTH: basic", "JIRA_KEY: OPS", "API_TOKEN: ''", "PWD: /workspace",
		"GOOGLE_APPLICATION_CREDENTIALS: /etc/sa.json", "DB: postgres://me@db:5432/x", "VAULT: http://secret:8200",
		"TENANT: 123e4567-e89b-12d3-a456-426614174000", "GITHUB_TOKEN: {secretRef: github-token-2026}", "KEYBOARD: us",
	} {
		valid(t, local+"env:\n    "+variable)
	}
	valid(t, npx+"args: [pkg@1.0.0, --max-tokens, 100000, --token-file, t, --no-token, stdio, --token, --verbose, --rev, "+commit+"]")
	valid(t, local+"env:\n    A_PASSWORD: &dbpass12 {secretRef: k}\n    B_PASSWORD: *dbpass12")
	valid(t, "instructions: |\n  Password: never share it. The token is short-lived. Start from "+commit+".\n"+
		"  A URL looks like postgres://user:password@host, a header like Authorization: Bearer <token>. Write ${NAME}.")
}

func TestPlaceholderWhereAKeyWasMeant(t *testing.T) {
	for _, source := range []string{
		remote + "headers:\n    Authorization: Bearer ${GH}",
		local + "env:\n    API_KEY: $KEY",
		local + "env:\n    API_KEY: <your key>",
		local + "env:\n    A: ${env:GITHUB_TOKEN}",
		local + "env:\n    DB: postgres://me:${PW}@db",
		npx + "args: [pkg@1.0.0, --token, '${T}']",
		"mcpServers:\n- name: a\n  url: https://${HOST}/mcp",
	} {
		refused(t, source, "are not expanded")
	}
}
