package oci_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sleevedock/internal/testkit/enginetest"
	"sleevedock/sandbox"
	"sleevedock/sandbox/oci"
)

func TestSuiteAsUser(t *testing.T) { enginetest.AsUser(t, TestSuite) }

func TestKilledDockAsUser(t *testing.T) { enginetest.AsUser(t, TestKilledDock) }

func TestSeenFromTheMachineAsUser(t *testing.T) { enginetest.AsUser(t, TestSeenFromTheMachine) }

func TestDiagnoseAsUser(t *testing.T) { enginetest.AsUser(t, TestDiagnose) }

func TestDiagnose(t *testing.T) {
	engine, config := newEngine(t)
	findings := oci.Diagnose(t.Context())
	for _, finding := range findings {
		t.Logf("%+v", finding)
		if finding.Level == sandbox.Broken || (finding.Level == sandbox.Fine) != (finding.Remedy == "") {
			t.Errorf("on a machine that runs containers: %+v", finding)
		}
	}
	for _, shortfall := range engine.Shortfalls() {
		if !slices.Contains(findings, shortfall) {
			t.Errorf("not diagnosed: %+v", shortfall)
		}
	}

	t.Setenv("PATH", t.TempDir())
	missing := []string{"runc"}
	if os.Geteuid() != 0 {
		missing = append(missing, "uidmap")
	}
	_, err := oci.New(config)
	for _, name := range missing {
		named := func(f sandbox.Finding) bool { return f.Name == name && f.Level == sandbox.Broken }
		if !slices.ContainsFunc(oci.Diagnose(t.Context()), named) || err == nil || !strings.Contains(err.Error(), name+" package") {
			t.Errorf("the lack of %s is not named with its remedy; New says %v", name, err)
		}
	}
}

func TestRemovalCutShort(t *testing.T) {
	enginetest.AsUser(t, func(t *testing.T) {
		engine, config := newEngine(t)
		must(t, sandbox.Run(t.Context(), engine, policy, sandbox.Program{Args: []string{"subject", "lock", "/workspace/closed"}}, nil, nil))
		volumes := filepath.Join(config.Dir, "volumes")
		must(t, os.Rename(filepath.Join(volumes, "work"), filepath.Join(volumes, ".removing-x")))
		if names, err := engine.Volumes(t.Context()); err != nil || len(names) > 0 {
			t.Errorf("listed %v, error %v", names, err)
		}
		must(t, engine.Sweep(t.Context()))
		if left, err := os.ReadDir(volumes); err != nil || len(left) > 0 {
			t.Errorf("left %v, error %v", left, err)
		}
	})
}
