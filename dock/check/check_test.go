package check_test

import (
	"fmt"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"sleevedock/dock/check"
	"sleevedock/dock/spec"
	"sleevedock/internal/testkit/issuertest"
	"sleevedock/internal/testkit/npmtest"
	"sleevedock/internal/testkit/osvtest"
	"sleevedock/internal/testkit/pypitest"
	"sleevedock/sandbox/egress"
	"sleevedock/sandbox/packages"
)

// A world is loopback registries that stand for the public ones, on a machine with no Node or Python.
type world struct {
	npm     *npmtest.Registry
	pypi    *pypitest.Index
	osv     *osvtest.Service
	sources check.Sources
}

func newWorld(t *testing.T) *world {
	w := &world{npm: npmtest.New(t), pypi: pypitest.New(t), osv: osvtest.New(t)}
	for _, name := range []string{"PATH", "HOME", "XDG_CONFIG_HOME", "CONDA_PREFIX", "MAMBA_ROOT_PREFIX", "NVM_DIR", "PYENV_ROOT", "UV_PYTHON_INSTALL_DIR"} {
		t.Setenv(name, t.TempDir())
	}
	t.Setenv("DOCK_OSV_URL", w.osv.URL)
	t.Setenv("UV_DEFAULT_INDEX", w.pypi.Simple())
	dialer, err := egress.NewDialer(egress.Config{})
	if err != nil {
		t.Fatal(err)
	}
	w.sources = check.Sources{
		Dialer:     dialer,
		Registries: packages.Config{NPM: packages.Registry{URL: w.npm.URL, Mirror: true}, PyPI: packages.Registry{URL: w.pypi.Simple(), Mirror: true}},
		SignIn:     func(spec.OAuth) http.RoundTripper { return http.DefaultTransport },
	}
	return w
}

// expect checks one server. Each of wanted is a finding, as "LEVEL CHECK: words in its message or remedy".
func (w *world) expect(t *testing.T, server string, wanted ...string) {
	t.Helper()
	stack, problems := spec.Parse("s.yaml", fmt.Appendf(nil, "mcpServers: [{ name: s, %s }]", server))
	if stack == nil {
		t.Fatal(problems)
	}
	found := check.Spec(t.Context(), stack, w.sources)
	if !slices.EqualFunc(found, wanted, func(f check.Finding, want string) bool {
		kind, words, _ := strings.Cut(want, ": ")
		return f.Server == "s" && f.Remedy != "" && kind == string(f.Level)+" "+f.Check && strings.Contains(f.Message+"; "+f.Remedy, words)
	}) {
		t.Errorf("%s:\n got %+v\nwant %q", server, found, wanted)
	}
}

func npx(args string) string { return "command: npx, args: [" + args + "]" }
func uvx(args string) string { return "command: uvx, args: [" + args + "]" }

type object = map[string]any

func (w *world) publish(name, version string, fields object) {
	w.npm.Publish(npmtest.Release{Name: name, Version: version, Bin: "cli.js", Fields: fields, Published: time.Now()})
}

func needs(name, wanted string) object { return object{"dependencies": object{name: wanted}} }

