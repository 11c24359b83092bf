package dock

import (
	"cmp"
	"context"
	"io"
	"slices"
	"sync"
	"time"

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
	if err := s.admit(ctx, prepared.Tree); err != nil {
		return nil, err
	}
	for _, gone := range s.previous {
		select {
		case <-gone:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}

	s.launched.Store(&prepared)
	wanted := s.plan.container
	policy := sandbox.Policy{Name: s.stack.name + "/" + s.name, Image: prepared.Image, Mounts: prepared.Mounts, Limits: wanted.limits}
	program := sandbox.Program{
		Args:    slices.Concat(prepared.Args, wanted.args),
		Env:     slices.Concat(prepared.Env, wanted.env),
		Network: s.stack.dialer.Gate(wanted.egress, s.sawAttempt),
		Dir:     prepared.Dir,
	}
	if len(wanted.args) == 0 {
		program.Args = append(program.Args, prepared.DefaultArgs...)
	}
	if wanted.workspace != spec.NoAccess {
		policy.Mounts = append(slices.Clone(policy.Mounts), s.stack.workspaceMount(wanted.workspace))
		// An image starts in its own folder, where its relative paths mean its own code.
		program.Dir = cmp.Or(prepared.Dir, sandbox.Workspace)
	}
	held, err := s.lend(ctx, &program)
	if err != nil {
		return nil, err
	}
	stderr := s.logWriter()
	program.Stderr = stderr
	position := s.stack.logs.position()
	running, err := sandbox.Start(ctx, s.stack.Engine, policy, program)
	if err != nil {
		return nil, err
	}
	return s.watch(running, stderr, position, held), nil
}

func (s *server) prepare(ctx context.Context) (packages.Launch, error) {
	if trial := s.onTrial.Load(); trial != nil {
		return *trial, nil
	}
	request := s.plan.container.request
	if pkg := request.Command.Package; s.stack.managed && pkg.Ecosystem == packages.Image {
		// Pulls are shared, so they do not go through the stack's own dialer.
		if err := s.stack.dialer.CheckRegistry(ctx, pkg.Name); err != nil {
			return packages.Launch{}, err
		}
	}
	request.Progress = func(line string) { s.showInstall(&line) }
	defer s.showInstall(nil)
	return s.install(ctx, request)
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

func (s *server) watch(running *sandbox.Sandbox, stderr io.Closer, position int64, held lease) process {
	began, stopRenewing := time.Now(), s.keepLent(running, held)
	return process{running, sync.OnceValue(func() error {
		err := running.Wait()
		stopRenewing()
		stderr.Close()
		return s.recordStop(err, began, s.stack.logs.tail(position, s.name))
	})}
}
