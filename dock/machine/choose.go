package machine

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"

	"sleevedock/dock/api"
	"sleevedock/sandbox"
)

// A kind is one way of running containers.
type kind struct {
	name     string
	open     func(context.Context, Options) (sandbox.Engine, error)
	diagnose func(context.Context) []sandbox.Finding
}

// candidates returns the engine that is asked for or recorded, else all, best first.
func candidates(options Options) ([]kind, error) {
	if len(kinds) == 0 {
		return nil, &api.Error{Message: "a dock runs only on Linux", Remedy: "start it on a Linux machine"}
	}
	wanted := cmp.Or(options.Config.Engine, options.Recorded)
	if wanted == "" {
		return kinds, nil
	}
	var names []string
	for _, k := range kinds {
		if k.name == wanted {
			return []kind{k}, nil
		}
		names = append(names, k.name)
	}
	return nil, &api.Error{
		Message: fmt.Sprintf("there is no engine named %q", wanted),
		Remedy:  "DOCK_ENGINE, and `engine` in config.yaml, take " + strings.Join(names, " or "),
	}
}

// chooseEngine returns a swept engine. One that is new to this dock must pass the probe.
func chooseEngine(ctx context.Context, options Options) (sandbox.Engine, error) {
	choices, err := candidates(options)
	if err != nil {
		return nil, err
	}
	var left sandbox.Engine
	if options.Recorded != "" && choices[0].name != options.Recorded {
		if left, err = leave(ctx, options); err != nil {
			return nil, err
		}
	}
	var failures []string
	for _, k := range choices {
		engine, err := k.start(ctx, options)
		if err == nil && k.name != options.Recorded {
			err = sandbox.Probe(ctx, engine)
		}
		if err == nil && left != nil {
			if err := empty(ctx, left); err != nil {
				options.Log.Warn("the last engine still holds images or packages", "engine", left.Name(), "error", err)
			}
		}
		if err == nil || ctx.Err() != nil {
			return engine, ctx.Err()
		}
		failures = append(failures, fmt.Sprintf("\n  %s: %v", k.name, err))
	}
	return nil, &api.Error{Message: "containers cannot be started:" + strings.Join(failures, ""), Remedy: "`dock doctor` says what this machine lacks"}
}

func (k kind) start(ctx context.Context, options Options) (sandbox.Engine, error) {
	engine, err := k.open(ctx, options)
	if err != nil {
		return nil, err
	}
	return engine, engine.Sweep(ctx)
}

// leave returns the recorded engine, or refuses a change that would strand a workspace in it.
func leave(ctx context.Context, options Options) (sandbox.Engine, error) {
	stay := "keep to " + options.Recorded + ": unset DOCK_ENGINE, and `engine` in config.yaml"
	options.Config.Engine = ""
	recorded, err := candidates(options)
	if err != nil {
		return nil, err
	}
	var stacks []string
	engine, err := recorded[0].start(ctx, options)
	if err == nil {
		stacks, err = Workspaces(ctx, engine)
	}
	if err != nil {
		return nil, &api.Error{Message: fmt.Sprintf("this dock's workspaces are in the %s engine, which does not answer: %v", options.Recorded, err), Remedy: stay}
	}
	if len(stacks) > 0 {
		return nil, &api.Error{
			Message: fmt.Sprintf("the engine cannot be changed while %s holds the workspaces of: %s", options.Recorded, strings.Join(stacks, ", ")),
			Remedy:  stay + ". To move, copy their files out with `dock cp`, and run `dock remove --purge` on each",
		}
	}
	return engine, nil
}

// empty removes the packages and images of an engine that holds no workspace.
func empty(ctx context.Context, engine sandbox.Engine) error {
	volumes, volumesErr := engine.Volumes(ctx)
	images, err := engine.Images(ctx)
	for _, volume := range volumes {
		err = errors.Join(err, engine.RemoveVolume(ctx, volume))
	}
	for _, image := range images {
		err = errors.Join(err, engine.RemoveImage(ctx, image))
	}
	return errors.Join(volumesErr, err)
}

// shortID makes the label of a dock's containers.
func shortID(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:6])
}
