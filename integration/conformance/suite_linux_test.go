package conformance

import (
	"slices"
	"strings"
	"testing"

	"sleevedock/internal/testkit/conformancetest"
)

// exceptions are the client scenarios that Dock fails on purpose. docs/delivery.md repeats them.
var exceptions = map[string]conformancetest.Exception{
	"elicitation-sep1034-client-defaults": {
		Reason: "The call has no client who can answer, so Dock declines the request to fill in a form.",
		Unmet: []string{
			"client-elicitation-sep1034-boolean-default", "client-elicitation-sep1034-enum-default",
			"client-elicitation-sep1034-general", "client-elicitation-sep1034-integer-default",
			"client-elicitation-sep1034-number-default", "client-elicitation-sep1034-string-default",
		},
		Shows: "Elicitation failed: MCP error -32601",
	},
	"sep-2322-client-request-state": {
		Reason: "The server asks for elicitation, and then for the same call again with the answer. " +
			"The call has no client who can answer, so Dock does not continue it.",
		Unmet: []string{"sep-2322-client-jsonrpc-id-different", "sep-2322-client-no-state-omitted", "sep-2322-client-request-state-echoed"},
		Shows: "test_mrtr_echo_state ended as tool_error",
	},
}

func TestClientScenariosUpTo20251125(t *testing.T) {
	clientScenarios(t, conformancetest.Stable, "2025-11-25")
}

func TestClientScenariosOf20260728(t *testing.T) {
	clientScenarios(t, conformancetest.Alpha, "2026-07-28")
}

// clientScenarios runs all that the suite lists for a revision, but for sign-in, which has its own tests.
func clientScenarios(t *testing.T, version, revision string) {
	t.Parallel()
	suite := conformancetest.InstallSuite(t, version)
	conformancetest.Isolated(t, func(t *testing.T) {
		scenarios := slices.DeleteFunc(suite.Scenarios(t, "client"), func(s conformancetest.Scenario) bool {
			return strings.HasPrefix(s.Name, "auth/") || !slices.Contains(s.Revisions, revision)
		})
		if len(scenarios) == 0 {
			t.Fatalf("the suite has no scenarios for %s", revision)
		}
		for _, scenario := range scenarios {
			t.Run(scenario.Name, func(t *testing.T) { clientScenario(t, suite, scenario.Name, revision) })
		}
	})
}

func clientScenario(t *testing.T, suite conformancetest.Suite, name, revision string) {
	args := []string{"client", "--scenario", name, "--spec-version", revision, "--command", conformancetest.Self(t)}
	report := suite.Run(t, args...)
	for retries := 3; retries > 0 && onlyLate(report); retries-- {
		report = suite.Run(t, args...)
	}
	exception, excepted := exceptions[name]
	report.Expect(t, exception)
	// Some scenarios forgive a client's errors, but every tool that Dock offers must work.
	if !excepted && report.Passed && strings.Contains(report.Output, "Client exited with code") {
		t.Errorf("the client failed:\n%s", report.Output)
	}
}

// onlyLate reports whether the client only missed the 200 ms of slack that the
// suite gives a reconnection, as it can on a busy machine.
func onlyLate(report conformancetest.Report) bool {
	return slices.Equal(report.Unmet, []string{"client-sse-retry-timing"}) && !strings.Contains(report.Output, "too early")
}
