// Package conformancetest runs the MCP project's own test programs: the
// conformance suite, the everything server, the Inspector and the SDKs' clients.
//
// They listen on all interfaces, so a test installs them first, and then runs
// them only inside Isolated:
//
//	suite := conformancetest.InstallSuite(t, conformancetest.Stable)
//	conformancetest.Isolated(t, func(t *testing.T) {
//		for _, scenario := range suite.Scenarios(t, "client") {
//			report := suite.Run(t, "client", "--scenario", scenario.Name, "--command", conformancetest.Self(t))
//			...
//		}
//	})
//
// A client of a server that runs outside any such namespace gets a Cell instead.
package conformancetest

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"sleevedock/internal/testkit/machine"
)

// isolatedVariable is set in the process that Isolated starts.
const isolatedVariable = "CONFORMANCETEST_ISOLATED"

// mainFile is where the suite and the everything server start.
const mainFile = "dist/index.js"

// A Program is an installed npm package of the MCP project.
type Program struct{ node, folder string }

// Install returns @modelcontextprotocol/name at an exact version. The first use
// in a checkout installs it under .cache, with install scripts off.
func Install(t *testing.T, name, version string) Program {
	t.Helper()
	bin := filepath.Join(machine.Conda(t), "bin")
	prefix := filepath.Join(machine.Root(), ".cache", "mcp", name+"-"+version)
	name = "@modelcontextprotocol/" + name
	program := Program{filepath.Join(bin, "node"), filepath.Join(prefix, "node_modules", name)}
	if _, err := os.Stat(prefix); err == nil {
		return program
	}

	// The rename keeps an interrupted install from being taken for a whole one.
	must(t, os.MkdirAll(filepath.Dir(prefix), 0o755))
	staging, err := os.MkdirTemp(filepath.Dir(prefix), "staging")
	must(t, err)
	defer os.RemoveAll(staging)
	staged := filepath.Join(staging, "prefix")
	npm := exec.CommandContext(t.Context(), program.node, filepath.Join(bin, "npm"), "install", "--prefix", staged,
		"--ignore-scripts", "--no-package-lock", "--no-audit", "--no-fund", "--prefer-offline", name+"@"+version)
	if output, err := npm.CombinedOutput(); err != nil {
		t.Fatalf("installing %s@%s: %v\n%s", name, version, err, output)
	}
	if err := os.Rename(staged, prefix); !errors.Is(err, fs.ErrExist) { // another test may have been quicker
		must(t, err)
	}
	return program
}

// Command returns a command that runs the program until the test ends. It fails
// the test outside Isolated.
func (p Program) Command(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	if os.Getenv(isolatedVariable) == "" {
		t.Fatal("this program listens on all interfaces; run it inside Isolated")
	}
	return exec.CommandContext(t.Context(), p.node, append([]string{filepath.Join(p.folder, mainFile)}, args...)...)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
