// Package integration tests the built programs as a user runs them, with real
// containers on both engines and real packages.
package integration

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"testing"
)

// scratch holds the built programs and all that the tests share.
var scratch string

func dockProgram() string    { return filepath.Join(scratch, "bin", "dock") }
func subjectProgram() string { return filepath.Join(scratch, "bin", "subject") }

func TestMain(m *testing.M) {
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M) (err error) {
	if scratch, err = os.MkdirTemp("", "dock-integration-"); err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	if err := build(); err != nil {
		return err
	}
	if outside, err = startOutside(); err != nil {
		return err
	}
	defer outside.close()
	m.Run() // its result becomes the exit status
	return errors.Join(ociEngine.close(), dockerEngine.close())
}

// build gives the dock the race detector whenever the tests have it.
func build() error {
	info, _ := debug.ReadBuildInfo()
	race := slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	for source, race := range map[string]bool{"../cmd/dock": race, "../cmd/dock-guest": false, "./subject": false} {
		command := exec.Command("go", "build", fmt.Sprintf("-race=%t", race), "-ldflags=-s", "-o", filepath.Join(scratch, "bin")+"/", source)
		if !race {
			command.Env = append(os.Environ(), "CGO_ENABLED=0")
		}
		if output, err := command.CombinedOutput(); err != nil {
			return fmt.Errorf("building %s: %w\n%s", source, err, output)
		}
	}
	return nil
}
