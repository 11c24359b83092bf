package machine

import (
	"context"
	"fmt"
	"strings"

	"sleevedock/dock/api"
	"sleevedock/sandbox"
)

// OpenEngine returns the swept engine alone, for work on the workspaces of a dock that is stopped.
func OpenEngine(ctx context.Context, options Options) (sandbox.Engine, error) {
	return chooseEngine(ctx, options)
}

// OpenVacant returns an engine to restore a dock into. It sweeps nothing, and refuses an engine
// that has workspaces of this identity: the original may still be running on the same daemon.
func OpenVacant(ctx context.Context, options Options) (sandbox.Engine, error) {
	choices, err := candidates(options)
	if err != nil {
		return nil, err
	}
	var failures []string
	for _, k := range choices {
		var held []string
		engine, err := k.open(ctx, options)
		if err == nil {
			held, err = Workspaces(ctx, engine)
		}
		if len(held) > 0 {
			return nil, &api.Error{
				Message: fmt.Sprintf("the %s engine still holds this dock's workspaces of: %s", k.name, strings.Join(held, ", ")),
				Remedy: "restore on another machine or with DOCK_ENGINE=oci; or stop the original and remove them: " +
					"`docker volume ls --filter label=dock.id=" + shortID(options.Identity.Fingerprint()) + "` lists its volumes",
			}
		}
		if err == nil {
			err = sandbox.Probe(ctx, engine)
		}
		if err == nil || ctx.Err() != nil {
			return engine, ctx.Err()
		}
		failures = append(failures, fmt.Sprintf("\n  %s: %v", k.name, err))
	}
	return nil, &api.Error{Message: "containers cannot be started:" + strings.Join(failures, ""), Remedy: "`dock doctor` says what this machine lacks"}
}

// Workspaces names the stacks that have a workspace in engine, removed ones included.
func Workspaces(ctx context.Context, engine sandbox.Engine) (stacks []string, err error) {
	volumes, err := engine.Volumes(ctx)
	for _, volume := range volumes {
		if stack, ok := strings.CutPrefix(volume, workspacePrefix); ok {
			stacks = append(stacks, stack)
		}
	}
	return stacks, err
}
