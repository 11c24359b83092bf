package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
	"unicode/utf8"

	"sleevedock/sandbox/wire"
)

const (
	launchTimeout = 30 * time.Second // from a running container to a running program
	stopGrace     = 2 * time.Second  // from SIGTERM to SIGKILL
)

// ErrNotFound is the error for a program that its container does not hold.
var ErrNotFound = errors.New("no such program in the sandbox")

// A Program is what runs in a container.
type Program struct {
	Args    []string  // Args[0] is looked up in Env's PATH
	Env     []string  // the last of a name wins; PATH and HOME have defaults
	Dir     string    // default: [Home]
	Stderr  io.Writer // nil: discarded. Wait and Close wait for a write in progress.
	Network Network   // nil: none
	File    *File     // nil: none
}

// A File is text that a program finds at a path under /tmp, which is kept in memory.
type File = wire.File

func (p Program) check() error {
	if len(p.Args) == 0 {
		return errors.New("no program is named")
	}
	for _, text := range slices.Concat(p.Args, p.Env, []string{p.Dir}) {
		if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
			return errors.New("an argument or variable holds a NUL or is not UTF-8")
		}
	}
	return nil
}

// A channel is a stream, or the pipe that took its place.
type channel interface {
	io.ReadWriteCloser
	SetReadDeadline(time.Time) error
	SetWriteDeadline(time.Time) error
}

// A Sandbox is a running program. It must be closed, even once it has ended.
type Sandbox struct {
	container                      Container
	control, stdin, stdout, stderr channel

	tasks       sync.WaitGroup
	stopNetwork context.CancelFunc
	ended       chan struct{}
	exit        error // set before ended is closed

	closing  sync.Once
	closeErr error
}

// Start runs program in a new container. The context bounds the start only.
func Start(ctx context.Context, engine Engine, policy Policy, program Program) (*Sandbox, error) {
	s, err := start(ctx, engine, policy, program)
	if err != nil {
		return nil, fmt.Errorf("starting %s: %w", policy.Name, err)
	}
	return s, nil
}

func start(ctx context.Context, engine Engine, policy Policy, program Program) (*Sandbox, error) {
	if err := program.check(); err != nil {
		return nil, err
	}
	policy.Limits = policy.Limits.orDefault()
	launch := wire.Launch{Args: program.Args, Env: program.Env, Dir: program.Dir, File: program.File}
	// Adding addresses costs Docker a second container, so it is not done in vain.
	if program.Network != nil && program.Network.Open() {
		policy.Addresses = []netip.Addr{wire.Aliases.Addr()}
		for _, address := range program.Network.Addresses() {
			policy.Addresses = append(policy.Addresses, address)
			launch.Listed = append(launch.Listed, wire.Listed{Address: address, Ports: program.Network.Ports(address.String())})
		}
	}
	container, err := engine.Run(ctx, policy)
	if err != nil {
		return nil, err
	}
	networkCtx, stopNetwork := context.WithCancel(context.WithoutCancel(ctx))
	s := &Sandbox{container: container, stopNetwork: stopNetwork, ended: make(chan struct{})}

	ctx, cancel := context.WithTimeoutCause(ctx, launchTimeout, fmt.Errorf("the guest did not answer in %v", launchTimeout))
	defer cancel()
	// Removing the container fails whatever launch is waiting for.
	keep := context.AfterFunc(ctx, func() { _ = container.Remove() })
	err = s.launch(launch)
	if !keep() {
		err = context.Cause(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, s.release())
	}
	s.tasks.Go(func() { serveNetwork(networkCtx, container, program.Network) })
	s.tasks.Go(func() { s.watch(program.Stderr) })
	return s, nil
}

// launch takes the guest's four fixed streams and has it run the program.
func (s *Sandbox) launch(program wire.Launch) (err error) {
	for _, fixed := range []struct {
		kind   wire.Kind
		stream *channel
	}{{wire.Control, &s.control}, {wire.Stdin, &s.stdin}, {wire.Stdout, &s.stdout}, {wire.Stderr, &s.stderr}} {
		if *fixed.stream, err = s.accept(fixed.kind); err != nil {
			return err
		}
	}
	if err := wire.Send(s.control, program); err != nil {
		return fmt.Errorf("the guest's control stream: %w", err)
	}
	launched, err := wire.Receive[wire.Launched](s.control, wire.MaxFromGuest)
	switch {
	case err != nil:
		return fmt.Errorf("the guest's control stream: %w", err)
	case launched.NotFound:
		return fmt.Errorf("%q: %w", program.Args[0], ErrNotFound)
	case launched.Error != "":
		return fmt.Errorf("running %q: %q", program.Args[0], launched.Error)
	}
	return nil
}

