package integration

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"sleevedock/internal/testkit/enginetest"
	"sleevedock/internal/testkit/machine"
)

// An engine is where a test's docks run their containers.
type engine struct {
	name string

	starting sync.Once
	dockerd  *enginetest.Dockerd // started on first use
	startErr error

	mu     sync.Mutex
	shared *dock
}

var ociEngine, dockerEngine = &engine{name: "oci"}, &engine{name: "docker"}

// onBothEngines runs a test twice, in parallel with all others.
func onBothEngines(t *testing.T, test func(*testing.T, *engine)) {
	t.Parallel()
	for _, e := range []*engine{ociEngine, dockerEngine} {
		t.Run(e.name, func(t *testing.T) {
			t.Parallel()
			test(t, e)
		})
	}
}

// private returns the same kind of engine with a daemon of the test's own, for
// a test that restarts it or accounts for all that is in it.
func (e *engine) private(t *testing.T) *engine {
	own := &engine{name: e.name}
	t.Cleanup(func() { must(t, own.close()) })
	return own
}

func (e *engine) daemon(t *testing.T) *enginetest.Dockerd {
	t.Helper()
	e.starting.Do(func() {
		var dir string
		if dir, e.startErr = os.MkdirTemp(scratch, "d"); e.startErr == nil {
			e.dockerd, e.startErr = enginetest.StartDockerd(dir)
		}
	})
	must(t, e.startErr)
	return e.dockerd
}

// environment never leaves a dock to find the machine's own Docker.
func (e *engine) environment(t *testing.T) []string {
	t.Helper()
	host := "unix://" + filepath.Join(scratch, "no-docker.sock")
	if e.name == "docker" {
		host = e.daemon(t).Host()
	}
	return append(outside.environment(),
		"DOCK_ENGINE="+e.name,
		"DOCKER_HOST="+host,
		"PATH="+os.Getenv("PATH")+":"+filepath.Join(machine.Conda(t), "bin"))
}

func (e *engine) close() (err error) {
	if e.shared != nil {
		err = e.shared.stop()
	}
	if e.dockerd != nil {
		err = errors.Join(err, e.dockerd.Stop())
	}
	return err
}
