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

	"sleevedock/internal/testkit/npmtest"
	"sleevedock/sandbox"
	"sleevedock/sandbox/egress"
	"sleevedock/sandbox/images"
)

type testDock struct {
	dir    string
	engine sandbox.Engine
	store  *Store
	shared *images.Library // if not nil, it outlives restarts
	config Config
}

func (d *testDock) restart(t *testing.T) {
	t.Helper()
	log := slog.New(slog.DiscardHandler)
	// Whatever is not on loopback, such as a public image, ends at this proxy.
	proxy := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(proxy.Close)
	dialer, err := egress.NewDialer(egress.Config{Proxy: proxy.URL})
	if err != nil {
		t.Fatal(err)
	}
	library := d.shared
	if library == nil {
		if library, err = images.Open(filepath.Join(d.dir, "images"), d.engine, dialer, images.Config{}, log); err != nil {
			t.Fatal(err)
		}
	}
	if d.store, err = Open(filepath.Join(d.dir, "packages"), d.engine, library, dialer, d.config, log); err != nil {
		t.Fatal(err)
	}
}

func npx(t *testing.T, args ...string) Request { return request(t, "npx", args...) }

func request(t *testing.T, program string, args ...string) Request {
	t.Helper()
	command, err := ParseCommand(program, args)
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
func (d *testDock) output(t *testing.T, launch Launch, args ...string) string {
	t.Helper()
	var stdout, stderr strings.Builder
	mounts := append(launch.Mounts, sandbox.Mount{Volume: "workspace", Path: sandbox.Workspace})
	err := sandbox.Run(t.Context(), d.engine,
		sandbox.Policy{Name: "test", Image: launch.Image, Mounts: mounts, Limits: sandbox.DefaultLimits},
		sandbox.Program{Args: slices.Concat(launch.Args, args), Env: launch.Env, Dir: sandbox.Workspace, Stderr: &stderr},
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

func (d *testDock) wantError(t *testing.T, request Request, wants ...string) string {
	t.Helper()
	_, err := d.store.Prepare(t.Context(), request)
	for _, want := range wants {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Fatalf("%s: %v; want an error about %q", request.Command.Package, err, want)
		}
	}
	return err.Error()
}

func (d *testDock) wantOutput(t *testing.T, request Request, want string, args ...string) {
	t.Helper()
	if got := d.output(t, d.prepare(t, request), args...); got != want {
		t.Errorf("%s: output %q, want %q", request.Command.Package, got, want)
	}
}

// shell runs a script with the request's runtime and volume.
func (d *testDock) shell(t *testing.T, request Request, script string) string {
	t.Helper()
	launch := d.prepare(t, request)
	launch.Args = []string{"/bin/sh", "-ec", script}
	return d.output(t, launch)
}

func setenv(t *testing.T, variables ...string) {
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
}

func writeFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "settings")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// loseRuntime leaves a request's record with a runtime that is gone, and that the machine no longer has.
func (d *testDock) loseRuntime(t *testing.T, request Request, version string) {
	t.Helper()
	record, _ := d.store.records.Get(request.Key())
	record.Runtime.Image, record.Runtime.Version = "gone", version
	if err := d.store.records.Put(request.Key(), record); err != nil {
		t.Fatal(err)
	}
}

func testInstallsOnce(t *testing.T, d *testDock, registry *npmtest.Registry) {
	app := npmtest.Program("@team/app", "1.0.0", `console.log("app 1, " + require("dep"))`)
	app.Dependencies = map[string]string{"dep": "^1"}
	registry.Publish(app, npmtest.Release{Name: "dep", Version: "1.0.0", Main: "cli.js", Code: `module.exports = "dep 1"`})

	request := npx(t, "-y", "@team/app")
	var callers sync.WaitGroup
	for range 3 {
		callers.Go(func() {
			var lines []string
			request := request
			request.Progress = func(line string) { lines = append(lines, line) }
			if _, err := d.store.Prepare(t.Context(), request); err != nil || !strings.Contains(strings.Join(lines, "\n"), "@team/app") {
				t.Errorf("%v; progress %q", err, lines)
			}
		})
	}
	callers.Wait()
	first := d.prepare(t, request)
	if n := registry.Downloads("@team/app"); n != 1 {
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

func testCodeIsFixed(t *testing.T, d *testDock, registry *npmtest.Registry) {
	registry.Publish(npmtest.Program("curious", "1.0.0", `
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

func testScripts(t *testing.T, d *testDock, registry *npmtest.Registry) {
	built := npmtest.Release{Name: "built", Version: "1.0.0", Bin: "cli.js", Code: "#!/bin/sh\ncat $(dirname $0)/note || echo no script"}
	built.Scripts = map[string]string{"postinstall": `echo "script saw [$TEAM_TOKEN]" > note`}
	registry.Publish(built)
	t.Setenv("TEAM_TOKEN", "hunter2")
	for scripts, want := range map[bool]string{false: "no script", true: "script saw []"} {
		request := npx(t, "built")
		request.InstallScripts = scripts
		if got := d.output(t, d.prepare(t, request)); got != want {
			t.Errorf("scripts %v: %q, want %q", scripts, got, want)
		}
	}
}

func testInstallNetwork(t *testing.T, d *testDock, registry *npmtest.Registry) {
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("an install got past the registry") }))
	defer other.Close()
	fetcher := npmtest.Program("fetcher", "1.0.0", `fetch("`+strings.Replace(other.URL, "127.0.0.1", egress.MachineHost, 1)+`").catch(() => {
		console.error("no " + "binary"); process.exit(1) })`)
	fetcher.Scripts = map[string]string{"install": "node cli.js"}
	registry.Publish(fetcher)
	request := npx(t, "fetcher")
	request.InstallScripts = true
	if _, err := d.store.Prepare(t.Context(), request); err == nil || !strings.Contains(err.Error(), "no binary") {
		t.Errorf("got %v", err)
	}
}

func testScopedRegistry(t *testing.T, d *testDock, public *npmtest.Registry) {
	private := npmtest.New(t)
	private.Publish(npmtest.Program("@corp/tool", "1.0.0", `console.log("private")`))
	public.Publish(npmtest.Program("@corp/tool", "9.0.0", `console.log("public")`))
	t.Setenv("npm_config_userconfig", writeFile(t, "@corp:registry="+private.URL))
	if _, err := d.store.Prepare(t.Context(), npx(t, "@corp/tool")); err == nil {
		t.Fatal("a tarball that the scope's registry cannot give was taken from elsewhere")
	}
	private.FollowHost()
	if got := d.output(t, d.prepare(t, npx(t, "@corp/tool"))); got != "private" {
		t.Errorf("output %q", got)
	}
}

func testFailures(t *testing.T, d *testDock, registry *npmtest.Registry) {
	registry.Publish(npmtest.Release{Name: "library", Version: "1.0.0"})
	before := d.volumes(t)
	d.wantError(t, npx(t, "absent"), "E404")
	d.wantError(t, npx(t, "library@2"), "No matching version")
	d.wantError(t, npx(t, "library"), d.wantError(t, npx(t, "library"), "no program to run"))
	if n := registry.Downloads("library"); n != 1 {
		t.Errorf("downloaded %d times", n)
	}
	registry.Close()
	d.wantError(t, npx(t, "absent"), "connection refused")
	if after := d.volumes(t); !slices.Equal(before, after) {
		t.Errorf("volumes %v, were %v", after, before)
	}
}

func testUnfinished(t *testing.T, d *testDock, registry *npmtest.Registry) {
	touch := d.prepare(t, request(t, "node", "-v"))
	touch.Args = []string{"true"}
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
		case <-registry.Stalled:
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
