package integration

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"sleevedock/dock/api"
	"sleevedock/observe"
)

const (
	memoryPackage     = "@modelcontextprotocol/server-memory@2026.8.31"
	everythingPackage = "@modelcontextprotocol/server-everything@2026.8.31"
)

// A stack is one test's stack on a dock.
type stack struct {
	*dock
	name string
}

var stacks atomic.Int64

// newStack applies a spec under a name of its own, and purges it when the test ends.
func (d *dock) newStack(t *testing.T, spec string, args ...any) stack {
	t.Helper()
	s := stack{d, fmt.Sprintf("stack%d", stacks.Add(1))}
	t.Cleanup(func() { d.try(t, "remove", s.name, "--purge") })
	s.apply(t, spec, args...)
	return s
}

func (s stack) apply(t *testing.T, spec string, args ...any) {
	t.Helper()
	s.run(t, "apply", writeFile(t, s.name+".yaml", fmt.Sprintf(spec, args...)))
}

func (s stack) status(t *testing.T) api.StackStatus {
	t.Helper()
	return decode[api.Status](t, s.run(t, "status", s.name, "--json")).Stacks[0]
}

func (s stack) server(t *testing.T, name string) api.ServerStatus {
	t.Helper()
	for _, server := range s.status(t).Servers {
		if server.Name == name {
			return server
		}
	}
	t.Fatalf("stack %s has no server %s", s.name, name)
	return api.ServerStatus{}
}

// await waits for a server to reach a state.
func (s stack) await(t *testing.T, name string, state api.ServerState) (server api.ServerStatus) {
	t.Helper()
	eventually(t, name+" is "+string(state), func() bool {
		server = s.server(t, name)
		return server.State == state
	})
	return server
}

// ready fails at once, with the dock's diagnosis, unless a server's first attempt worked.
func (s stack) ready(t *testing.T, name string) api.ServerStatus {
	t.Helper()
	server := s.server(t, name)
	if server.State != api.ServerReady {
		t.Fatalf("%s is not ready: %+v", name, server)
	}
	return server
}

// call makes a call that must succeed, and returns its text.
func (s stack) call(t *testing.T, tool, arguments string) string {
	t.Helper()
	return s.run(t, "call", s.name, tool, arguments)
}

func (s stack) shell(t *testing.T, command string) output {
	t.Helper()
	quoted, _ := json.Marshal(command)
	return s.try(t, "call", s.name, "shell", fmt.Sprintf(`{"command": %s}`, quoted))
}

func (s stack) events(t *testing.T, kind observe.Kind) []observe.Event {
	t.Helper()
	var events []observe.Event
	for line := range strings.Lines(s.run(t, "events", s.name, "--json")) {
		if event := decode[observe.Event](t, line); event.Kind == kind {
			events = append(events, event)
		}
	}
	return events
}

// calls lists the stack's ended calls as "server/tool outcome".
func (s stack) calls(t *testing.T) []string {
	t.Helper()
	var calls []string
	for _, event := range s.events(t, observe.CallEnd) {
		calls = append(calls, fmt.Sprintf("%s/%s %s", event.Server, event.Tool, event.Outcome))
	}
	return calls
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in %q", err, text)
	}
	return value
}

func writeFile(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func contains(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%.3000s", want, text)
		}
	}
}

func lacks(t *testing.T, text string, unwanted ...string) {
	t.Helper()
	for _, bad := range unwanted {
		if strings.Contains(text, bad) {
			t.Errorf("found %q in:\n%.3000s", bad, text)
		}
	}
}

// fails checks a command's exit status, and what it says.
func fails(t *testing.T, result output, status int, wanted ...string) {
	t.Helper()
	if result.status != status {
		t.Errorf("exit status %d, want %d:\n%.3000s", result.status, status, result.all())
	}
	contains(t, result.all(), wanted...)
}
