package dock

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"sleevedock/dock/api"
	"sleevedock/dock/machine"
	"sleevedock/dock/spec"
	"sleevedock/dock/state"
)

func parseSpec(filename string, source []byte) (*spec.Spec, *api.Error) {
	parsed, problems := spec.Parse(filename, source)
	if parsed != nil {
		return parsed, nil
	}
	first := problems[slices.IndexFunc(problems, func(p spec.Problem) bool { return !p.Warning })]
	return nil, &api.Error{Message: "the spec is not valid: " + first.String(), Remedy: "correct it and run `dock apply` again"}
}

// apply stores a spec and then starts to converge on it.
func (d *Dock) apply(ctx context.Context, request api.ApplyRequest) (applied *stack, err error) {
	desired, fault := parseSpec(request.Filename, request.Source)
	if fault != nil {
		return nil, fault
	}
	err = d.change(ctx, func(ctx context.Context) error {
		if err := d.checkNotLeaving(desired.Name); err != nil {
			return err
		}
		wanted := revision{desired, request.Source, time.Now()}
		known, unknown := d.stack(desired.Name)
		if unknown == nil {
			wanted.appliedAt = known.unchangedSince(wanted)
		}
		if err := d.db.PutStack(ctx, state.Stack{Name: desired.Name, Source: wanted.source, AppliedAt: wanted.appliedAt}); err != nil {
			return fmt.Errorf("storing the spec of %s: %w", desired.Name, err)
		}
		d.log.Info("spec applied", "stack", desired.Name)
		if applied = known; unknown == nil {
			applied.apply(wanted, d.keyring(), request.Now)
			return nil
		}
		applied = newStack(d.services, desired.Name)
		applied.apply(wanted, d.keyring(), false)
		d.register(applied)
		return nil
	})
	return applied, err
}

// restore starts a stored stack. One whose spec does not parse is kept, as failed.
func (d *Dock) restore(record state.Stack) {
	restored := newStack(d.services, record.Name)
	if desired, fault := parseSpec(record.Name+".yaml", record.Source); fault != nil {
		restored.now.fault = fault
	} else {
		restored.apply(revision{desired, record.Source, record.AppliedAt}, d.keyring(), false)
	}
	d.register(restored)
}

func (d *Dock) register(s *stack) {
	if err := s.path.Recall(context.Background()); err != nil {
		d.log.Warn("earlier calls whose outcome is unknown are forgotten", "stack", s.name, "error", err)
	}
	s.start()
	d.mu.Lock()
	defer d.mu.Unlock()
	d.stacks[s.name] = s
}

// remove stops a stack. With Purge it also deletes the workspace, even one
// that an earlier remove kept. Other changes do not wait for its calls to end.
func (d *Dock) remove(ctx context.Context, name string, request api.RemoveRequest) error {
	var removed *stack
	var unknown error
	err := d.change(ctx, func(ctx context.Context) error {
		if err := d.checkNotLeaving(name); err != nil {
			return err
		}
		if removed, unknown = d.stack(name); unknown != nil {
			removed = newStack(d.services, name) // holds the name while the workspace goes
		} else if err := d.db.DeleteStack(ctx, name); err != nil {
			return fmt.Errorf("forgetting the spec of %s: %w", name, err)
		}
		d.removals.Add(1)
		d.mu.Lock()
		defer d.mu.Unlock()
		delete(d.stacks, name)
		d.leaving[name] = removed
		return nil
	})
	if err != nil {
		return err
	}
	defer d.removals.Done()
	defer func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		delete(d.leaving, name)
	}()
	removed.stop(drainTime, true)
	if request.Purge {
		if purged, err := d.purge(context.WithoutCancel(ctx), name); purged || err != nil {
			return err
		}
	}
	return unknown
}

// purge deletes a stack's workspace and its runs.
func (d *Dock) purge(ctx context.Context, stack string) (found bool, err error) {
	volumes, err := d.Engine.Volumes(ctx)
	if err != nil {
		return false, err
	}
	hadRuns, err := d.db.PurgeRuns(ctx, stack)
	workspace := machine.WorkspaceVolume(stack)
	return hadRuns || slices.Contains(volumes, workspace), errors.Join(err, d.Engine.RemoveVolume(ctx, workspace))
}

func (d *Dock) checkNotLeaving(name string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.leaving[name] != nil {
		return &api.Error{Message: "stack " + name + " is being removed, after its calls in flight", Remedy: "try again in a moment"}
	}
	return nil
}
