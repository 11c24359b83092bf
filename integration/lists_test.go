package integration

import (
	"strings"
	"testing"

	"sleevedock/dock/api"
	"sleevedock/internal/testkit/mcptest"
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
