package images

import (
	"encoding/pem"
	"errors"
	"io"
	"log/slog"
	"maps"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"sleevedock/internal/testkit/enginetest"
	"sleevedock/internal/testkit/machine"
	"sleevedock/internal/testkit/registrytest"
	"sleevedock/sandbox"
	"sleevedock/sandbox/egress"
)

// A dock is what a library is opened from, again after each restart.
type dock struct {
	dir      string
	engine   sandbox.Engine
	network  egress.Config
	config   Config
	registry *registrytest.Registry // stands in for the public ones
}

func newDock(t *testing.T) *dock {
	d := &dock{dir: t.TempDir(), engine: enginetest.OCI(t), registry: registrytest.Start(t)}
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	public := maps.Clone(recipes)
	t.Cleanup(func() { recipes = public })
	for kind, r := range recipes {
		r.public = d.registry.Host + "/public/" + string(kind)
		recipes[kind] = r
	}
	return d
}

func (d *dock) open(t *testing.T) *Library {
	t.Helper()
	dialer, err := egress.NewDialer(d.network)
	if err != nil {
		t.Fatal(err)
	}
	library, err := Open(d.dir, d.engine, dialer, d.config, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	return library
}

// trustNewCA changes the dock's CA roots, and gives the one that it added.
func (d *dock) trustNewCA(t *testing.T) string {
	server := httptest.NewTLSServer(nil)
	server.Close()
	certificate := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	d.network.CAFile = filepath.Join(t.TempDir(), "ca.pem")
	write(t, d.network.CAFile, certificate)
	return strings.TrimSpace(certificate)
}

func get(t *testing.T, library *Library, want Want) Runtime {
	t.Helper()
	runtime, err := library.Runtime(t.Context(), want)
	if err != nil {
		t.Fatal(err)
	}
	return runtime
}

func series(kind Kind, prefix string) Want {
	return Want{Kind: kind, Range: prefix + ".x", Fits: func(version string) bool { return strings.HasPrefix(version, prefix+".") }}
}

// onlyOnPath leaves the machine with no version manager, and with these folders as its PATH.
func onlyOnPath(t *testing.T, dirs ...string) (home string) {
	for _, variable := range []string{"NVM_DIR", "PYENV_ROOT", "UV_PYTHON_INSTALL_DIR", "CONDA_PREFIX", "MAMBA_ROOT_PREFIX"} {
		t.Setenv(variable, "")
	}
	home = t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("PATH", strings.Join(dirs, ":"))
	return home
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want an error with %q", err, part)
		}
	}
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
	d := newDock(t)
	library, engine := d.open(t), d.engine
	onlyOnPath(t, t.TempDir())
	_, err := library.Runtime(t.Context(), Want{Kind: Node})
	wantError(t, err, "this machine has none", "/public/node", "install Node")
	runtime := get(t, library, Want{Kind: Base})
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
	d := newDock(t)
	library := d.open(t)
	var callers sync.WaitGroup
	for _, within := range []string{"", "", "*"} {
		callers.Go(func() {
			if _, err := library.Runtime(t.Context(), Want{Kind: Node, Range: within}); err != nil {
				t.Error(err)
			}
		})
	}
	callers.Wait()
	runtime := get(t, library, Want{Kind: Node})
	wantImages(t, d.engine, runtime.Image)
	if got := shell(t, d.engine, runtime, "node -v; find / -xdev -iname '*npmrc*' 2>/dev/null || true"); got != "v"+runtime.Version {
		t.Errorf("got %q, want only v%s", got, runtime.Version)
	}

	if err := library.importImage(t.Context(), "node-interrupted", newRootfs().writeTar); err != nil {
		t.Fatal(err)
	}
	onlyOnPath(t)
	again := get(t, d.open(t), Want{Kind: Node, Progress: func(line string) { t.Errorf("packed again: %s", line) }})
	if again.Image != runtime.Image {
		t.Errorf("after a restart: %v", again)
	}
	wantImages(t, d.engine, runtime.Image)
}

