package integration

import (
	"strings"
	"sync"
	"testing"

	"sleevedock/dock/api"
	"sleevedock/internal/testkit/mcptest"
	"sleevedock/internal/testkit/npmtest"
)

func TestTheLastListAndTheRetryGuardOutliveARestart(t *testing.T) {
	t.Parallel()
	d, server := newDock(t), mcptest.Start(t, mcptest.Options{})
	d.start(t, "serve")
	s := d.newStack(t, remoteSpec, server.URL(), "")
	listed := s.run(t, "tools", s.name, "--json")
	fails(t, s.try(t, "call", s.name, "far__drop"), 1, "unknown")

	must(t, d.stop())
	server.Stop()
	d.start(t, "serve")
	s.await(t, "far", api.ServerRetrying)
	if again := s.run(t, "tools", s.name, "--json"); again != listed {
		t.Errorf("the list changed from\n%s\nto\n%s", listed, again)
	}

	server.Start()
	s.await(t, "far", api.ServerReady)
	fails(t, s.try(t, "call", s.name, "far__drop"), 1, "denied")
	if runs := server.Runs("drop"); runs != 1 {
		t.Errorf("the call ran %d times", runs)
	}
	fails(t, s.try(t, "call", s.name, "far__drop"), 1, "unknown")
}

func TestAToolThatTheServerLacksIsAWarning(t *testing.T) {
	t.Parallel()
	server := mcptest.Start(t, mcptest.Options{})
	s := sharedDock(t).newStack(t, remoteSpec, server.URL(), "tools: [echo, later]")
	contains(t, s.run(t, "status", s.name), "later")

	server.Add("later")
	eventually(t, "the new tool is listed", func() bool { return s.server(t, "far").Tools == 2 })
	if warnings := s.server(t, "far").Warnings; len(warnings) > 0 {
		t.Errorf("the warnings are still %q", warnings)
	}
}

func TestUnknownCredentialsFollowTheSpec(t *testing.T) {
	t.Parallel()
	server, token := mcptest.Start(t, mcptest.Options{}), "ghp_"+strings.Repeat("a1B2", 9)
	s := sharedDock(t).newStack(t, remoteSpec, server.URL(), "")
	arguments := `{"text": "before ` + token + `"}`
	masked := s.call(t, "far__echo", arguments)
	contains(t, masked, "before")
	lacks(t, masked, token)

	s.apply(t, remoteSpec, server.URL(), "credentials: block")
	lacks(t, s.try(t, "call", s.name, "far__echo", arguments).all(), token, "before ")
	s.apply(t, remoteSpec, server.URL(), "credentials: allow")
	contains(t, s.call(t, "far__echo", arguments), token)
}

func TestALazyServerRunsOnlyOnceItIsCalled(t *testing.T) {
	t.Parallel()
	registry := npmtest.New(t)
	release := npmtest.MCPServer("notes", "1.0.0")
	release.Code += "\nconsole.error('started')"
	registry.Publish(release)
	d := newDock(t)
	d.configure(t, "npm: { registry: %q }", registry.URL)
	d.start(t, "serve")
	s := d.newStack(t, "egress: []\nmcpServers: [{ name: notes, command: npx, args: [notes@1.0.0], start: lazy }]")
	if status := s.status(t); status.State != api.StackReady || status.Servers[0].State != api.ServerIdle {
		t.Fatalf("status is %+v", status)
	}

	must(t, d.stop())
	d.start(t, "serve")
	contains(t, s.run(t, "tools", s.name), "notes__version")
	s.await(t, "notes", api.ServerIdle)
	lacks(t, s.run(t, "logs", s.name), "started")

	var calls sync.WaitGroup
	for range 10 {
		calls.Go(func() { fails(t, s.try(t, "call", s.name, "notes__version"), 0, "1.0.0") })
	}
	calls.Wait()
	if starts := strings.Count(s.run(t, "logs", s.name), "started"); starts != 1 {
		t.Errorf("ten calls started it %d times", starts)
	}
}
