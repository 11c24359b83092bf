// Package integration tests the built programs as a user runs them, with real
// containers and real npm packages.
package integration

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"testing"
)

// scratch holds the built programs and the shared dock's home.
var scratch string

func dockProgram() string { return filepath.Join(scratch, "bin", "dock") }

func TestMain(m *testing.M) {
	if err := build(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	status := m.Run()
	if err := stopSharedDocks(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		status = 1
	}
	os.RemoveAll(scratch)
	os.Exit(status)
}

// build gives the dock the race detector whenever the tests have it.
func build() (err error) {
	if scratch, err = os.MkdirTemp("", "dock-integration-"); err != nil {
		return err
	}
	info, _ := debug.ReadBuildInfo()
	race := slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	for program, race := range map[string]bool{"dock": race, "dock-guest": false} {
		command := exec.Command("go", "build", fmt.Sprintf("-race=%t", race), "-o", filepath.Join(scratch, "bin", program), "../cmd/"+program)
		if !race {
			command.Env = append(os.Environ(), "CGO_ENABLED=0")
		}
		if output, err := command.CombinedOutput(); err != nil {
			return fmt.Errorf("building %s: %w\n%s", program, err, output)
		}
	}
	return nil
}
