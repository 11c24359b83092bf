package integration

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// patience bounds every wait. It is long because installs share a small machine.
const patience = 5 * time.Minute

// A dock is a home, and the dock process that runs in it if one does.
type dock struct {
	home string
	env  []string     // the last value of a variable wins
	log  lockedBuffer // what all its processes wrote

	process *exec.Cmd
	exited  chan error
}

// newDock and sharedDock are for tests in which the engine plays no part.
func newDock(t *testing.T) *dock    { return ociEngine.newDock(t) }
func sharedDock(t *testing.T) *dock { return ociEngine.sharedDock(t) }

// newDock returns a dock of the test's own, not yet started. Its packages are
// its own too, so a test that need not stop or configure the dock uses sharedDock.
func (e *engine) newDock(t *testing.T) *dock {
	d := &dock{home: filepath.Join(t.TempDir(), "home"), env: e.environment(t)}
	t.Cleanup(func() {
		if err := d.stop(); err != nil {
			t.Error(err)
		}
		if t.Failed() {
			t.Logf("the dock's log:\n%s", d.log.String())
		}
	})
	return d
}

// sharedDock returns a running dock whose package store all tests share.
func (e *engine) sharedDock(t *testing.T) *dock {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.shared == nil {
		d := &dock{home: filepath.Join(scratch, e.name+"-home"), env: e.environment(t)}
		d.start(t, "serve")
		e.shared = d
	}
	return e.shared
}

// configure writes config.yaml, which the dock reads at its next start.
func (d *dock) configure(t *testing.T, config string, args ...any) {
	t.Helper()
	must(t, os.MkdirAll(d.home, 0o750))
	must(t, os.WriteFile(filepath.Join(d.home, "config.yaml"), fmt.Appendf(nil, config, args...), 0o600))
}

func (d *dock) command(ctx context.Context, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, dockProgram(), args...)
	command.Env = append(os.Environ(), "DOCK_HOME="+d.home, "GORACE=atexit_sleep_ms=0")
	command.Env = append(command.Env, d.env...)
	return command
}

// start runs `dock serve` or `dock up`, and waits until it answers.
func (d *dock) start(t *testing.T, args ...string) {
	t.Helper()
	d.spawn(t, args...)
	eventually(t, "the dock answers", func() bool {
		if len(d.exited) > 0 {
			t.Fatalf("the dock exited:\n%s", d.log.String())
		}
		return d.try(t, "status").status == 0
	})
}

func (d *dock) spawn(t *testing.T, args ...string) {
	t.Helper()
	process, exited := d.command(context.Background(), args...), make(chan error, 1)
	process.Stdout, process.Stderr = &d.log, &d.log
	must(t, process.Start())
	d.process, d.exited = process, exited
	go func() { exited <- process.Wait() }()
}

// stop sends SIGTERM. A dock that saw a data race exits with an error.
func (d *dock) stop() error {
	if err := d.signal(syscall.SIGTERM); err != nil {
		return fmt.Errorf("stopping the dock: %w\n%s", err, d.log.String())
	}
	return nil
}

func (d *dock) kill() { _ = d.signal(syscall.SIGKILL) }

func (d *dock) signal(signal syscall.Signal) error {
	if d.process == nil {
		return nil
	}
	process := d.process.Process
	d.process = nil
	_ = process.Signal(signal)
	select {
	case err := <-d.exited:
		return err
	case <-time.After(time.Minute):
		return errors.Join(errors.New("it was still running after a minute"), process.Kill())
	}
}

type output struct {
	stdout, stderr string
	status         int
}

func (o output) all() string { return o.stdout + o.stderr }

// try runs a client command, which may fail.
func (d *dock) try(t *testing.T, args ...string) output {
	t.Helper()
	return d.feed(t, "", args...)
}

func (d *dock) feed(t *testing.T, input string, args ...string) output {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	var stdout, stderr bytes.Buffer
	command := d.command(ctx, args...)
	command.Stdin, command.Stdout, command.Stderr = strings.NewReader(input), &stdout, &stderr
	if err := command.Run(); command.ProcessState == nil || ctx.Err() != nil {
		t.Errorf("dock %s: %v\n%s", strings.Join(args, " "), err, stderr.String())
		return output{status: -1}
	}
	return output{stdout.String(), stderr.String(), command.ProcessState.ExitCode()}
}

// run runs a client command that must succeed, and returns its stdout.
func (d *dock) run(t *testing.T, args ...string) string {
	t.Helper()
	result := d.try(t, args...)
	if result.status != 0 {
		t.Fatalf("dock %s: exit status %d\n%s", strings.Join(args, " "), result.status, result.all())
	}
	return result.stdout
}

func (d *dock) setKey(t *testing.T, name, value string, flags ...string) {
	t.Helper()
	if result := d.feed(t, value+"\n", append([]string{"key", "set", name}, flags...)...); result.status != 0 {
		t.Fatalf("setting key %s: %s", name, result.all())
	}
}

type lockedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}
