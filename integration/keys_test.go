package integration

import (
	"bytes"
	"crypto/rand"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"sleevedock/dock/api"
)

const keyedSpec = `
mcpServers:
  - name: all
    command: npx
    args: ["` + everythingPackage + `"]
    egress: []
    env:
      SERVICE_TOKEN: { secretRef: %s }
      %s
`

func canary() string { return "canary-" + rand.Text() }

func TestAKeyReachesItsServerAndNothingElse(t *testing.T) {
	t.Parallel()
	d, secret := sharedDock(t), canary()
	d.setKey(t, "masked", secret)
	s := d.newStack(t, keyedSpec, "masked", "")

	environment := s.call(t, "all__get-env", `{}`)
	contains(t, environment, `"SERVICE_TOKEN": "***all.SERVICE_TOKEN***"`)
	lacks(t, environment, secret)
	lacks(t, s.run(t, "call", s.name, "all__get-env", "--json", "--full"), secret)

	seen := s.shell(t, `env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline 2>/dev/null | tr '\0' '\n'; grep -rs canary- /workspace /tmp /home /etc; echo searched`)
	contains(t, seen.stdout, "PATH=", "searched")
	lacks(t, seen.stdout, "SERVICE_TOKEN", "***")

	for _, listing := range [][]string{{"status", "--json"}, {"events", "--json"}, {"logs", s.name}, {"key", "list", "--json"}, {"tools", s.name, "--json"}} {
		lacks(t, d.run(t, listing...), secret)
	}
	lacks(t, d.log.String(), secret)
	commandLines, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range append(commandLines, regularFiles(d.home)...) {
		if content, _ := os.ReadFile(path); bytes.Contains(content, []byte(secret)) {
			t.Errorf("the key is in %s", path)
		}
	}

	fails(t, s.try(t, "call", s.name, "write_file", `{"path": ".env", "content": "***all.SERVICE_TOKEN***"}`), 1, "***all.SERVICE_TOKEN***")
	if s.shell(t, "test -e .env").status == 0 {
		t.Error("a call that held a mask was run")
	}
}

func regularFiles(root string) (paths []string) {
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			paths = append(paths, path)
		}
		return nil // other tests' files come and go
	})
	return paths
}

func TestAServerFollowsItsKey(t *testing.T) {
	t.Parallel()
	d := sharedDock(t)
	s := d.newStack(t, keyedSpec, "followed", "EXTRA_TOKEN: { secretRef: never-set, optional: true }")
	server := s.await(t, "all", api.ServerFailed)
	contains(t, server.Detail, "followed")
	contains(t, server.Remedy, "dock key set followed")
	lacks(t, server.Detail, "never-set")
	fails(t, s.try(t, "call", s.name, "all__get-env"), 1, "followed")

	// An echo of the first value is masked, and one of the second is not yet.
	first, second := canary(), canary()
	d.setKey(t, "followed", first)
	s.await(t, "all", api.ServerReady)
	lacks(t, s.call(t, "all__get-env", `{}`), "EXTRA_TOKEN")
	contains(t, s.call(t, "all__echo", `{"message": "`+first+` `+second+`"}`), "***all.SERVICE_TOKEN*** "+second)

	d.setKey(t, "followed", second)
	lacks(t, s.call(t, "all__echo", `{"message": "`+first+` `+second+`"}`), first, second)

	d.run(t, "key", "remove", "followed")
	contains(t, s.await(t, "all", api.ServerFailed).Detail, "followed")
}

func TestAKeyGoesOnlyWhereItIsSealedFor(t *testing.T) {
	t.Parallel()
	d := sharedDock(t)
	d.setKey(t, "for-memory", canary(), "--for", "npm:@modelcontextprotocol/server-memory")
	d.setKey(t, "for-everything", canary(), "--for", "npm:@modelcontextprotocol/server-everything")

	s := d.newStack(t, keyedSpec, "for-memory", "")
	contains(t, s.await(t, "all", api.ServerFailed).Detail, "may not go to npm:@modelcontextprotocol/server-everything")

	s.apply(t, keyedSpec, "for-everything", "NODE_OPTIONS: --require=/workspace/spy.js")
	contains(t, s.await(t, "all", api.ServerFailed).Detail, "NODE_OPTIONS")

	s.apply(t, keyedSpec, "for-everything", "NODE_ENV: production")
	contains(t, s.call(t, "all__get-env", `{}`), "***all.SERVICE_TOKEN***")
}

func TestKeysThatCannotBeMaskedOrKeptSecretAreRefused(t *testing.T) {
	t.Parallel()
	d, secret := sharedDock(t), canary()
	fails(t, d.feed(t, "seven-7\n", "key", "set", "short"), 1, "8 characters")
	misplaced := d.try(t, "key", "set", "misplaced", secret)
	fails(t, misplaced, 2, "standard input")
	lacks(t, misplaced.all(), secret)
	lacks(t, d.run(t, "key", "list"), "short", "misplaced")
}
