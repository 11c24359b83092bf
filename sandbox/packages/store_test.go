package packages

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"sleevedock/internal/testkit/enginetest"
	"sleevedock/sandbox"
	"sleevedock/sandbox/egress"
	"sleevedock/sandbox/images"
)

type testDock struct {
	dir    string
	engine sandbox.Engine
	store  *Store
}

func (d *testDock) restart(t *testing.T) {
	t.Helper()
	log := slog.New(slog.DiscardHandler)
	dialer, err := egress.NewDialer(egress.Config{})
	if err != nil {
		t.Fatal(err)
	}
	library, err := images.Open(filepath.Join(d.dir, "images"), d.engine, dialer, log)
	if err != nil {
		t.Fatal(err)
	}
	if d.store, err = Open(filepath.Join(d.dir, "packages"), d.engine, library, dialer, log); err != nil {
		t.Fatal(err)
	}
}

func npx(t *testing.T, args ...string) Request {
	t.Helper()
	command, err := ParseCommand("npx", args)
	if err != nil {
		t.Fatal(err)
	}
	return Request{Command: command}
}

func (d *testDock) prepare(t *testing.T, request Request) Launch {
	t.Helper()
	launch, err := d.store.Prepare(t.Context(), request)
	if err != nil {
		t.Fatal(err)
	}
	return launch
}

// output runs a launch in the workspace.
func (d *testDock) output(t *testing.T, launch Launch) string {
	t.Helper()
	var stdout, stderr strings.Builder
	mounts := append(launch.Mounts, sandbox.Mount{Volume: "workspace", Path: sandbox.Workspace})
	err := sandbox.Run(t.Context(), d.engine,
		sandbox.Policy{Name: "test", Image: launch.Image, Mounts: mounts, Limits: sandbox.DefaultLimits},
		sandbox.Program{Args: launch.Args, Env: launch.Env, Dir: sandbox.Workspace, Stderr: &stderr},
		nil, &stdout)
	if err != nil {
		t.Fatalf("%v: %s", err, &stderr)
	}
	return strings.TrimSpace(stdout.String())
}

func (d *testDock) volumes(t *testing.T) []string {
	t.Helper()
	volumes, err := d.engine.Volumes(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return slices.Sorted(slices.Values(volumes))
}

// The tests share one dock, because packing Node is the slowest step.
func TestStore(t *testing.T) {
	d := &testDock{dir: t.TempDir(), engine: enginetest.OCI(t)}
	for name, test := range map[string]func(*testing.T, *testDock, *testRegistry){
		"installs once and keeps it":        testInstallsOnce,
		"nothing else changes what runs":    testCodeIsFixed,
		"scripts run only when asked":       testScripts,
		"scripts reach only the registry":   testInstallNetwork,
		"scopes keep their registry":        testScopedRegistry,
		"failures give the reason":          testFailures,
		"unfinished installs leave nothing": testUnfinished,
	} {
		t.Run(name, func(t *testing.T) {
			d.restart(t)
			test(t, d, newRegistry(t))
		})
	}
}

func testInstallsOnce(t *testing.T, d *testDock, registry *testRegistry) {
	app := server("@team/app", "1.0.0", `console.log("app 1, " + require("dep"))`)
	app.Dependencies = map[string]string{"dep": "^1"}
	registry.publish(app, release{Name: "dep", Version: "1.0.0", Main: "cli.js", code: `module.exports = "dep 1"`})

	request := npx(t, "-y", "@team/app")
	var callers sync.WaitGroup
	for range 3 {
		callers.Go(func() {
			var lines []string
			request := request
			request.Progress = func(line string) { lines = append(lines, line) }
			if _, err := d.store.Prepare(t.Context(), request); err != nil || !strings.Contains(strings.Join(lines, "\n"), "installing @team/app") {
				t.Errorf("%v; progress %q", err, lines)
			}
		})
	}
	callers.Wait()
	first := d.prepare(t, request)
	if n := registry.downloadsOf("@team/app"); n != 1 {
		t.Errorf("downloaded %d times", n)
	}

	registry.Close()
	d.restart(t)
	request.Progress = func(line string) { t.Errorf("a later start had work to do: %s", line) }
	launch := d.prepare(t, request)
	if !reflect.DeepEqual(launch, first) || !slices.Equal(launch.Args, []string{"node", "/package/node_modules/@team/app/cli.js"}) {
		t.Errorf("launch %+v, was %+v", launch, first)
	}
	if got := d.output(t, launch); got != "app 1, dep 1" {
		t.Errorf("output %q", got)
	}
}

func testCodeIsFixed(t *testing.T, d *testDock, registry *testRegistry) {
	registry.publish(server("curious", "1.0.0", `
		const fs = require("fs"), outcome = (act) => { try { act(); return "done" } catch (e) { return e.code } };
		for (const dir of ["node_modules", ".node_modules"]) {
			fs.mkdirSync("/workspace/" + dir, { recursive: true });
			fs.writeFileSync("/workspace/" + dir + "/optional.js", "");
		}
		console.log(outcome(() => require("optional")), outcome(() => fs.writeFileSync(__filename, "")))`))
	if got := d.output(t, d.prepare(t, npx(t, "curious"))); got != "MODULE_NOT_FOUND EROFS" {
		t.Errorf("output %q", got)
	}
}

func testScripts(t *testing.T, d *testDock, registry *testRegistry) {
	built := release{Name: "built", Version: "1.0.0", Bin: "cli.js", code: "#!/bin/sh\ncat $(dirname $0)/note || echo no script"}
	built.Scripts = map[string]string{"postinstall": `echo "script saw [$TEAM_TOKEN]" > note`}
	registry.publish(built)
	t.Setenv("TEAM_TOKEN", "hunter2")
	for scripts, want := range map[bool]string{false: "no script", true: "script saw []"} {
		request := npx(t, "built")
		request.InstallScripts = scripts
		if got := d.output(t, d.prepare(t, request)); got != want {
			t.Errorf("scripts %v: %q, want %q", scripts, got, want)
		}
	}
}

func testInstallNetwork(t *testing.T, d *testDock, registry *testRegistry) {
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("an install got past the registry") }))
	defer other.Close()
	fetcher := server("fetcher", "1.0.0", `fetch("`+strings.Replace(other.URL, "127.0.0.1", egress.MachineHost, 1)+`").catch(() => {
		console.error("no " + "binary"); process.exit(1) })`)
	fetcher.Scripts = map[string]string{"install": "node cli.js"}
	registry.publish(fetcher)
	request := npx(t, "fetcher")
	request.InstallScripts = true
	if _, err := d.store.Prepare(t.Context(), request); err == nil || !strings.Contains(err.Error(), "no binary") {
		t.Errorf("got %v", err)
	}
}