func TestPythonIsPackedWholeAndWithoutItsPackages(t *testing.T) {
	d := newDock(t)
	library := d.open(t)
	shims, conda := t.TempDir(), machine.Conda(t)
	write(t, shims+"/python3", "#!/bin/sh\necho selecting a version\nexec "+conda+"/bin/python3 \"$@\"\n")
	write(t, shims+"/uv", "#!/bin/sh\nexit 1\n")
	onlyOnPath(t, shims)
	runtime := get(t, library, Want{Kind: Python})
	got := shell(t, d.engine, runtime, `uv venv -q --offline --python "$(readlink -f "$(command -v python3)")" v
		v/bin/python -c 'import bz2, ctypes, lzma, platform, sqlite3, ssl, zoneinfo
zoneinfo.ZoneInfo("Europe/Berlin"); ctypes.CDLL("libstdc++.so.6")
assert ssl.create_default_context().get_ca_certs()
print(platform.python_version())'
		find / -xdev -name site-packages -o -name pip.conf -o -name uv.toml -o -name idlelib`)
	if got != runtime.Version || !strings.HasPrefix(got, "3.12.") {
		t.Errorf("got %q, want only %s", got, runtime.Version)
	}
}

func TestFreshPacksOnlyWhatChangedAndPruneKeepsWhatIsNeeded(t *testing.T) {
	d := newDock(t)
	library := d.open(t)
	// A utility that the system lacks is taken from the PATH.
	own := utilities
	t.Cleanup(func() { utilities = own })
	utilities = []string{"sh", "ls", "cat", "greet"}
	bin := t.TempDir()
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	write(t, bin+"/greet", "#!/bin/sh\necho old")

	old := get(t, library, Want{Kind: Base})
	if same := get(t, library, Want{Kind: Base, Fresh: true}); same.Image != old.Image {
		t.Errorf("nothing changed, yet %s became %s", old.Image, same.Image)
	}
	write(t, bin+"/greet", "#!/bin/sh\necho newer")
	if same := get(t, library, Want{Kind: Base}); same.Image != old.Image {
		t.Errorf("%s became %s unasked", old.Image, same.Image)
	}
	fresh := get(t, library, Want{Kind: Base, Fresh: true})
	library = d.open(t)
	if got := shell(t, d.engine, old, "greet") + shell(t, d.engine, fresh, "greet"); got != "oldnewer" || !library.Has(old.Image) {
		t.Errorf("got %q; has the old image: %v", got, library.Has(old.Image))
	}

	box, err := sandbox.Start(t.Context(), d.engine, sandbox.Policy{Name: "test", Image: fresh.Image},
		sandbox.Program{Args: []string{"cat"}, Env: fresh.Env, Dir: "/"})
	if err != nil {
		t.Fatal(err)
	}
	removed, err := library.Prune(t.Context(), []string{old.Image})
	box.Close()
	if len(removed) != 0 || err != nil {
		t.Errorf("while one is kept and the other held: removed %v, %v", removed, err)
	}
	removed, err = library.Prune(t.Context(), []string{old.Image})
	if !slices.Equal(removed, []string{fresh.Image}) || err != nil || library.Has(fresh.Image) {
		t.Errorf("removed %v, %v", removed, err)
	}
	wantImages(t, d.engine, old.Image)
	if got := shell(t, d.engine, get(t, library, Want{Kind: Base}), "greet"); got != "newer" {
		t.Errorf("after pruning: %q", got)
	}
}

func TestNewCAReachesThePackedImage(t *testing.T) {
	d := newDock(t)
	get(t, d.open(t), Want{Kind: Base})
	certificate := d.trustNewCA(t)
	runtime := get(t, d.open(t), Want{Kind: Base})
	if !strings.Contains(shell(t, d.engine, runtime, `cat "$SSL_CERT_FILE"`), certificate) {
		t.Error("the image lacks the new CA")
	}
	wantImages(t, d.engine, runtime.Image)
}

func TestImageThatFailsItsProbeIsNotKept(t *testing.T) {
	d := newDock(t)
	broken := recipes[Base]
	broken.probe = "absent-program"
	recipes[Base] = broken
	_, err := d.open(t).Runtime(t.Context(), Want{Kind: Base})
	wantError(t, err, "absent-program")
	wantImages(t, d.engine)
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
