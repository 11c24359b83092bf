package packages

import (
	"os"
	"slices"
	"strings"
	"testing"

	"sleevedock/internal/testkit/pypitest"
)

func uvx(t *testing.T, args ...string) Request { return request(t, "uvx", args...) }

func testPyPI(t *testing.T, d *testDock) {
	for name, test := range map[string]func(*testing.T, *testDock, *pypitest.Index){
		"pins, extras and --with":           testRequirements,
		"picks the program":                 testConsoleScripts,
		"imports nothing from a workspace":  testIsolatedMode,
		"requires-python picks the runtime": testRequiresPython,
		"uv's failures give the reason":     testPyPIFailures,
		"credentials stay with uv":          testPyPICredentials,
		"the real mcp-server-fetch":         testFetchServer,
		"the main index comes first":        testIndexOrder,
		"a lost Python keeps the versions":  testLostPython,
	} {
		t.Run(name, func(t *testing.T) {
			d.restart(t)
			index := pypitest.New(t)
			setenv(t, index.Env()...)
			test(t, d, index)
		})
	}
}

func testRequirements(t *testing.T, d *testDock, index *pypitest.Index) {
	const list = `import importlib.metadata as m; print(*sorted(d.name + d.version for d in m.distributions()))`
	old := pypitest.Program("app", "1.0", list)
	old.Extras, old.Requires = []string{"more"}, []string{`helper; extra == "more"`}
	index.Publish(old, pypitest.Program("app", "2.0", list), pypitest.Release{Name: "helper", Version: "3"}, pypitest.Program("beside", "4", "pass"))
	d.wantOutput(t, uvx(t, "app"), "app2.0")
	d.wantOutput(t, uvx(t, "--with", "beside", "app[more]@1.0"), "app1.0 beside4 helper3")
	index.Close()
	d.restart(t)
	d.wantOutput(t, uvx(t, "App"), "app2.0")
}

func testConsoleScripts(t *testing.T, d *testDock, index *pypitest.Index) {
	several := pypitest.Program("several", "1", `import os, sys; print(os.path.basename(sys.argv[0]))`)
	inner := several
	several.Scripts, inner.Name, inner.Scripts = []string{"a", "b"}, "inner", []string{"outer"}
	index.Publish(several, inner, pypitest.Release{Name: "outer", Version: "1", Requires: []string{"inner"}})
	d.wantError(t, uvx(t, "several"), `["--from", "several", "a"]`)
	d.wantOutput(t, uvx(t, "--from", "several", "b"), "b")
	d.wantError(t, uvx(t, "--from", "several", "python"), "no program named python")
	d.wantOutput(t, uvx(t, "outer"), "outer")
}

func testIsolatedMode(t *testing.T, d *testDock, index *pypitest.Index) {
	index.Publish(pypitest.Program("curious", "1",
		`import importlib.util as u, os; print(u.find_spec("planted"), os.path.exists(__cached__), os.access(__file__, os.W_OK))`))
	d.shell(t, uvx(t, "curious"), `echo 'print("planted")' | tee planted.py curious.py sitecustomize.py`)
	launch := d.prepare(t, uvx(t, "curious"))
	launch.Env = append(launch.Env, "PYTHONPATH=/workspace")
	if got := d.output(t, launch); got != "None True False" {
		t.Errorf("output %q", got)
	}
	d.wantOutput(t, request(t, "python", "planted.py"), "planted", "planted.py")
}

func testRequiresPython(t *testing.T, d *testDock, index *pypitest.Index) {
	const version = `import sys; print(sys.version_info.minor)`
	modern, future := pypitest.Program("modern", "2", version), pypitest.Program("future", "1", "pass")
	modern.RequiresPython, future.RequiresPython = ">=3.12,<3.13", ">=3.90"
	index.Publish(pypitest.Program("modern", "1", `print("old")`), modern, future, pypitest.Program("any", "1", version))
	d.wantOutput(t, uvx(t, "modern"), "12")
	d.wantOutput(t, uvx(t, "--python", "3.12", "any"), "12")
	d.wantError(t, uvx(t, "future"), ">=3.90", "3.12.")
}

func testPyPIFailures(t *testing.T, d *testDock, index *pypitest.Index) {
	index.Publish(pypitest.Release{Name: "library", Version: "1"}, pypitest.Release{Name: "source", Version: "1", SourceOnly: true})
	before := d.volumes(t)
	d.wantError(t, uvx(t, "absent"), "not found")
	d.wantError(t, uvx(t, "source"), "wheels")
	index.Publish(pypitest.Release{Name: "foreign", Version: "1", Tag: "cp37-none-any"})
	d.wantError(t, uvx(t, "foreign"), "this was Python 3.", `["--python", "VERSION", "foreign"]`)
	first := d.wantError(t, uvx(t, "library"), "no program to run")
	index.Close()
	d.restart(t)
	d.wantError(t, uvx(t, "library"), first)
	d.wantError(t, uvx(t, "absent"), "connection refused")
	if after := d.volumes(t); !slices.Equal(before, after) {
		t.Errorf("volumes %v, were %v", after, before)
	}
}

