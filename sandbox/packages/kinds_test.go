package packages

import (
	"slices"
	"strings"
	"testing"

	"sleevedock/internal/testkit/npmtest"
	"sleevedock/internal/testkit/registrytest"
	"sleevedock/sandbox"
)

func testEngines(t *testing.T, d *testDock, registry *npmtest.Registry) {
	modern := npmtest.Program("modern", "1.0.0", `console.log(parseInt(process.versions.node))`)
	future := npmtest.Program("future", "1.0.0", "")
	modern.Engines, future.Engines = map[string]string{"node": "^24"}, map[string]string{"node": ">=99"}
	registry.Publish(modern, future)
	d.wantOutput(t, npx(t, "modern"), "24")
	d.wantError(t, npx(t, "future"), ">=99", "24.")
}

func testNpmCredentials(t *testing.T, d *testDock, registry *npmtest.Registry) {
	// The script looks wherever the install's first sandbox could have left the token.
	search := `(env; cat /tmp/npmrc; grep -r "" /package/.npm-cache/ /package/*.json) | grep -ac "hunter[2]" >/tmp/count; cp /tmp/count .`
	private := npmtest.Program("private", "1.0.0", `console.log(require("fs").readFileSync(__dirname + "/count", "utf8"))`)
	private.Scripts = map[string]string{"postinstall": search}
	registry.Publish(private, npmtest.Program("other", "1.0.0", `console.log("other")`))
	registry.Require("Bearer right-hunter2")
	setenv(t, "npm_config_userconfig="+writeFile(t, strings.TrimPrefix(registry.URL, "http:")+"/:_authToken=${TOKEN}\r\n"), "TOKEN=wrong-hunter2")

	request := npx(t, "private")
	request.InstallScripts = true
	d.wantError(t, request, "E403", "[Bearer ***]")
	t.Setenv("TOKEN", "right-hunter2")
	d.wantOutput(t, request, "0")

	registry.Require("Basic bWU6cEBzcw==")
	d.store.config.NPM = Registry{URL: registry.URL, Credential: func() (string, error) { return "me:p@ss\n", nil }}
	d.wantOutput(t, npx(t, "other"), "other")
}

func testRefreshAndPrune(t *testing.T, d *testDock, registry *npmtest.Registry) {
	app := npmtest.Program("grows", "1.0.0", `console.log(require("part"))`)
	app.Dependencies = map[string]string{"part": "^1"}
	part := func(version string) npmtest.Release {
		return npmtest.Release{Name: "part", Version: version, Main: "cli.js", Code: `module.exports = "` + version + `"`}
	}
	registry.Publish(app, part("1.0.0"), npmtest.Program("unused", "1.0.0", ""))
	request := npx(t, "grows@1.0.0")
	d.wantOutput(t, request, "1.0.0")
	before := d.volumes(t)
	refresh := func(changed bool, want string) *Candidate {
		t.Helper()
		c, err := d.store.Refresh(t.Context(), request)
		if err != nil {
			t.Fatal(err)
		}
		if got := d.output(t, c.Launch); c.Changed != changed || got != want {
			t.Fatalf("changed %v, output %q", c.Changed, got)
		}
		return c
	}
	refresh(false, "1.0.0").Discard()
	registry.Publish(part("1.1.0"))
	refresh(true, "1.1.0").Discard()
	if after := d.volumes(t); !slices.Equal(before, after) {
		t.Errorf("volumes %v, were %v", after, before)
	}
	candidate := refresh(true, "1.1.0")
	d.wantOutput(t, request, "1.0.0")
	if err := candidate.Commit(); err != nil {
		t.Fatal(err)
	}
	candidate.Discard()

	d.prepare(t, npx(t, "unused"))
	sleeve := d.prepare(t, Request{Command: Sleeve()})
	removed, err := d.store.Prune(t.Context(), []Request{request})
	if err != nil || !slices.Contains(removed, "unused") || !slices.Contains(removed, sleeve.Image) {
		t.Errorf("pruned %q, %v", removed, err)
	}
	if got, want := d.volumes(t), []string{candidate.record.Volume, "workspace"}; !slices.Equal(got, want) {
		t.Errorf("volumes %v, want %v", got, want)
	}
	registry.Close()
	d.restart(t)
	d.wantOutput(t, request, "1.1.0")
}

func testLostRuntime(t *testing.T, d *testDock, registry *npmtest.Registry) {
	registry.Publish(npmtest.Program("kept", "1.0.0", `console.log("kept")`))
	if err := d.engine.RemoveImage(t.Context(), d.prepare(t, npx(t, "kept")).Image); err != nil {
		t.Fatal(err)
	}
	registry.Close()
	d.restart(t)
	d.wantOutput(t, npx(t, "kept"), "kept")
}

func testWorkspacePrograms(t *testing.T, d *testDock, _ *npmtest.Registry) {
	sleeve := Request{Command: Sleeve()}
	if args := d.prepare(t, sleeve).Args; !slices.Equal(args, []string{sandbox.GuestPath, "tools"}) {
		t.Errorf("the sleeve runs %q", args)
	}
	d.shell(t, sleeve, `echo 'console.log("js")' >a.js; printf '#!/bin/sh\necho sh' >a.sh; chmod +x a.sh`)
	d.wantOutput(t, request(t, "node", "a.js"), "js", "a.js")
	d.wantOutput(t, request(t, "/workspace/a.sh"), "sh")
}

func testImages(t *testing.T, d *testDock, _ *npmtest.Registry) {
	registry := registrytest.Start(t)
	push := func(cmd string) (ref, digest string) {
		return registry.Push(t, "team/server:1", registrytest.Image{
			Files: map[string][]byte{"/app/server": []byte(cmd)}, Entrypoint: []string{"./server"}, Cmd: []string{cmd}, Dir: "/app",
		})
	}
	check := func(launch Launch, cmd, digest string) {
		t.Helper()
		if !slices.Equal(launch.Args, []string{"./server"}) || !slices.Equal(launch.DefaultArgs, []string{cmd}) || launch.Dir != "/app" || launch.Version != digest {
			t.Errorf("launch %+v, want %s of %s", launch, cmd, digest)
		}
	}
	ref, first := push("one")
	command, err := ParseImage(ref)
	if err != nil {
		t.Fatal(err)
	}
	request := Request{Command: command}
	check(d.prepare(t, request), "one", first)
	_, second := push("two")
	candidate, err := d.store.Refresh(t.Context(), request)
	if err != nil {
		t.Fatal(err)
	}
	check(candidate.Launch, "two", second)
	candidate.Discard()
	check(d.prepare(t, request), "one", first)
}

func testLostNode(t *testing.T, d *testDock, registry *npmtest.Registry) {
	publish := func(version string) {
		app := npmtest.Program("steady", version, `console.log("`+version+`", require("piece/package.json").version)`)
		app.Dependencies = map[string]string{"piece": "*"}
		registry.Publish(app, npmtest.Release{Name: "piece", Version: version})
	}
	publish("1.0.0")
	request := npx(t, "steady")
	d.prepare(t, request)
	publish("9.0.0")
	d.loseRuntime(t, request, "4.0.0")
	d.wantOutput(t, request, "1.0.0 1.0.0")
	if err := d.engine.RemoveVolume(t.Context(), d.prepare(t, request).Mounts[0].Volume); err != nil {
		t.Fatal(err)
	}
	d.restart(t)
	d.wantOutput(t, request, "1.0.0 1.0.0")
}
