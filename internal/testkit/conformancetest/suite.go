package conformancetest

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// The pinned versions of the conformance suite.
const (
	Stable = "0.1.16"
	Alpha  = "0.2.0-alpha.12" // the only line that covers the 2026-07-28 revision
)

// A Suite is one version of the conformance suite.
type Suite struct{ program Program }

// InstallSuite is Install for the conformance suite.
func InstallSuite(t *testing.T, version string) Suite {
	t.Helper()
	return Suite{Install(t, "conformance", version)}
}

// A Scenario is one of the suite's tests.
type Scenario struct {
	Name      string
	Revisions []string // of the protocol, or "extension"
}

var listed = regexp.MustCompile(`(?m)^ +- (\S+)(?: \[(.*)\])?`)

// Scenarios returns the suite's own list for a role: "client" or "server".
func (s Suite) Scenarios(t *testing.T, role string) (scenarios []Scenario) {
	t.Helper()
	output, err := s.program.Command(t, "list", "--"+role).CombinedOutput()
	for _, match := range listed.FindAllStringSubmatch(string(output), -1) {
		scenarios = append(scenarios, Scenario{match[1], strings.Split(match[2], ",")})
	}
	if err != nil || len(scenarios) == 0 {
		t.Fatalf("the suite listed no %s scenarios: %v\n%s", role, err, output)
	}
	return scenarios
}

// Self returns the test binary as a value for --command, which the suite gives
// to a shell. TestMain can tell such a run by MCP_CONFORMANCE_SCENARIO.
func Self(t *testing.T) string {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	return "exec '" + strings.ReplaceAll(self, "'", `'\''`) + "'"
}

// A Report is the suite's verdict on one scenario.
type Report struct {
	Passed  bool     // by the suite's exit status, which covers the client's
	Met     int      // how many checks succeeded
	Skipped int      // how many did not apply
	Unmet   []string // the ids of those that failed or warned, sorted, each once
	Output  string
}

// Run runs the one scenario that args name.
func (s Suite) Run(t *testing.T, args ...string) Report {
	t.Helper()
	results := t.TempDir()
	output, err := s.program.Command(t, slices.Concat(args, []string{"--output-dir", results})...).CombinedOutput()
	saved := regexp.MustCompile(`Results saved to (.+)`).FindStringSubmatch(string(output))
	if saved == nil {
		t.Fatalf("the suite saved no results: %v\n%s", err, output)
	}
	report := readReport(t, saved[1])
	report.Passed, report.Output = err == nil, string(output)
	return report
}

// readReport takes a verdict from a scenario's checks alone. Its Output has a line for each.
func readReport(t *testing.T, folder string) (report Report) {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(folder, "checks.json"))
	must(t, err)
	var checks []struct{ ID, Status, Description, ErrorMessage string }
	must(t, json.Unmarshal(data, &checks))
	for _, check := range checks {
		report.Output += fmt.Sprintf("%s %s: %s: %s\n", check.Status, check.ID, check.Description, check.ErrorMessage)
		switch check.Status {
		case "SUCCESS":
			report.Met++
		case "SKIPPED":
			report.Skipped++
		case "FAILURE", "WARNING":
			report.Unmet = append(report.Unmet, check.ID)
		}
	}
	slices.Sort(report.Unmet)
	report.Unmet = slices.Compact(report.Unmet)
	report.Passed = report.Met > 0 && len(report.Unmet) == 0
	return report
}

// An Exception is a scenario that Dock fails on purpose. The zero value is none.
type Exception struct {
	Reason string
	Unmet  []string // sorted; the scenario's other checks must still be met
	Shows  string   // in the output, so that a hang or a crash cannot pass for the exception
}

// Expect fails the test unless the scenario passed or, given an exception,
// failed in just that way.
func (r Report) Expect(t *testing.T, exception Exception) {
	t.Helper()
	t.Logf("checks: %d met, %d skipped, unmet: %q", r.Met, r.Skipped, r.Unmet)
	switch excepted := exception.Reason != ""; {
	case !excepted && (!r.Passed || r.Met == 0 || len(r.Unmet) > 0):
		t.Errorf("the scenario did not pass:\n%s", r.Output)
	case excepted && r.Passed:
		t.Error("the scenario passes now; remove its exception, here and in the docs")
	case excepted && (!slices.Equal(r.Unmet, exception.Unmet) || !strings.Contains(r.Output, exception.Shows)):
		t.Errorf("the exception covers exactly %q, with the output %q:\n%s", exception.Unmet, exception.Shows, r.Output)
	case excepted:
		t.Log("excepted:", exception.Reason)
	}
}
