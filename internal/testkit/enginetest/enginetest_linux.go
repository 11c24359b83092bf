// Package enginetest gives tests real sandbox engines, and holds the [Suite]
// that every engine must pass.
package enginetest

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"sleevedock/sandbox"
	"sleevedock/sandbox/oci"
)

var buildGuest = sync.OnceValues(func() (string, error) { return build("sleevedock/cmd/dock-guest") })

// Guest returns the path of a dock-guest built from this source tree.
func Guest(t testing.TB) string {
	t.Helper()
	path, err := buildGuest()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// OCI returns an empty oci engine, which is swept when the test ends.
func OCI(t testing.TB) sandbox.Engine {
	t.Helper()
	// As private as a dock's home, and as awkward: too long for a socket's
	// address, and with the characters that separate mount options.
	dir := filepath.Join(t.TempDir(), "a b,c:"+strings.Repeat("d", 100))
	engine, err := oci.New(oci.Config{Dir: dir, Dock: "test" + strings.ToLower(rand.Text()[:6]), Guest: Guest(t)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { Empty(t, engine) })
	return engine
}

// Empty sweeps an engine and removes its volumes, whose files are another user's.
func Empty(t testing.TB, engine sandbox.Engine) {
	t.Helper()
	ctx := context.Background()
	must(t, engine.Sweep(ctx))
	volumes, err := engine.Volumes(ctx)
	must(t, err)
	for _, volume := range volumes {
		must(t, engine.RemoveVolume(ctx, volume))
	}
}

// build compiles a static program and returns its path in Go's build cache,
// where test binaries share it and nobody has to remove it.
func build(pkg string) (string, error) {
	if dir := os.Getenv(programsVariable); dir != "" {
		return filepath.Join(dir, filepath.Base(pkg)), nil
	}
	_, source, _, _ := runtime.Caller(0)
	// A run that has to link names a temporary file; the next names the cache's copy.
	for range 3 {
		cmd := exec.Command("go", "run", "-exec", "echo", pkg)
		cmd.Dir = filepath.Dir(source)
		cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
		cmd.Stderr = os.Stderr
		out, err := cmd.Output()
		if err != nil {
			return "", fmt.Errorf("building %s: %w", pkg, err)
		}
		path := strings.TrimSpace(string(out))
		if _, err := os.Stat(path); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("building %s: Go's build cache did not keep it", pkg)
}