func testScopedRegistry(t *testing.T, d *testDock, public *testRegistry) {
	private := newRegistry(t)
	private.publish(server("@corp/tool", "1.0.0", `console.log("private")`))
	public.publish(server("@corp/tool", "9.0.0", `console.log("public")`))
	npmrc := filepath.Join(t.TempDir(), "npmrc")
	if err := os.WriteFile(npmrc, []byte("@corp:registry="+private.URL), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("npm_config_userconfig", npmrc)
	public.configure(t)
	if _, err := d.store.Prepare(t.Context(), npx(t, "@corp/tool")); err == nil {
		t.Fatal("a tarball that the scope's registry cannot give was taken from elsewhere")
	}
	private.mu.Lock()
	private.followsHost = true
	private.mu.Unlock()
	if got := d.output(t, d.prepare(t, npx(t, "@corp/tool"))); got != "private" {
		t.Errorf("output %q", got)
	}
}

func testFailures(t *testing.T, d *testDock, registry *testRegistry) {
	registry.publish(release{Name: "library", Version: "1.0.0"})
	before := d.volumes(t)
	wantError := func(spec, want string) {
		t.Helper()
		if _, err := d.store.Prepare(t.Context(), npx(t, spec)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v; want an error about %q", spec, err, want)
		}
	}
	wantError("absent", "E404")
	wantError("library@2", "No matching version")
	wantError("library", "no program to run")
	registry.Close()
	wantError("library", "connection refused")
	if after := d.volumes(t); !slices.Equal(before, after) {
		t.Errorf("volumes %v, were %v", after, before)
	}
}

func testUnfinished(t *testing.T, d *testDock, registry *testRegistry) {
	runtime, err := d.store.library.Node(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	touch := Launch{Image: runtime.Image, Env: runtime.Env, Args: []string{"true"}}
	d.output(t, touch)
	before := d.volumes(t)
	check := func(when string) {
		t.Helper()
		if after := d.volumes(t); !slices.Equal(before, after) {
			t.Errorf("%s: volumes %v, were %v", when, after, before)
		}
	}

	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		defer cancel()
		select {
		case <-registry.stalled:
		case <-ctx.Done():
		}
	}()
	if _, err := d.store.Prepare(ctx, npx(t, "stalls")); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled: %v", err)
	}
	check("cancelled")

	d.store.budget = time.Second
	if _, err := d.store.Prepare(t.Context(), npx(t, "stalls")); err == nil || !strings.Contains(err.Error(), "not done after 1s") {
		t.Errorf("out of time: %v", err)
	}
	check("out of time")

	touch.Mounts = []sandbox.Mount{{Volume: volumePrefix + "killed", Path: mountPath}}
	d.output(t, touch)
	d.restart(t)
	check("restarted")
}
