package guest

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"sleevedock/sandbox/wire"
)

var errNotFound = errors.New("no such program")

var defaultEnv = []string{"HOME=" + wire.Home, "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}

// spawn starts the program in a session of its own, and takes over the streams.
func spawn(launch wire.Launch, stdin, stdout *os.File, stderr *net.UnixConn) (pid int, err error) {
	defer stdin.Close()
	defer stdout.Close()
	env := (&exec.Cmd{Env: append(defaultEnv, launch.Env...)}).Environ() // keeps the last of each name
	if err := os.Chdir(cmp.Or(launch.Dir, wire.Home)); err != nil {
		return 0, err
	}
	if launch.File != nil {
		if err := put(*launch.File); err != nil {
			return 0, err
		}
	}
	path, err := lookPath(launch.Args[0], env)
	if err != nil {
		return 0, err
	}
	log, err := pipeTo(stderr)
	if err != nil {
		return 0, err
	}
	defer log.Close()

	pid, err = syscall.ForkExec(path, launch.Args, &syscall.ProcAttr{
		Env:   env,
		Files: []uintptr{stdin.Fd(), stdout.Fd(), log.Fd()}, // Fd makes each blocking, as programs expect
		Sys:   &syscall.SysProcAttr{Setsid: true},
	})
	if errors.Is(err, fs.ErrNotExist) {
		return 0, errors.New("the interpreter or loader that it names is not in the image")
	} else if err != nil {
		return 0, err
	}
	// When memory runs out, the kernel should pick the program and not the guest.
	_ = os.WriteFile(fmt.Sprintf("/proc/%d/oom_score_adj", pid), []byte("1000"), 0)
	return pid, nil
}

func lookPath(name string, env []string) (string, error) {
	for _, variable := range env {
		if path, ok := strings.CutPrefix(variable, "PATH="); ok {
			if err := os.Setenv("PATH", path); err != nil {
				return "", err
			}
		}
	}
	path, err := exec.LookPath(name)
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return "", errNotFound
	}
	return path, err
}

// pipeTo returns a pipe that is copied to stream. Scripts open /dev/stderr,
// which works for a pipe and not for a socket.
func pipeTo(stream *net.UnixConn) (*os.File, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	go func() {
		defer stream.Close()
		defer r.Close()
		_, _ = io.Copy(stream, r) // fails only if the dock has gone
	}()
	return w, nil
}

// reap collects orphans until the program ends, and then kills whatever it left,
// which would hold its stdout and stderr open.
func reap(program int) wire.Exit {
	var status syscall.WaitStatus
	for {
		// While the program is unreaped, the only possible error is EINTR.
		if pid, _ := syscall.Wait4(-1, &status, 0, nil); pid == program {
			break
		}
	}
	_ = syscall.Kill(-1, syscall.SIGKILL) // Init has checked that this is a container's first process
	if status.Signaled() {
		return wire.Exit{Signal: uint8(status.Signal())}
	}
	return wire.Exit{Code: uint8(status.ExitStatus())}
}