func TestNpmPackages(t *testing.T) {
	w := newWorld(t)
	cpu := []string{strings.Replace(runtime.GOARCH, "amd64", "x64", 1)}
	w.publish("glibc", "1.0.0", object{"os": []string{"linux"}, "cpu": cpu, "libc": []string{"glibc"}})
	w.publish("musl", "1.0.0", object{"os": []string{"linux"}, "cpu": cpu, "libc": []string{"musl"}})
	w.publish("mac", "1.0.0", object{"os": []string{"darwin"}, "scripts": object{"install": "node-gyp rebuild"}})
	w.publish("addon", "1.0.0", object{"scripts": object{"install": "node-gyp rebuild"}})
	w.publish("addon", "2.0.0", nil)
	w.publish("forked", "1.0.0", needs("fork", "github:team/fork"))
	w.publish("puppeteer-core", "1.0.0", nil)
	w.publish("@team/loop", "1.0.0", needs("@team/loop", "^1"))
	for i, c := range []struct {
		fields object
		wanted string
	}{
		{nil, ""},
		{needs("@team/loop", "*"), ""},
		{object{"bin": nil}, "error program: no program to run"},
		{object{"bin": object{"a": "a.js", "b": "b.js"}}, "error program: several programs (a, b)"},
		{object{"bin": object{"a": "a.js", "b": "./a.js"}}, ""},
		{object{"engines": object{"node": ">=22"}}, ""},
		{object{"engines": []string{"node >=99"}}, ""},
		{object{"scripts": object{"postinstall": "node setup.js"}}, "warning install-scripts: installScripts: true"},
		{object{"scripts": object{"test": "node-gyp rebuild"}}, ""},
		{needs("addon", "^1"), "warning native-build: addon 1.0.0 (needed by p"},
		{needs("other", "npm:addon@1.0.0"), "warning native-build: addon 1.0.0"},
		{needs("addon", ">=1"), ""},
		{needs("forked", "1"), "error git-dependency: fork (needed by forked)"},
		{object{"optionalDependencies": object{"forked": "1"}}, "warning git-dependency: fork"},
		{object{"dependencies": object{"fork": "team/fork"}, "bundleDependencies": []string{"fork"}}, "unchecked advisory: bundles or locks"},
		{object{"dependencies": object{"fork": "team/fork"}, "bundleDependencies": true}, "unchecked advisory: bundles or locks"},
		{object{"dependencies": object{"glibc": "1"}, "bundleDependencies": false}, ""},
		{object{"dependencies": object{"glibc": "1"}, "_hasShrinkwrap": true}, "unchecked advisory: bundles or locks"},
		{needs("musl", "1"), "error libc: musl 1.0.0"},
		{needs("glibc", "1"), ""},
		{object{"optionalDependencies": object{"musl": "1", "mac": "1"}}, "warning libc: no Linux binary for glibc"},
		{object{"optionalDependencies": object{"musl": "1", "glibc": "1", "mac": "1", "gone": "1"}}, ""},
		{object{"os": []string{"!linux"}}, "error platform: !linux"},
		{needs("puppeteer-core", "1"), "warning needs-program: a browser"},
		{needs("gone", "1"), "error exists: no package gone"},
		{object{"deprecated": "use\x1b[2J another"}, "warning deprecated: [2J another"},
		{object{"deprecated": false}, ""},
	} {
		w.publish(fmt.Sprint("p", i), "1.0.0", c.fields)
		w.expect(t, npx(fmt.Sprintf("p%d@1.0.0", i)), slices.DeleteFunc([]string{c.wanted}, func(s string) bool { return s == "" })...)
	}

	w.expect(t, npx("addon"), "warning pin: write addon@2.0.0")
	w.expect(t, npx("addon@3.0.0"), "error exists: the newest is addon@2.0.0")
	w.expect(t, npx("gone@1.0.0")+", enabled: false")
	w.publish("setup", "1.0.0", object{"scripts": object{"postinstall": "node setup.js"}})
	w.expect(t, npx("setup@1.0.0")+", installScripts: true")

	for version, node := range map[string]string{"1.0.0": ">=18", "1.10.0": ">=22", "2.0.0": ">=99"} {
		w.publish("new", version, object{"engines": object{"node": node}})
	}
	w.expect(t, npx("new@2.0.0"), "error runtime: pin new@1.10.0")
	w.expect(t, npx(`"new@>=1.1"`), "warning pin: write new@1.10.0")

	w.npm.Publish(npmtest.Release{Name: "old", Version: "1.0.0", Bin: "cli.js", Published: time.Date(2020, 1, 2, 0, 0, 0, 0, time.UTC)})
	w.expect(t, npx("old@1.0.0"), "warning abandoned: since 2020-01-02")
	w.publish("old", "1.1.0", nil)
	w.expect(t, npx("old@1.0.0"))

	w.publish("@browsermcp/mcp", "0.1.3", nil)
	w.publish("@browsermcp/mcp", "0.2.0", nil)
	w.expect(t, npx(`"@browsermcp/mcp@0.1.3"`), "error known: extension")
	w.expect(t, npx(`"@browsermcp/mcp@0.2.0"`), "warning known: 0.1.3 was tried")

	w.sources.Images.Node = "example.test/node:99"
	w.expect(t, npx("new@2.0.0"), "unchecked runtime: >=99")
}

