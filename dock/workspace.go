package dock

import (
	"context"
	"errors"
	"io"
	"strings"
	"time"

	"sleevedock/dock/api"
	"sleevedock/dock/spec"
	"sleevedock/sandbox"
	"sleevedock/sandbox/packages"
)

// tidyTime is how long the guest of an interrupted copy gets to clear up.
const tidyTime = 2 * time.Second

func (s *stack) workspaceMount(access spec.Access) sandbox.Mount {
	return sandbox.Mount{Volume: s.volume, Path: sandbox.Workspace, ReadOnly: access == spec.ReadOnly}
}

// copyIn ends a copy that is interrupted by ending its input: a guest that is
// killed would leave its half-written file behind.
func (s *stack) copyIn(ctx context.Context, path string, archive io.Reader) error {
	ctx, cancel := s.within(ctx)
	defer cancel()
	input, feed := io.Pipe()
	defer input.Close()
	go func() {
		_, _ = io.Copy(feed, archive) // the guest notices an archive that stops short
		feed.Close()
	}()
	running, kill := context.WithCancel(context.WithoutCancel(ctx))
	defer kill()
	defer context.AfterFunc(ctx, func() {
		feed.Close()
		time.AfterFunc(tidyTime, kill)
	})()
	return s.transfer(running, spec.ReadWrite, []string{"in", path}, input, io.Discard)
}

func (s *stack) copyOut(ctx context.Context, path string, archive io.Writer) error {
	ctx, cancel := s.within(ctx)
	defer cancel()
	return s.transfer(ctx, spec.ReadOnly, []string{"out", path}, strings.NewReader(""), archive)
}

func (s *stack) guestImage(ctx context.Context) (string, error) {
	launch, err := s.Packages.Prepare(ctx, packages.Request{Command: packages.Sleeve()})
	return launch.Image, err
}

func (s *stack) workspaceSize(ctx context.Context) (int64, error) {
	done, err := s.visit()
	if err != nil {
		return 0, err
	}
	defer done()
	ctx, cancel := s.within(ctx)
	defer cancel()
	image, err := s.guestImage(ctx)
	if err != nil {
		return 0, err
	}
	return sandbox.VolumeSize(ctx, s.Engine, image, s.volume)
}

// visit holds off the end of stop, and so a purge, while a guest is in the workspace.
func (s *stack) visit() (done func(), err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.alive.Err() != nil {
		return nil, context.Cause(s.alive)
	}
	s.background.Add(1)
	return s.background.Done, nil
}

// transfer reaches the workspace through a guest with no keys and no network,
// so whatever the sleeve has planted there can lead nowhere.
func (s *stack) transfer(ctx context.Context, access spec.Access, args []string, in io.Reader, out io.Writer) error {
	done, err := s.visit()
	if err != nil {
		return err
	}
	defer done()
	image, err := s.guestImage(ctx)
	if err != nil {
		return err
	}
	policy := sandbox.Policy{
		Name:   s.name + "/cp",
		Image:  image,
		Mounts: []sandbox.Mount{s.workspaceMount(access)},
		Limits: sandbox.DefaultLimits,
	}
	var complaint strings.Builder
	program := sandbox.Program{Args: append([]string{sandbox.GuestPath, "cp"}, args...), Stderr: &complaint}
	err = sandbox.Run(ctx, s.Engine, policy, program, in, out)
	if _, exited := errors.AsType[*sandbox.ExitError](err); exited && complaint.Len() > 0 {
		return &api.Error{Message: strings.TrimSpace(complaint.String())}
	}
	return err
}
