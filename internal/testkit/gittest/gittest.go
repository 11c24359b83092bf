// Package gittest serves a private repository with the real git http-backend,
// on loopback. A test makes its history with [Host.Commit] and [Host.Git].
package gittest

import (
	"io"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// A Host serves one repository, whose default branch is trunk.
type Host struct {
	*httptest.Server
	Repository string // the URL to clone
	dir        string
}

// Start serves the repository to requests with this user and password. start
// is [httptest.NewServer] or [httptest.NewTLSServer].
func Start(t testing.TB, start func(http.Handler) *httptest.Server, user, password string) *Host {
	t.Helper()
	git, err := exec.LookPath("git")
	if err != nil {
		t.Fatal(err)
	}
	root := t.TempDir()
	h := &Host{dir: filepath.Join(root, "app.git")}
	if err := os.Mkdir(h.dir, 0o755); err != nil {
		t.Fatal(err)
	}
	h.Git(t, "init", "--initial-branch=trunk")
	backend := &cgi.Handler{
		Path: git, Args: []string{"http-backend"}, Stderr: io.Discard,
		Env: []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1"},
	}
	h.Server = start(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch gotUser, gotPassword, _ := r.BasicAuth(); {
		case r.URL.Path == "/app/info/refs": // as GitLab does
			http.Redirect(w, r, "/app.git/info/refs?"+r.URL.RawQuery, http.StatusMovedPermanently)
		case gotUser != user || gotPassword != password:
			w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			http.Error(w, "wrong password "+gotPassword, http.StatusUnauthorized)
		default:
			backend.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(h.Close)
	h.Repository = h.URL + "/app.git"
	return h
}

// Git runs git in the repository, and returns what it prints.
func (h *Host) Git(t testing.TB, args ...string) string {
	t.Helper()
	command := exec.Command("git", append([]string{"-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...)
	command.Dir, command.Env = h.dir, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("git %q: %v\n%s", args, err, output)
	}
	return strings.TrimSpace(string(output))
}

// Commit commits files, given as pairs of name and content, and returns the commit's id.
func (h *Host) Commit(t testing.TB, files ...string) string {
	t.Helper()
	for i := 0; i < len(files); i += 2 {
		if err := os.WriteFile(filepath.Join(h.dir, files[i]), []byte(files[i+1]), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	h.Git(t, "add", "--force", ".")
	h.Git(t, "commit", "--message", "Change "+files[0])
	return h.Git(t, "rev-parse", "HEAD")
}