func testPyPICredentials(t *testing.T, d *testDock, index *pypitest.Index) {
	index.Publish(pypitest.Program("private", "1", `print("in")`))
	index.Require("me:right@hunter2")
	t.Setenv("UV_DEFAULT_INDEX", strings.Replace(index.Simple(), "//", "//me:wrong-hunter2@", 1))
	if text := d.wantError(t, uvx(t, "private"), "401"); strings.Contains(text, "hunter2") {
		t.Error(text)
	}
	d.store.config.PyPI.Credential = func() (string, error) { return "me:right@hunter2", nil }
	d.wantOutput(t, uvx(t, "private"), "in")
	if found := d.shell(t, uvx(t, "private"), `grep -rl hunter2 /package || echo $?`); found != "1" {
		t.Errorf("the password is in %s", found)
	}
}

func testFetchServer(t *testing.T, d *testDock, index *pypitest.Index) {
	request := uvx(t, "--python", "3.12", "mcp-server-fetch=="+index.PublishFetch(t))
	if got := d.output(t, d.prepare(t, request), "--help"); !strings.Contains(got, "--user-agent") {
		t.Errorf("output %q", got)
	}
	d.shell(t, request, `python -c "import lxml.etree"`)
}

func TestMachineIndexes(t *testing.T) {
	for name, variables := range map[string][]string{
		"uv's variables": {"UV_INDEX_URL=https://main.test/simple", "UV_INDEX=corp=https://me:hunter2@corp.test/simple"},
		"uv's file": {"UV_INDEX_MY_CORP_USERNAME=me", "UV_INDEX_MY_CORP_PASSWORD=hunter2", "UV_CONFIG_FILE=" + writeFile(t,
			"[[index]]\nurl='https://main.test/simple'\ndefault=true\n[[index]]\nname='my-corp'\nurl='https://corp.test/simple'")},
		"pip's file": {"PIP_CONFIG_FILE=" + writeFile(t,
			"\ufeff[global]\r\nindex_url = https://main.test/simple\r\nextra-index-url =\r\n    https://me:hunter2@corp.test/simple\r\n")},
	} {
		t.Run(name, func(t *testing.T) {
			setenv(t, "UV_DEFAULT_INDEX=", "UV_INDEX_URL=", "UV_INDEX=", "UV_EXTRA_INDEX_URL=", "UV_CONFIG_FILE="+os.DevNull, "PIP_INDEX_URL=", "PIP_EXTRA_INDEX_URL=")
			setenv(t, variables...)
			found, err := findIndexes(Registry{})
			if err != nil {
				t.Fatal(err)
			}
			want := []string{"UV_INDEX_FURTHER0_USERNAME=me", "UV_INDEX_FURTHER0_PASSWORD=hunter2",
				"UV_DEFAULT_INDEX=further0=https://corp.test/simple", "UV_INDEX=main=https://main.test/simple"}
			if !slices.Equal(found.env, want) || !found.allow.Allows("corp.test", 443) || found.allow.Allows("pypi.org", 443) {
				t.Errorf("variables %q, allowed %v", found.env, found.allow)
			}
		})
	}
}

func testIndexOrder(t *testing.T, d *testDock, index *pypitest.Index) {
	extra := pypitest.New(t)
	index.Publish(pypitest.Program("acme", "2.0", `print("private")`))
	extra.Publish(pypitest.Program("acme", "0.1", `print("extra")`))
	setenv(t, "UV_DEFAULT_INDEX=", "UV_INDEX_URL=", "UV_CONFIG_FILE="+os.DevNull, "PIP_EXTRA_INDEX_URL="+extra.Simple())
	d.store.config.PyPI.URL = index.Simple()
	d.wantOutput(t, uvx(t, "acme"), "private")
}

func TestPublicIndexIsLast(t *testing.T) {
	setenv(t, "UV_DEFAULT_INDEX=", "UV_INDEX_URL=", "UV_EXTRA_INDEX_URL=", "UV_CONFIG_FILE="+os.DevNull)
	for _, test := range []struct{ main, further, first, last string }{
		{"", "https://b.test", "further0=https://b.test", "main=" + publicPyPI},
		{"https://a.test", publicPyPI + " https://b.test", "main=https://a.test further1=https://b.test", "further0=" + publicPyPI},
	} {
		t.Setenv("UV_INDEX", test.further)
		found, err := findIndexes(Registry{URL: test.main})
		if err != nil || !slices.Equal(found.env, []string{"UV_DEFAULT_INDEX=" + test.last, "UV_INDEX=" + test.first}) {
			t.Errorf("%+v: %+v, %v", test, found, err)
		}
	}
}

func testLostPython(t *testing.T, d *testDock, index *pypitest.Index) {
	publish := func(version string) {
		app := pypitest.Program("steady", version, `import part; print("`+version+`", part.version)`)
		app.Requires = []string{"part"}
		index.Publish(app, pypitest.Release{Name: "part", Version: version, Code: "version = " + version})
	}
	publish("1.0")
	request := uvx(t, "steady")
	d.prepare(t, request)
	publish("9.0")
	d.loseRuntime(t, request, "3.7.99")
	index.Require("me:absent")
	d.wantError(t, request, "recorded version 1.0")
	index.Require("")
	d.wantOutput(t, request, "1.0 1.0")
}
