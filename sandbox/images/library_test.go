package images

import (
	"encoding/pem"
	"errors"
	"io"
	"log/slog"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"sleevedock/internal/testkit/enginetest"
	"sleevedock/sandbox"
	"sleevedock/sandbox/egress"
)

func openLibrary(t *testing.T, dir string, engine sandbox.Engine, config egress.Config) *Library {
	t.Helper()
	dialer, err := egress.NewDialer(config)
	if err != nil {
		t.Fatal(err)
	}
	library, err := Open(dir, engine, dialer, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	return library
}

func shell(t *testing.T, engine sandbox.Engine, runtime Runtime, script string) string {
	t.Helper()
	var stdout, stderr strings.Builder
	err := sandbox.Run(t.Context(), engine,
		sandbox.Policy{Name: "test", Image: runtime.Image, Limits: sandbox.DefaultLimits},
		sandbox.Program{Args: []string{"sh", "-ec", script}, Env: runtime.Env, Dir: "/tmp", Stderr: &stderr},
		nil, &stdout)
	if err != nil {
		t.Fatalf("%s: %v: %s", script, err, &stderr)
	}
	return strings.TrimSpace(stdout.String())
}

func wantImages(t *testing.T, engine sandbox.Engine, want ...string) {
	t.Helper()
	if got, err := engine.Images(t.Context()); err != nil || !slices.Equal(got, want) {
		t.Errorf("images %v, %v; want %v", got, err, want)
	}
}

func TestSleeveWorksOnAMachineWithoutNode(t *testing.T) {
	engine := enginetest.OCI(t)
	library := openLibrary(t, t.TempDir(), engine, egress.Config{})
	t.Setenv("PATH", t.TempDir())
	if _, err := library.Node(t.Context(), nil); !errors.Is(err, ErrNoNode) {
		t.Errorf("Node: %v", err)
	}
	runtime, err := library.Sleeve(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	for script, want := range map[string]string{
		`printf 'b\na\n' | sort | gzip | zcat | awk '{print $1}' | sed 1q`: "a",
		`printf é | wc -m`: "1",
		`git init -q a; git -C a -c user.name=n -c user.email=e commit -q --allow-empty -m first
			git clone -q file:///tmp/a b; git -C b log --format=%s`: "first",
		`git ls-remote https://127.0.0.1:1/ 2>&1 | grep -c 'unable to access'`: "1",
		`grep -m1 BEGIN "$SSL_CERT_FILE"`:                                      "-----BEGIN CERTIFICATE-----",
	} {
		if got := shell(t, engine, runtime, script); got != want {
			t.Errorf("%s: %q, want %q", script, got, want)
		}
	}
}

func TestNodeIsPackedOnce(t *testing.T) {
	dir, engine := t.TempDir(), enginetest.OCI(t)
	library := openLibrary(t, dir, engine, egress.Config{})
	var callers sync.WaitGroup
	for range 3 {
		callers.Go(func() {
			if _, err := library.Node(t.Context(), nil); err != nil {
				t.Error(err)
			}
		})
	}
	callers.Wait()
	runtime, err := library.Node(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	wantImages(t, engine, runtime.Image)
	if got := shell(t, engine, runtime, "node -v; find / -xdev -iname '*npmrc*' 2>/dev/null || true"); got != "v"+runtime.Version {
		t.Errorf("got %q, want only v%s", got, runtime.Version)
	}

	if err := library.importImage(t.Context(), "node-interrupted", newRootfs()); err != nil {
		t.Fatal(err)
	}
	again, err := openLibrary(t, dir, engine, egress.Config{}).Node(t.Context(), func(line string) { t.Errorf("packed again: %s", line) })
	if err != nil || again.Image != runtime.Image {
		t.Errorf("after a restart: %v, %v", again, err)
	}
	wantImages(t, engine, runtime.Image)
}

func TestNewCAReachesTheImage(t *testing.T) {
	dir, engine := t.TempDir(), enginetest.OCI(t)
	if _, err := openLibrary(t, dir, engine, egress.Config{}).Sleeve(t.Context()); err != nil {
		t.Fatal(err)
	}
	server := httptest.NewTLSServer(nil)
	server.Close()
	certificate := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	file := filepath.Join(t.TempDir(), "ca.pem")
	write(t, file, certificate)

	runtime, err := openLibrary(t, dir, engine, egress.Config{CAFile: file}).Sleeve(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(shell(t, engine, runtime, `cat "$SSL_CERT_FILE"`), strings.TrimSpace(certificate)) {
		t.Error("the image lacks the new CA")
	}
	wantImages(t, engine, runtime.Image)
}

func TestImageThatFailsItsProbeIsNotKept(t *testing.T) {
	engine := enginetest.OCI(t)
	library := openLibrary(t, t.TempDir(), engine, egress.Config{})
	broken := sleeveRecipe
	broken.probe = "absent-program"
	if _, err := library.runtime(t.Context(), broken, nil); err == nil || !strings.Contains(err.Error(), "absent-program") {
		t.Errorf("got %v", err)
	}
	wantImages(t, engine)
}

func TestNpmIsFoundBehindAShimAndPackedWithoutItsNeighbours(t *testing.T) {
	prefix, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	npm := prefix + "/lib/node_modules/npm"
	left := []string{npm + "/npmrc", npm + "/node_modules/x/.npmrc", npm + "/npmrc.bak", prefix + "/etc/npmrc", prefix + "/lib/node_modules/private/index.js"}
	kept := []string{npm + "/bin/npm-cli.js", prefix + "/shared/y/index.js"}
	for _, name := range slices.Concat(left, kept, []string{prefix + "/bin/node", prefix + "/shims/npm"}) {
		write(t, name, "#!/bin/sh\n")
	}
	for link, target := range map[string]string{"y": prefix + "/shared/y", "loop": "..", "dangling": "absent", ".npmrc": prefix + "/etc/npmrc"} {
		if err := os.Symlink(target, npm+"/node_modules/"+link); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("PATH", prefix+"/shims")

	root := newRootfs()
	if err := errors.Join(addNpm(root, prefix+"/bin/node"), root.writeTar(io.Discard)); err != nil {
		t.Fatal(err)
	}
	for _, name := range slices.Concat(left, kept) {
		if got := root.has(inImage(name)); got != slices.Contains(kept, name) {
			t.Errorf("%s is in the image: %v", name, got)
		}
	}
}

func write(t *testing.T, name, text string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, []byte(text), 0o755)); err != nil {
		t.Fatal(err)
	}
}
