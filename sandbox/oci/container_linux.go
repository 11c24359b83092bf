package oci

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"sleevedock/internal/unixsocket"
	"sleevedock/sandbox"
)

// runcTimeout is far more than runc takes, unless the machine is stuck.
const runcTimeout = time.Minute

type container struct {
	engine   *Engine
	id       string
	listener *net.UnixListener
	guest    *os.File // a pidfd: the guest is not the dock's child, so its pid could be reused
	watching sync.WaitGroup

	removing  sync.Once
	removeErr error
}

func newContainer(e *Engine) *container {
	return &container{engine: e, id: "dock-" + e.dock + "-" + strings.ToLower(rand.Text()[:12])}
}

func (c *container) bundle(names ...string) string {
	return c.engine.path(append([]string{containersDir, c.id}, names...)...)
}

func (c *container) start(policy sandbox.Policy) error {
	if _, err := os.Stat(c.engine.path(imagesDir, policy.Image)); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("image %s has not been imported", policy.Image)
	}
	if err := os.Mkdir(c.bundle(), 0o700); err != nil {
		return err
	}
	if err := c.writeBundle(policy); err != nil {
		return err
	}
	if err := c.listen(); err != nil {
		return err
	}
	if err := c.runDetached(policy); err != nil {
		return err
	}
	return c.watchGuest()
}

func (c *container) listen() (err error) {
	if c.listener, err = unixsocket.Listen(c.bundle(socketFile)); err != nil {
		return err
	}
	return os.Chmod(c.bundle(socketFile), 0o666)
}

// runDetached returns with the guest running and runc gone.
func (c *container) runDetached(policy sandbox.Policy) error {
	// A file, not a pipe: the guest inherits it, and outlives runc.
	log, err := os.Create(c.bundle(logFile))
	if err != nil {
		return err
	}
	defer log.Close()
	// runc may give it to the container's user, and the dock must still read it.
	if err := log.Chmod(0o644); err != nil {
		return err
	}
	lock, err := c.lock()
	if err != nil {
		return err
	}
	defer lock.Close()

	ctx, cancel := context.WithTimeout(context.Background(), runcTimeout)
	defer cancel()
	// A keyring each would stop at the kernel's quota of 200 for their one user,
	// and the seccomp filter already refuses every keyring call.
	runc := c.runc(ctx, "run", "--detach", "--no-new-keyring", "--bundle", stage, "--pid-file", c.bundle(pidFile))
	runc.Stderr = log
	runc.ExtraFiles = []*os.File{lock} // runc does not pass it on
	if err := c.runMounted(runc, policy); err != nil {
		return c.explain(fmt.Errorf("runc: %w", err))
	}
	return nil
}

// runMounted runs runc in a mount namespace that has the container's files.
func (c *container) runMounted(runc *exec.Cmd, policy sandbox.Policy) error {
	ids := c.engine.ids
	files := layout{Dir: c.engine.dir, Container: c.id, Image: policy.Image, Mounts: policy.Mounts, Owner: ids.outer(sandbox.UID)}
	if ids.rootless {
		return ids.inNamespace(runc, chore{Mount: &files, Runc: runc.Args})
	}
	return onSpareThread(func() error {
		if err := files.mount(); err != nil {
			return err
		}
		return runc.Run()
	})
}

// lock is held for as long as runc is starting the container, even if the dock dies.
func (c *container) lock() (*os.File, error) {
	file, err := os.Open(c.bundle(configFile))
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

func (c *container) runc(ctx context.Context, args ...string) *exec.Cmd {
	// This flag only has runc put up with cgroups that it may not write.
	lenient := c.engine.ids.rootless || !c.engine.cgroups.usable
	args = append([]string{"--root", c.engine.path(runcDir), "--rootless", strconv.FormatBool(lenient)}, args...)
	cmd := exec.CommandContext(ctx, c.engine.runc, append(args, c.id)...)
	// Given systemd's NOTIFY_SOCKET or LISTEN_FDS, runc would hand them to the container.
	cmd.Env = []string{"PATH=" + os.Getenv("PATH")}
	// Out of reach of Ctrl-C on the dock's terminal.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd
}

// watchGuest closes the listener when the guest, and so every process in the container, has ended.
func (c *container) watchGuest() error {
	text, err := os.ReadFile(c.bundle(pidFile))
	if err != nil {
		return err
	}
	pid, err := strconv.Atoi(string(text))
	if err != nil {
		return err
	}
	fd, err := unix.PidfdOpen(pid, 0)
	if errors.Is(err, unix.ESRCH) {
		return c.explain(errEnded)
	} else if err != nil {
		return fmt.Errorf("watching the guest, which takes Linux 5.3: %w", err)
	}
	// A descriptor that does not block is waited for without holding a thread.
	err = unix.SetNonblock(fd, true)
	c.guest = os.NewFile(uintptr(fd), "guest")
	raw, rawErr := c.guest.SyscallConn()
	if err := errors.Join(err, rawErr); err != nil {
		return err
	}
	c.watching.Go(func() {
		defer c.listener.Close()
		_ = raw.Read(hasEnded) // fails at the deadline that kill sets
	})
	return nil
}

func hasEnded(pidfd uintptr) bool {
	for {
		ready, err := unix.Poll([]unix.PollFd{{Fd: int32(pidfd), Events: unix.POLLIN}}, 0)
		if !errors.Is(err, unix.EINTR) {
			return ready > 0
		}
	}
}

var errEnded = errors.New("the container ended")

// explain adds to err what runc or the guest wrote.
func (c *container) explain(err error) error {
	if log, _ := os.ReadFile(c.bundle(logFile)); len(log) > 0 {
		return fmt.Errorf("%w: %.1000s", err, bytes.TrimSpace(log))
	}
	return err
}

// Accept implements [sandbox.Container].
func (c *container) Accept() (sandbox.Stream, error) {
	for {
		stream, err := c.listener.AcceptUnix()
		if err == nil {
			return stream, nil
		} else if errors.Is(err, net.ErrClosed) {
			return nil, c.explain(errEnded)
		}
		time.Sleep(50 * time.Millisecond) // out of descriptors, for now
	}
}

// Remove implements [sandbox.Container].
func (c *container) Remove() error {
	c.removing.Do(func() {
		if c.guest != nil {
			c.kill()
		}
		if c.listener != nil {
			c.listener.Close()
		}
		c.removeErr = c.delete()
		c.engine.forget(c)
	})
	return c.removeErr
}

// kill saves the 100 ms that runc sleeps after a kill of its own. If it fails, runc tries again.
func (c *container) kill() {
	defer c.guest.Close()
	if raw, err := c.guest.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = unix.PidfdSendSignal(int(fd), unix.SIGKILL, nil, 0) })
	}
	_ = c.guest.SetReadDeadline(time.Now().Add(10 * time.Second))
	c.watching.Wait()
}

// delete removes the bundle last, so that Sweep finds whatever a failure leaves.
func (c *container) delete() error {
	ctx, cancel := context.WithTimeout(context.Background(), runcTimeout)
	defer cancel()
	if output, err := c.runc(ctx, "delete", "--force").CombinedOutput(); err != nil {
		return fmt.Errorf("removing container %s: %w: %s", c.id, err, bytes.TrimSpace(output))
	}
	return os.RemoveAll(c.bundle())
}