func (s *Sandbox) accept(kind wire.Kind) (channel, error) {
	stream, err := s.container.Accept()
	if err != nil {
		return nil, err
	}
	hello, err := wire.Receive[wire.Hello](stream, wire.MaxFromGuest)
	if err == nil && hello.Kind == kind && !hello.Pipe {
		return stream, nil
	}
	defer stream.Close()
	if err != nil {
		return nil, fmt.Errorf("the guest's %s stream: %w", kind, err)
	}
	if hello.Kind != kind {
		return nil, fmt.Errorf("the guest did not open its %s stream: use the dock-guest that was built with this dock", kind)
	}
	pipe, err := wire.ReceivePipe(stream)
	if err != nil {
		return nil, fmt.Errorf("the guest's %s stream: %w", kind, err)
	}
	return pipe, nil
}

// watch passes stderr on until the program has ended, and records how it did.
func (s *Sandbox) watch(stderr io.Writer) {
	defer close(s.ended)
	var copying sync.WaitGroup
	defer copying.Wait()
	copying.Go(func() {
		if stderr != nil {
			_, _ = io.Copy(stderr, s.stderr)
		}
		// A writer that fails must not stall the program.
		_, _ = io.Copy(io.Discard, s.stderr)
	})

	exit, err := wire.Receive[wire.Exit](s.control, wire.MaxFromGuest)
	if err != nil {
		// The guest is dead or makes no sense. Either way the program is killed.
		exit = wire.Exit{Signal: uint8(syscall.SIGKILL)}
		defer func() { _ = s.container.Remove() }() // Close reports the error
	}
	s.exit = exitError(exit, s.container)
}

// Read reads the program's stdout.
func (s *Sandbox) Read(p []byte) (int, error) { return s.stdout.Read(p) }

// Write writes to the program's stdin.
func (s *Sandbox) Write(p []byte) (int, error) { return s.stdin.Write(p) }

// SetWriteDeadline bounds Write, as on a [net.Conn].
func (s *Sandbox) SetWriteDeadline(t time.Time) error { return s.stdin.SetWriteDeadline(t) }

// Replace puts a file in the container in one step. A program whose file cannot be written is killed.
func (s *Sandbox) Replace(file File) error { return wire.Send(s.control, wire.Order{File: &file}) }

// CloseWrite ends the program's stdin.
func (s *Sandbox) CloseWrite() error { return s.stdin.Close() }

// Wait returns nil or an [*ExitError] once the program has ended and its stderr
// has been written in full. Processes that it leaves behind are killed.
func (s *Sandbox) Wait() error {
	<-s.ended
	return s.exit
}

// Close ends stdin and sends SIGTERM, kills what still runs after a short
// grace, and removes the container. It may be called more than once.
func (s *Sandbox) Close() error {
	s.closing.Do(func() {
		// These fail only if the guest has gone or is stuck, which release covers.
		_ = s.stdin.Close()
		_ = s.control.SetWriteDeadline(time.Now().Add(stopGrace))
		_ = wire.Send(s.control, wire.Order{Stop: true})
		select {
		case <-s.ended:
		case <-time.After(stopGrace):
		}
		s.closeErr = s.release()
	})
	return s.closeErr
}

// kill is Close with no warning, so the program never sees its stdin end.
func (s *Sandbox) kill() {
	s.closing.Do(func() { s.closeErr = s.release() })
}

func (s *Sandbox) release() error {
	err := s.container.Remove()
	s.stopNetwork()
	if s.stderr != nil {
		// What a killed program last wrote may not have been read yet.
		_ = s.stderr.SetReadDeadline(time.Now().Add(stopGrace))
		defer s.stderr.Close()
	}
	for _, stream := range []channel{s.control, s.stdin, s.stdout} {
		if stream != nil {
			stream.Close()
		}
	}
	s.tasks.Wait()
	return err
}
