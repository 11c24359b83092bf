package dock

import (
	"context"
	"io"
	"slices"
	"sync"

	"sleevedock/dock/spec"
	"sleevedock/mcpclient"
	"sleevedock/sandbox"
	"sleevedock/sandbox/packages"
)

// launch installs what the server needs, if that is not done, and starts its container.
func (s *server) launch(ctx context.Context) (mcpclient.Process, error) {
	prepared, err := s.prepare(ctx)
	if err != nil {
		return nil, err
	}
	for _, gone := range s.previous {
		select {
		case <-gone:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}

	wanted := s.plan.container
	stderr := s.logWriter()
	policy := sandbox.Policy{Name: s.stack.name + "/" + s.name, Image: prepared.Image, Mounts: prepared.Mounts, Limits: wanted.limits}
	program := sandbox.Program{
		Args:    slices.Concat(prepared.Args, wanted.args),
		Env:     slices.Concat(prepared.Env, wanted.env),
		Stderr:  stderr,
		Network: s.stack.dialer.Gate(wanted.egress, nil),
	}
	if wanted.workspace != spec.NoAccess {
		policy.Mounts = append(slices.Clone(policy.Mounts), workspaceMount(s.stack.name, wanted.workspace))
		program.Dir = sandbox.Workspace
	}
	position := s.stack.logs.position()
	running, err := sandbox.Start(ctx, s.stack.engine, policy, program)
	if err != nil {
		return nil, err
	}
	return s.watch(running, stderr, position), nil
}

func (s *server) prepare(ctx context.Context) (packages.Launch, error) {
	wanted := s.plan.container
	if wanted.command == nil {
		runtime, err := s.stack.images.Sleeve(ctx)
		return packages.Launch{Image: runtime.Image, Env: runtime.Env, Args: []string{sandbox.GuestPath, "tools"}}, err
	}
	defer s.showInstall(nil)
	return s.stack.packages.Prepare(ctx, packages.Request{
		Command:        *wanted.command,
		InstallScripts: wanted.installScripts,
		Progress:       func(line string) { s.showInstall(&line) },
	})
}

func (s *server) showInstall(line *string) {
	s.installing.Store(line)
	s.stack.changed.raise()
}

// A process is a running container whose end comes with its last words.
type process struct {
	*sandbox.Sandbox
	wait func() error
}

func (p process) Wait() error { return p.wait() }

func (s *server) watch(running *sandbox.Sandbox, stderr io.Closer, position int64) process {
	return process{running, sync.OnceValue(func() error {
		err := running.Wait()
		stderr.Close()
		return &stoppedError{cause: err, lastWords: s.stack.logs.tail(position, s.name)}
	})}
}

// A stoppedError is the end of a server's program; cause is nil after exit status 0.
type stoppedError struct {
	cause     error
	lastWords string
}

func (e *stoppedError) Unwrap() error { return e.cause }

func (e *stoppedError) Error() string {
	text := "exit status 0"
	if e.cause != nil {
		text = e.cause.Error()
	}
	if e.lastWords != "" {
		text += "; its last output:\n" + e.lastWords
	}
	return text
}
