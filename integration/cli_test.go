package integration

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sleevedock/dock/api"
)

func TestOneDockPerHome(t *testing.T) {
	t.Parallel()
	d := sharedDock(t)
	fails(t, d.try(t, "serve"), 1, "already running in "+d.home)
	if status := decode[api.Status](t, d.run(t, "status", "--json")); status.Version != 1 || status.Engine == "" {
		t.Errorf("status is %+v", status)
	}
}

func TestAHomeIsPrivateWhateverItsPath(t *testing.T) {
	t.Parallel()
	d := newDock(t)
	d.home = filepath.Join(d.home, strings.Repeat("a long name? ", 12))
	d.start(t, "serve")
	contains(t, d.newStack(t, "egress: []").shell(t, "echo running").stdout, "running")

	entries, err := os.ReadDir(d.home)
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range entries {
		forbidden := os.FileMode(0o077)
		if entry.Name() == api.SocketName {
			forbidden = 0o007
		}
		if info, err := entry.Info(); err != nil || info.Mode()&forbidden != 0 {
			t.Errorf("%s has mode %v (%v)", entry.Name(), info.Mode(), err)
		}
	}
	for line := range strings.Lines(d.log.String()) {
		if decode[struct{ Msg string }](t, line).Msg == "" {
			t.Errorf("not a JSON log line: %s", line)
		}
	}
}

func TestWrongUsageExitsWithTwo(t *testing.T) {
	t.Parallel()
	d := newDock(t)
	for _, args := range [][]string{{"sttus"}, {"status", "--jsno"}, {"call", "only-a-stack"}, {"call", "s", "t", "{"}, {"call", "s", "t", "[]"}, {"cp", "a", "b"}, {"key"}, {"key", "nope"}} {
		fails(t, d.try(t, args...), 2, "--help")
	}
}

func TestABadSpecShowsEveryErrorAndChangesNothing(t *testing.T) {
	t.Parallel()
	s := sharedDock(t).newStack(t, "egress: []")
	pasted := "ghp_" + strings.Repeat("a1B2", 9)
	result := s.try(t, "apply", writeFile(t, s.name+".yaml", `mcpServers:
  - name: one
    url: https://localhost/mcp
    headers: { Authorization: "Bearer `+pasted+`" }
  - name: one
    comand: npx
`))
	fails(t, result, 1, "line 4", "secretRef", "line 5", "line 6", "command")
	lacks(t, result.all(), pasted)
	if status := s.status(t); status.State != api.StackReady || len(status.Servers) != 0 {
		t.Errorf("the stack changed: %+v", status)
	}
}
