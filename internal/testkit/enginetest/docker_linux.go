package enginetest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/docker/docker/client"

	"sleevedock/sandbox"
	"sleevedock/sandbox/docker"
)

// Docker returns an empty docker engine on a daemon of its own. Both end with the test.
func Docker(t testing.TB) sandbox.Engine {
	t.Helper()
	daemon, err := StartDockerd(t.TempDir())
	must(t, err)
	t.Cleanup(func() { must(t, daemon.Stop()) })
	// Too long for a socket's address, and with the characters that separate mount options.
	dir := filepath.Join(t.TempDir(), "a b,c:"+strings.Repeat("d", 100))
	engine, err := docker.New(t.Context(), docker.Config{Dir: dir, Dock: "test" + strings.ToLower(rand.Text()[:6]), Guest: Guest(t), Host: daemon.Host()})
	must(t, err)
	t.Cleanup(func() { must(t, engine.Sweep(context.Background())) })
	return engine
}

// A Dockerd is a private Docker daemon. It has its own mounts, network and
// /run, so it meets no other daemon and leaves the machine as it was.
type Dockerd struct {
	dir       string
	socketDir string // apart from dir, whose path may be too long for an address
	process   *os.Process
	exited    chan struct{}
}

// StartDockerd starts a daemon that keeps its data and its log in dir. It takes root.
func StartDockerd(dir string) (*Dockerd, error) {
	socketDir, err := os.MkdirTemp("", "dockerd")
	if err != nil {
		return nil, err
	}
	d := &Dockerd{dir: dir, socketDir: socketDir}
	if err := d.start(); err != nil {
		return nil, errors.Join(err, d.Stop())
	}
	return d, nil
}

// Host returns the daemon's address, as DOCKER_HOST takes it.
func (d *Dockerd) Host() string { return "unix://" + filepath.Join(d.socketDir, "docker.sock") }

// Restart stops the daemon, which kills its containers, and starts it on the same data and address.
func (d *Dockerd) Restart() error {
	if err := d.terminate(); err != nil {
		return err
	}
	return d.start()
}

// Stop ends the daemon and its containers.
func (d *Dockerd) Stop() error { return errors.Join(d.terminate(), os.RemoveAll(d.socketDir)) }

func (d *Dockerd) start() error {
	config, logPath := filepath.Join(d.dir, "daemon.json"), filepath.Join(d.dir, "dockerd.log")
	if err := errors.Join(os.MkdirAll(d.dir, 0o700), os.WriteFile(config, []byte("{}"), 0o600)); err != nil {
		return err
	}
	log, err := os.OpenFile(logPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command("sh", "-c", `mount -n -t tmpfs tmpfs /run && exec dockerd "$@"`, "sh",
		"--config-file", config, "--data-root", filepath.Join(d.dir, "data"), "--host", d.Host(),
		"--exec-root", "/run/private", "--pidfile", "/run/private.pid",
		"--bridge=none", "--iptables=false", "--ip-forward=false", "--ip-masq=false",
		"--exec-opt", "native.cgroupdriver=cgroupfs", "--cgroup-parent", "/")
	cmd.Env = []string{"PATH=" + os.Getenv("PATH") + ":/usr/sbin:/sbin"}
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS | syscall.CLONE_NEWNET, Setsid: true, Pdeathsig: syscall.SIGTERM}

	started, exited := make(chan error), make(chan struct{})
	go func() {
		// Pdeathsig goes by the thread, which must last as long as the tests do.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(exited)
		started <- cmd.Start()
		_ = cmd.Wait() // the log says more
	}()
	if err := <-started; err != nil {
		return fmt.Errorf("starting dockerd, which takes root: %w", err)
	}
	d.process, d.exited = cmd.Process, exited
	if err := d.awaitAnswer(); err != nil {
		said, _ := os.ReadFile(logPath)
		return fmt.Errorf("%w; its log ends:\n%s", err, said[max(0, len(said)-2000):])
	}
	return nil
}

func (d *Dockerd) awaitAnswer() error {
	daemon, err := client.NewClientWithOpts(client.WithHost(d.Host()))
	if err != nil {
		return err
	}
	defer daemon.Close()
	ctx, cancel := context.WithTimeout(context.Background(), 90*time.Second)
	defer cancel()
	for {
		_, err := daemon.Ping(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-d.exited:
			return errors.New("dockerd ended as it started")
		case <-ctx.Done():
			return fmt.Errorf("dockerd does not answer: %w", err)
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func (d *Dockerd) terminate() error {
	if d.process == nil {
		return nil
	}
	_ = d.process.Signal(syscall.SIGTERM) // it may have ended already
	select {
	case <-d.exited:
		return nil
	case <-time.After(time.Minute):
		return errors.Join(errors.New("dockerd had to be killed"), d.process.Kill())
	}
}
