package builtin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	defaultTimeout = 2 * time.Minute
	maxTimeout     = 10 * time.Minute
)

type shellArguments struct {
	Command string
	Timeout float64
}

func (w *workspace) shell(ctx context.Context, a shellArguments) (content, error) {
	if strings.TrimSpace(a.Command) == "" {
		return content{}, errors.New("the command is empty")
	}
	if a.Timeout < 0 || a.Timeout > maxTimeout.Seconds() {
		return content{}, fmt.Errorf("timeout is in seconds, from 1 to %g", maxTimeout.Seconds())
	}
	timeout := defaultTimeout
	if a.Timeout > 0 {
		timeout = time.Duration(a.Timeout * float64(time.Second))
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()

	program, err := exec.LookPath("bash")
	if err != nil {
		program = "/bin/sh"
	}
	cmd := exec.CommandContext(ctx, program, "-c", a.Command)
	cmd.Dir = w.dir
	output, err := runSession(cmd)
	// The status goes first, where cutting a long result cannot lose it.
	switch {
	case err == nil:
		return text(output), nil
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return content{}, fmt.Errorf("killed at its timeout of %s\n%s", timeout, output)
	case errors.Is(err, syscall.E2BIG):
		return content{}, errors.New("the command is too long: save it with write_file, and run that file")
	}
	return content{}, fmt.Errorf("%w\n%s", err, output)
}

// runSession runs cmd in a session of its own, which ends when cmd does.
func runSession(cmd *exec.Cmd) (string, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return "", err
	}
	defer r.Close()
	cmd.Stdout, cmd.Stderr = w, w
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	err = cmd.Start()
	w.Close()
	if err != nil {
		return "", err
	}

	var output ends
	copied := make(chan struct{})
	go func() {
		defer close(copied)
		_, _ = io.Copy(&output, r) // It ends with the pipe, or at the deadline below.
	}()
	err = cmd.Wait()
	endSession(cmd.Process.Pid)
	// A child that left the session may hold the pipe for ever, so its end is not waited for.
	_ = r.SetReadDeadline(time.Now())
	<-copied
	drain(&output, r)
	return output.String(), err
}

// endSession kills every process of a session. Killing its first group would
// miss those that make a group of their own, as timeout and job control do.
func endSession(session int) {
	killed := map[int]bool{}
	for before := -1; len(killed) > before; { // One may have forked since the listing.
		before = len(killed)
		entries, _ := os.ReadDir("/proc")
		for _, entry := range entries {
			pid, err := strconv.Atoi(entry.Name())
			if err != nil {
				continue
			}
			if its, err := unix.Getsid(pid); err == nil && its == session {
				_ = syscall.Kill(pid, syscall.SIGKILL)
				killed[pid] = true
			}
		}
	}
}

// drain takes what the pipe holds now, without waiting for more.
func drain(output *ends, pipe *os.File) {
	raw, err := pipe.SyscallConn()
	if err != nil {
		return
	}
	_ = raw.Control(func(fd uintptr) {
		buffer := make([]byte, 64<<10)
		for range maxText / len(buffer) {
			n, _ := syscall.Read(int(fd), buffer)
			if n <= 0 {
				return
			}
			_, _ = output.Write(buffer[:n])
		}
	})
}
