// Package guest is the first process of every container.
//
// [Init] connects to the dock, runs the one program that the dock sends, and
// carries that program's lookups and connections out. It enforces nothing: the
// engine confines the container, and the dock decides what is reached.
// [Probe] checks the confinement from inside.
package guest

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"
	"runtime"
	"sync"

	"golang.org/x/sys/unix"

	"sleevedock/sandbox/wire"
)

// Init serves the dock until the control stream ends. The caller must then
// exit, which ends the guest's goroutines and every process in the container.
func Init() error {
	if os.Getpid() != 1 {
		return errors.New("this program runs inside a sandbox, and the dock starts it")
	}
	if err := harden(); err != nil {
		return err
	}
	control, err := open(wire.Hello{Kind: wire.Control})
	if err != nil {
		return err
	}
	stdin, err := openPipe(wire.Stdin)
	if err != nil {
		return err
	}
	stdout, err := openPipe(wire.Stdout)
	if err != nil {
		return err
	}
	stderr, err := open(wire.Hello{Kind: wire.Stderr})
	if err != nil {
		return err
	}
	var names aliases
	if err := serveDNS(&names, stderr); err != nil {
		return err
	}
	launch, err := wire.Receive[wire.Launch](control, wire.MaxFromDock)
	if err != nil {
		return err
	}
	for _, listed := range launch.Listed {
		if err := names.list(listed); err != nil {
			fmt.Fprintf(stderr, "dock-guest: %s cannot be reached: %v\n", listed.Address, err)
		}
	}
	pid, err := spawn(launch, stdin, stdout, stderr)
	if err != nil {
		return wire.Send(control, wire.Launched{Error: fmt.Sprintf("%.500s", err), NotFound: errors.Is(err, errNotFound)})
	}
	if err := wire.Send(control, wire.Launched{}); err != nil {
		return err
	}
	go func() {
		// The guest outlives the program, to pass on what that last wrote.
		exit := reap(pid)
		names.drain()
		_ = wire.Send(control, exit)
	}()
	for {
		switch order, err := wire.Receive[wire.Order](control, wire.MaxFromDock); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case order.Stop:
			_ = unix.Kill(-pid, unix.SIGTERM) // it may have ended already
		case order.File != nil:
			if err := put(*order.File); err != nil {
				// Left with the old file, the program would go on failing.
				fmt.Fprintf(stderr, "dock-guest: replacing %s: %v\n", order.File.Path, err)
				_ = unix.Kill(-pid, unix.SIGKILL)
			}
		}
	}
}

// open starts a stream to the dock.
func open(hello wire.Hello) (*net.UnixConn, error) {
	stream, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: wire.Socket})
	if err != nil {
		return nil, err
	}
	if err := wire.Send(stream, hello); err != nil {
		stream.Close()
		return nil, err
	}
	return stream, nil
}

// openPipe gives the dock one end of a pipe and returns the program's, so no relay stands between them.
func openPipe(kind wire.Kind) (*os.File, error) {
	stream, err := open(wire.Hello{Kind: kind, Pipe: true})
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	docks, programs, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	if kind == wire.Stdin {
		docks, programs = programs, docks
	}
	defer docks.Close()
	return programs, wire.SendPipe(stream, docks)
}

// harden protects the guest from a program that runs as the same user.
func harden() error {
	// The program can then neither trace the guest nor take its descriptors.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return fmt.Errorf("turning tracing off: %w", err)
	}
	// Caught and dropped, since the program would inherit an ignored signal.
	signal.Notify(make(chan os.Signal, 1), unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGABRT, unix.SIGTERM)
	reserveThreads()
	return nil
}

// reserveThreads makes now the threads that the guest will need. Go crashes when
// it cannot have one, as at the process limit, but never gives an idle one back.
func reserveThreads() {
	// One runs Go code, one polls, one reaps and one waits for signals.
	// The rest stand in for any that is slow to return from a system call.
	const threads = 10
	runtime.GOMAXPROCS(1)
	var held, released sync.WaitGroup
	held.Add(threads)
	for range threads {
		released.Go(func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			held.Done()
			held.Wait()
		})
	}
	released.Wait()
}
