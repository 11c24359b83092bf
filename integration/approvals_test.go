package integration

import (
	"slices"
	"strings"
	"testing"

	"sleevedock/dock/api"
	"sleevedock/internal/testkit/mcptest"
	"sleevedock/internal/testkit/modeltest"
	"sleevedock/observe"
)

// waitingCall returns the stack's call that waits for approval, once there is one.
func (s stack) waitingCall(t *testing.T) (found api.Approval) {
	t.Helper()
	eventually(t, "a call waits for approval", func() bool {
		for _, approval := range decode[api.ApprovalList](t, s.run(t, "approve", "--json")).Approvals {
			if approval.Stack == s.name {
				found = approval
			}
		}
		return found.ID != ""
	})
	return found
}

// callAndWait starts a `dock call` that needs approval, and returns that and a way to the command's end.
func (s stack) callAndWait(t *testing.T, tool, arguments string) (api.Approval, func() output) {
	t.Helper()
	ended := make(chan output, 1)
	go func() { ended <- s.try(t, "call", s.name, tool, arguments) }()
	return s.waitingCall(t), func() output { return <-ended }
}

func TestACallWaitsForAPerson(t *testing.T) {
	t.Parallel()
	d, server, secret := sharedDock(t), mcptest.Start(t, mcptest.Options{}), canary()
	d.setKey(t, "approvals-token", secret)
	s := d.newStack(t, remoteSpec, server.URL(), "approve: [echo]\n    headers: { X-Key: { secretRef: approvals-token } }")

	const unseen = "\u009b\u202e\u200b\U000e0041"
	long := strings.Repeat("x", 50000)
	approval, end := s.callAndWait(t, "far__echo", `{"text": "`+long+secret+`\u001b[2J`+unseen+`"}`)
	for _, shown := range []string{s.run(t, "approve"), s.run(t, "approve", "--json")} {
		contains(t, shown, approval.ID, long+`***far.X-Key***\u001b[2J\u009b\u202e\u200b\udb40\udc41"`)
		lacks(t, shown, secret)
	}
	if runs := server.Runs("echo"); runs != 0 {
		t.Fatalf("it ran %d times before it was approved", runs)
	}
	contains(t, s.run(t, "approve", approval.ID), "Approved far/echo")
	fails(t, end(), 0, "xxx")
	fails(t, s.try(t, "approve", approval.ID), 1, "no call is waiting")

	approval, end = s.callAndWait(t, "call_tool", `{"name": "far__echo", "arguments": {"text": "content-second"}}`)
	s.run(t, "deny", approval.ID, "--reason", "content-reason")
	fails(t, end(), 1, "denied", "content-reason")

	if got, want := s.calls(t), []string{"far/echo ok", "far/echo denied"}; !slices.Equal(got, want) || server.Runs("echo") != 1 {
		t.Errorf("it ran %d times, and events are %q, want %q", server.Runs("echo"), got, want)
	}
	events := s.run(t, "events", s.name)
	contains(t, events, "waits for approval", "approved by cli", "denied by cli")
	lacks(t, events+s.run(t, "events", s.name, "--json"), "content-")
}

func TestAWaitEndsWithItsCallerItsTimeOrItsStack(t *testing.T) {
	t.Parallel()
	const spec = "egress: []\napprove: writes\napprovalTimeout: %s"
	const touch = `{"command": "touch ran"}`
	s := sharedDock(t).newStack(t, spec, "1s")
	fails(t, s.try(t, "call", s.name, "shell", touch), 1, "denied", "within 1s")

	s.apply(t, spec, "1h")
	caller := s.command(t.Context(), "call", s.name, "shell", touch)
	must(t, caller.Start())
	approval := s.waitingCall(t)
	must(t, caller.Process.Kill())
	_ = caller.Wait()
	eventually(t, "the call ends", func() bool { return slices.Contains(s.calls(t), "dock/shell not_sent") })
	fails(t, s.try(t, "approve", approval.ID), 1, "no call is waiting")
	lacks(t, s.call(t, "list_files", "{}"), "ran")

	_, end := s.callAndWait(t, "shell", touch)
	s.run(t, "remove", s.name)
	fails(t, end(), 1, "not sent", "stack stopped")
}

func TestARunsApprovalSurvivesARestart(t *testing.T) {
	t.Parallel()
	d, server := newDock(t), mcptest.Start(t, mcptest.Options{})
	model := modeltest.Start(t, modeltest.Call("far__echo", `{"text": "<approved>"}`), modeltest.Say("It went through."))
	d.start(t, "serve")
	d.setKey(t, "model", modeltest.Key)
	s := d.newStack(t, agentSpec, "model", model.URL, `mcpServers: [{ name: far, url: "`+server.URL()+`", approve: [echo] }]`)
	run := strings.TrimSpace(s.run(t, "ask", s.name, "Echo it.", "--detach"))
	first := s.waitingCall(t)

	for i, stop := range []func(){d.kill, func() { must(t, d.stop()) }} {
		if waits := len(s.events(t, observe.ApprovalWait)); waits != i+1 {
			t.Errorf("%d waits are recorded, want %d", waits, i+1)
		}
		stop()
		d.start(t, "serve")
		if again := s.waitingCall(t); again.ID != first.ID || !again.Deadline.Equal(first.Deadline) || again.Run != run {
			t.Fatalf("it waited as %+v, and then as %+v", first, again)
		}
	}
	s.run(t, "approve", first.ID)
	contains(t, s.run(t, "runs", "show", run, "--follow"), "It went through.")
	contains(t, model.Results()[0].Text, "<approved>")
	if got, want := s.calls(t), []string{"far/echo not_sent", "far/echo not_sent", "far/echo ok"}; !slices.Equal(got, want) || server.Runs("echo") != 1 {
		t.Errorf("it ran %d times, and events are %q, want %q", server.Runs("echo"), got, want)
	}
}
