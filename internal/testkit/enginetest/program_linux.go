package enginetest

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/iotest"
	"time"

	"sleevedock/sandbox"
)

var killed = sandbox.ExitError{Code: 137, Signal: syscall.SIGKILL}

func testProgram(t *testing.T, r rig) {
	t.Run("stdin comes back whole", func(t *testing.T) {
		r, text := r, strings.Repeat("\x00é\n", 1<<20)
		r.stdin = strings.NewReader(text)
		r.prints(t, text, "cat")
	})
	t.Run("stdio blocks and nothing else is inherited", func(t *testing.T) { r.prints(t, "", "stdio") })
	t.Run("the environment is only what was given", func(t *testing.T) {
		r := r
		r.program.Env = []string{"PATH=/nowhere:/bin", "A=1", "A=two"}
		r.prints(t, "/home/sandbox HOME=/home/sandbox PATH=/nowhere:/bin A=two", "env")
	})
	t.Run("stderr is complete and can be opened by name", func(t *testing.T) {
		_, stderr, err := r.run(t, "write", "/dev/stderr", "1000000")
		if err != nil || len(stderr) != 1_000_000 {
			t.Errorf("got %d bytes, error %v", len(stderr), err)
		}
	})
	t.Run("stdin and stdout can be opened by name", func(t *testing.T) {
		r := r
		r.prints(t, "\x00\x00", "write", "/dev/stdout", "2")
		r.stdin = strings.NewReader("text")
		r.prints(t, "text", "read", "/dev/stdin")
	})
	t.Run("a missing program is named", func(t *testing.T) {
		for _, name := range []string{"absent", "/bin/absent"} {
			_, err := sandbox.Start(t.Context(), r.engine, r.policy, sandbox.Program{Args: []string{name}})
			if !errors.Is(err, sandbox.ErrNotFound) || !strings.Contains(err.Error(), name) {
				t.Errorf("%s: %v", name, err)
			}
		}
	})
	t.Run("a write to a full stdin meets its deadline", func(t *testing.T) {
		box := r.start(t, "sleep")
		must(t, box.SetWriteDeadline(time.Now().Add(50*time.Millisecond)))
		_, err := box.Write(make([]byte, 16<<20))
		wantError(t, err, os.ErrDeadlineExceeded)
	})
	t.Run("containers of one image start at once", func(t *testing.T) {
		r := r
		r.policy.Mounts = []sandbox.Mount{{Volume: "raced", Path: "/not/in/the/image"}}
		var all sync.WaitGroup
		for _, name := range strings.Split("abcdef", "") {
			all.Go(func() { r.prints(t, "", "write", "/not/in/the/image/"+name, "1") })
		}
		all.Wait()
	})
	t.Run("orphans are reaped", func(t *testing.T) { r.prints(t, "", "orphans") })
}

func testEnding(t *testing.T, r rig) {
	t.Run("status, with stdin unread", func(t *testing.T) {
		r := r
		r.stdin = strings.NewReader(strings.Repeat("x", 4<<20))
		_, _, err := r.run(t, "exit", "7")
		wantExit(t, err, sandbox.ExitError{Code: 7})
	})
	t.Run("signal", func(t *testing.T) {
		_, _, err := r.run(t, "signal")
		wantExit(t, err, killed)
	})
	t.Run("a process left behind does not hold the end up", func(t *testing.T) {
		_, _, err := r.run(t, "abandon")
		must(t, err)
	})
	t.Run("Close asks first", func(t *testing.T) {
		box := r.start(t, "sleep")
		must(t, box.Close())
		wantExit(t, box.Wait(), sandbox.ExitError{Code: 143, Signal: syscall.SIGTERM})
	})
	t.Run("Close then kills", func(t *testing.T) {
		box := r.start(t, "stubborn")
		must(t, box.Close())
		wantExit(t, box.Wait(), killed)
	})
	t.Run("Run ends with its context", func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
		defer cancel()
		err := sandbox.Run(ctx, r.engine, r.policy, sandbox.Program{Args: []string{"subject", "stubborn"}}, nil, nil)
		wantError(t, err, context.DeadlineExceeded)
	})
	t.Run("Run reports broken input", func(t *testing.T) {
		r := r
		r.stdin = io.MultiReader(strings.NewReader("half"), iotest.ErrReader(io.ErrUnexpectedEOF))
		_, _, err := r.run(t, "cat")
		wantError(t, err, io.ErrUnexpectedEOF)
	})
	t.Run("Sweep kills", func(t *testing.T) {
		box := r.start(t, "stubborn")
		must(t, r.engine.Sweep(t.Context()))
		wantExit(t, box.Wait(), killed)
	})
}
