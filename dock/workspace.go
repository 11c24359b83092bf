package dock

import (
	"context"
	"errors"
	"io"
	"strings"

	"sleevedock/dock/api"
	"sleevedock/dock/spec"
	"sleevedock/sandbox"
)

func workspaceVolume(stack string) string { return "workspace-" + stack }

func workspaceMount(stack string, access spec.Access) sandbox.Mount {
	return sandbox.Mount{Volume: workspaceVolume(stack), Path: sandbox.Workspace, ReadOnly: access == spec.ReadOnly}
}

func (s *stack) copyIn(ctx context.Context, path string, archive io.Reader) error {
	return s.transfer(ctx, spec.ReadWrite, []string{"in", path}, archive, io.Discard)
}

func (s *stack) copyOut(ctx context.Context, path string, archive io.Writer) error {
	return s.transfer(ctx, spec.ReadOnly, []string{"out", path}, strings.NewReader(""), archive)
}

// transfer reaches the workspace through a guest with no keys and no network,
// so whatever the sleeve has planted there can lead nowhere.
func (s *stack) transfer(ctx context.Context, access spec.Access, args []string, in io.Reader, out io.Writer) error {
	ctx, cancel := s.within(ctx)
	defer cancel()
	runtime, err := s.images.Sleeve(ctx)
	if err != nil {
		return err
	}
	policy := sandbox.Policy{
		Name:   s.name + "/cp",
		Image:  runtime.Image,
		Mounts: []sandbox.Mount{workspaceMount(s.name, access)},
		Limits: sandbox.DefaultLimits,
	}
	var complaint strings.Builder
	program := sandbox.Program{Args: append([]string{sandbox.GuestPath, "cp"}, args...), Stderr: &complaint}
	err = sandbox.Run(ctx, s.engine, policy, program, in, out)
	if _, exited := errors.AsType[*sandbox.ExitError](err); exited && complaint.Len() > 0 {
		return &api.Error{Message: strings.TrimSpace(complaint.String())}
	}
	return err
}
