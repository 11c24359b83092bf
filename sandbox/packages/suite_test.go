package packages

import (
	"context"
	"os"
	"slices"
	"sync"
	"testing"

	"sleevedock/internal/testkit/enginetest"
	"sleevedock/internal/testkit/machine"
	"sleevedock/internal/testkit/npmtest"
	"sleevedock/sandbox"
)

// A lane lists only the volumes that it mounted, so that several stores can share an engine.
type lane struct {
	sandbox.Engine
	mounted sync.Map
}

func (l *lane) Run(ctx context.Context, policy sandbox.Policy) (sandbox.Container, error) {
	for _, mount := range policy.Mounts {
		l.mounted.Store(mount.Volume, true)
	}
	return l.Engine.Run(ctx, policy)
}

func (l *lane) Volumes(ctx context.Context) ([]string, error) {
	volumes, err := l.Engine.Volumes(ctx)
	return slices.DeleteFunc(volumes, func(volume string) bool {
		_, own := l.mounted.Load(volume)
		return !own
	}), err
}

type npmTests map[string]func(*testing.T, *testDock, *npmtest.Registry)

// byMachine runs tests on a registry that npm's variables name.
func (tests npmTests) byMachine(t *testing.T, d *testDock) {
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			d.restart(t)
			registry := npmtest.New(t)
			setenv(t, registry.Env()...)
			test(t, d, registry)
		})
	}
}

// byConfig runs tests on a registry that the dock's config names, whatever npm's variables say.
func (tests npmTests) byConfig(t *testing.T, d *testDock) {
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			registry := npmtest.New(t)
			registry.FollowHost()
			d.config.NPM.URL = registry.URL
			d.restart(t)
			test(t, d, registry)
		})
	}
}

// The tests share one engine and its runtimes, because packing is the slowest step. They run in
// lanes, of which one sets uv's variables, one npm's, and one neither.
func TestStore(t *testing.T) {
	d := &testDock{dir: t.TempDir(), engine: enginetest.OCI(t)}
	t.Setenv("PATH", os.Getenv("PATH")+":"+machine.Conda(t)+"/bin")
	d.restart(t)
	var lanes sync.WaitGroup
	for _, run := range []func(*testing.T, *testDock){
		testPyPI,
		npmTests{
			"installs once and keeps it":               testInstallsOnce,
			"scripts run only when asked":              testScripts,
			"scopes keep their registry":               testScopedRegistry,
			"credentials stay with npm":                testNpmCredentials,
			"a lost Node or volume keeps the versions": testLostNode,
		}.byMachine,
		npmTests{
			"nothing else changes what runs":    testCodeIsFixed,
			"scripts reach only the registry":   testInstallNetwork,
			"failures give the reason":          testFailures,
			"unfinished installs leave nothing": testUnfinished,
			"engines.node picks the runtime":    testEngines,
			"code in the workspace":             testWorkspacePrograms,
			"images":                            testImages,
		}.byConfig,
	} {
		own := &testDock{dir: t.TempDir(), engine: &lane{Engine: d.engine}, shared: d.store.library}
		lanes.Go(func() { run(t, own) })
	}
	lanes.Wait()
	// These remove runtimes, so they run alone.
	npmTests{"refresh, then prune": testRefreshAndPrune}.byMachine(t, d)
	npmTests{"a lost runtime keeps the packages": testLostRuntime}.byMachine(t, d)
}
