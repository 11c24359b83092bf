// Package oci is the sandbox engine that needs no daemon: it writes a
// runtime-spec bundle for each container and has runc start it.
//
// Make one [Engine] for a dock, call Sweep, and pass it to sandbox.Start.
// All that it keeps is in one folder:
//
//	guest            its copy of dock-guest
//	images/ID        a root filesystem
//	volumes/NAME     a volume's files
//	containers/ID    a bundle, with that container's socket
//	runc             runc's state
//	unfinished       what is being imported
//
// It mounts nothing in the machine's mount namespace, and needs no root:
// [Diagnose] says what a machine lacks, and Shortfalls which limits do not hold.
package oci

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"

	"sleevedock/sandbox"
)

const (
	guestFile     = "guest"
	imagesDir     = "images"
	volumesDir    = "volumes"
	containersDir = "containers"
	runcDir       = "runc"
	unfinishedDir = "unfinished"
)

// Config says where an engine lives.
type Config struct {
	Dir   string // the engine's own folder
	Dock  string // this dock's short id, which names its cgroups
	Guest string // dock-guest on the machine
}

// An Engine is a [sandbox.Engine] on runc.
type Engine struct {
	dir     string
	dock    string
	runc    string
	ids     idMap
	cgroups cgroups

	mu   sync.Mutex
	live map[*container]sandbox.Policy
}

// New prepares the engine's folder. It starts and removes no container.
// A process that is alone in a v2 cgroup is moved to one below it.
func New(config Config) (*Engine, error) {
	ctx, cancel := context.WithTimeout(context.Background(), runcTimeout)
	defer cancel()
	ids, findings := prerequisites(ctx)
	var faults []error
	for _, f := range findings {
		if f.Level == sandbox.Broken {
			faults = append(faults, fmt.Errorf("the oci engine cannot run: %s: %s; %s", f.Name, f.Detail, f.Remedy))
		}
	}
	if len(faults) > 0 {
		return nil, errors.Join(faults...)
	}
	runc, err := exec.LookPath("runc")
	if err != nil {
		return nil, err
	}
	dir, err := filepath.Abs(config.Dir)
	if err != nil {
		return nil, err
	}
	e := &Engine{dir: dir, dock: config.Dock, runc: runc, ids: ids, cgroups: findCgroups(ids.rootless), live: map[*container]sandbox.Policy{}}
	for _, name := range []string{imagesDir, volumesDir, containersDir, runcDir, unfinishedDir} {
		if err := os.MkdirAll(e.path(name), 0o700); err != nil {
			return nil, err
		}
	}
	if err := e.copyGuest(config.Guest); err != nil {
		return nil, fmt.Errorf("copying dock-guest: %w", err)
	}
	return e, nil
}

// Name returns "oci".
func (*Engine) Name() string { return "oci" }

// Shortfalls implements [sandbox.Engine].
func (e *Engine) Shortfalls() []sandbox.Finding { return e.cgroups.shortfalls() }

func (e *Engine) path(names ...string) string {
	return filepath.Join(e.dir, filepath.Join(names...))
}

// copyGuest gives containers a guest that they may run whatever the original's
// mode, and that an upgrade does not change under a running dock.
func (e *Engine) copyGuest(path string) error {
	original, err := os.Open(path)
	if err != nil {
		return err
	}
	defer original.Close()
	file, err := os.CreateTemp(e.path(unfinishedDir), "")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = io.Copy(file, original)
	if err := errors.Join(err, file.Chmod(0o555), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), e.path(guestFile))
}

// Run implements [sandbox.Engine].
func (e *Engine) Run(ctx context.Context, policy sandbox.Policy) (sandbox.Container, error) {
	if err := errors.Join(ctx.Err(), policy.Check()); err != nil {
		return nil, err
	}
	c := newContainer(e)
	e.mu.Lock()
	e.live[c] = policy
	e.mu.Unlock()
	// The context does not interrupt runc, which is quick, and would leave
	// cgroups behind that it has no record of.
	if err := errors.Join(c.start(policy), ctx.Err()); err != nil {
		return nil, errors.Join(err, c.Remove())
	}
	return c, nil
}

func (e *Engine) forget(c *container) {
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(e.live, c)
}