func TestPyPIPackages(t *testing.T) {
	for _, modern := range []bool{false, true} {
		w := newWorld(t)
		if modern {
			w.pypi.LikePyPI()
			w.pypi.Publish(pypitest.Release{Name: "old", Version: "1", Scripts: []string{"old"}, Uploaded: time.Date(2020, 1, 2, 0, 0, 0, 0, time.UTC)})
			w.expect(t, uvx("old==1"), "warning abandoned: since 2020-01-02")
		}
		machine := strings.NewReplacer("amd64", "x86_64", "arm64", "aarch64").Replace(runtime.GOARCH)
		w.pypi.Publish(pypitest.Release{Name: "source", Version: "1.0", SourceOnly: true}, pypitest.Release{Name: "playwright", Version: "1.0"},
			pypitest.Release{Name: "mixed", Version: "1.0"}, pypitest.Release{Name: "mixed", Version: "2.0", SourceOnly: true},
			pypitest.Release{Name: "web", Version: "1.0", Requires: []string{`playwright; extra == "browser"`}})
		for i, c := range []struct {
			release pypitest.Release
			wanted  string
		}{
			{pypitest.Release{RequiresPython: ">=3.10"}, ""},
			{pypitest.Release{SourceOnly: true}, "error source-only: only as source"},
			{pypitest.Release{Requires: []string{"source (>=1)"}}, "error source-only: source 1.0 (needed by"},
			{pypitest.Release{Requires: []string{"mixed", "web"}}, ""},
			{pypitest.Release{Requires: []string{`source; sys_platform == "win32" or (python_version < '3.9' and os_name == "posix")`}}, ""},
			{pypitest.Release{Requires: []string{`source; python_version >= "3.9" and "win" not in sys_platform`}}, "error source-only: source"},
			{pypitest.Release{Requires: []string{"fork @ git+https://example.test/fork"}}, "error git-dependency: comes from git"},
			{pypitest.Release{Requires: []string{"web[browser]"}}, "warning needs-program: playwright 1.0 (needed by web)"},
			{pypitest.Release{Tag: "cp312-cp312-musllinux_1_2_" + machine}, "error libc: no wheel for glibc"},
			{pypitest.Release{Tag: "cp39-abi3-manylinux_2_17_" + machine}, ""},
			{pypitest.Release{Tag: "cp39-cp39-manylinux_2_17_" + machine}, "warning runtime: no wheel for Python 3.12"},
			{pypitest.Release{Tag: "py3-none-win_amd64"}, "error platform: other platforms"},
			{pypitest.Release{Yanked: "it loses data"}, "warning deprecated: it loses data"},
		} {
			c.release.Name, c.release.Version, c.release.Scripts = fmt.Sprint("p", i), "1.0", []string{"serve"}
			w.pypi.Publish(c.release)
			w.expect(t, uvx(c.release.Name+"==1.0"), slices.DeleteFunc([]string{c.wanted}, func(s string) bool { return s == "" })...)
		}
		w.expect(t, uvx("mixed==1.0"), "error program: no program to run")
		w.expect(t, uvx("gone==1"), "error exists: no package gone")
		for _, r := range [][2]string{{"1.9", ">=3.8"}, {"1.10", ">=3.11"}, {"2.0", ">=3.99"}, {"3.0rc1", ""}} {
			w.pypi.Publish(pypitest.Release{Name: "new", Version: r[0], RequiresPython: r[1], Scripts: []string{"new"}})
		}
		w.expect(t, uvx("new==2.0"), "error runtime: pin new==1.10")
		w.expect(t, uvx("new<2"), "warning pin: write new==1.10")
		w.expect(t, uvx("new==3.0rc1"))
	}
}

func TestAdvisories(t *testing.T) {
	w := newWorld(t)
	w.publish("helper", "1.0.0", nil)
	w.publish("notes", "1.0.0", needs("helper", "1"))
	w.publish("notes", "1.1.0", nil)
	w.osv.Publish(osvtest.Advisory{ID: "GHSA-own", Name: "notes", Versions: []string{"1.0.0"}, Fixed: []string{"1.1.0"}, Label: "HIGH"},
		osvtest.Advisory{ID: "GHSA-below", Name: "helper", Versions: []string{"1.0.0"}, Label: "HIGH"})

	w.sources.Registries.NPM.Mirror = false
	w.expect(t, npx("notes@1.0.0"), "unchecked advisory: private registry")
	if asked := w.osv.Asked(); len(asked) > 0 {
		t.Errorf("private packages were sent: %v", asked)
	}
	w.sources.Registries.NPM.Mirror = true
	w.expect(t, npx("notes@1.1.0"))
	w.expect(t, npx("notes@1.0.0"), "error advisory: pin notes@1.1.0", "warning advisory: GHSA-below")
	accepting := npx("notes@1.0.0") + ", acceptAdvisories: [GHSA-own, GHSA-below]"
	w.expect(t, accepting)
	w.osv.Publish(osvtest.Advisory{ID: "MAL-2026-1", Name: "helper", Versions: []string{"1.0.0"}})
	w.expect(t, accepting, "error advisory: MAL-2026-1")

	w.osv.SetDown(true)
	w.expect(t, npx("notes@1.1.0"), "unchecked advisory: not checked")
	w.sources.RefuseUnchecked = true
	w.expect(t, npx("notes@1.1.0"), "error advisory: not checked")
}

func TestARegistryThatCannotBeReadIsNeverAPass(t *testing.T) {
	w := newWorld(t)
	w.publish("notes", "1.0.0", nil)
	w.npm.Require("Bearer the-token")
	w.expect(t, npx("notes@1.0.0"), "unchecked registry: 403 Forbidden")
	w.sources.Registries.NPM.Credential = func() (string, error) { return "the-token", nil }
	w.expect(t, npx("notes@1.0.0"))
	w.npm.Close()
	w.expect(t, npx("notes@1.0.0"), "unchecked registry: notes was not read")
	w.expect(t, "image: example.test/server:1", "unchecked registry: image")
}

func TestScopes(t *testing.T) {
	w, issuer := newWorld(t), issuertest.Start(t)
	w.expect(t, fmt.Sprintf("url: %q, auth: oauth", issuer.MCP), "warning scopes: read, write")
	w.expect(t, fmt.Sprintf("url: %q, auth: oauth, scopes: [read]", issuer.MCP))
	w.npm.Close()
	w.expect(t, fmt.Sprintf("url: %q, auth: oauth", w.npm.URL), "unchecked scopes: were not read")
}
