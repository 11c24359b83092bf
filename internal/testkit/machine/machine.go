// Package machine finds the programs that `make test` installs for the tests.
package machine

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

// Root returns the top of the source tree.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..", "..")
}

// Conda returns the prefix of the conda environment with Node 24, Python 3.12,
// uv and mcp-server-fetch.
func Conda(t testing.TB) string {
	t.Helper()
	prefix := filepath.Join(Root(), ".cache", "conda")
	if _, err := os.Stat(filepath.Join(prefix, "bin", "uv")); err != nil {
		t.Fatalf("run `scripts/setup test` first: %v", err)
	}
	return prefix
}
