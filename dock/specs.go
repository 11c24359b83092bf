package dock

import (
	"context"
	"errors"
	"slices"
	"time"

	"sleevedock/dock/api"
	"sleevedock/dock/link"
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
	return nil, &api.Error{Code: link.CodeInvalidSpec, Message: "the spec is not valid: " + first.String(), Remedy: "correct it and run `dock apply` again"}
}

// apply stores a spec from this machine, and then starts to converge on it.
func (d *Dock) apply(ctx context.Context, request api.ApplyRequest) (applied *stack, err error) {
	desired, fault := parseSpec(request.Filename, request.Source)
	if fault != nil {
		return nil, fault
	}
	err = d.change(ctx, func(ctx context.Context) error {
		applied, err = d.store(ctx, revision{spec: desired, source: request.Source}, request.Now)
		return err
	})
	return applied, err
}

// store is a change: the caller holds d.changing.
func (d *Dock) store(ctx context.Context, wanted revision, now bool) (*stack, error) {
	name, managed := wanted.spec.Name, wanted.version > 0
	if err := d.checkPolicy(wanted.spec); err != nil {
		return nil, err
	}
	s, err := d.claim(name, managed)
	if err != nil {
		return nil, err
	}
	if wanted.appliedAt = time.Now(); s != nil {
		wanted.appliedAt = s.unchangedSince(wanted)
	}
	record := state.Stack{Name: name, Source: wanted.source, AppliedAt: wanted.appliedAt, Version: wanted.version, Unscheduled: wanted.unscheduled}
	if err := d.db.PutStack(ctx, record); err != nil {
		return nil, err
	}
	d.log.Info("spec applied", "stack", name)
	if s != nil {
		s.apply(wanted, d.keyring(), now)
		return s, nil
	}
	s = d.newStack(name, managed)
	s.apply(wanted, d.keyring(), false)
	d.register(s)
	return s, nil
}

var errLocalStack = &api.Error{Code: link.CodeLocalName, Message: "a stack of this name was applied on the dock's machine, and is not overwritten", Remedy: "rename the spec, or run `dock remove --purge` there, which deletes its workspace"}

// claim returns the stack of a name, or nil, if the caller may change it. Neither
// the console nor this machine's commands change the other's stacks.
func (d *Dock) claim(name string, forConsole bool) (*stack, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch s := d.stacks[name]; {
	case d.leaving[name] != nil:
		return nil, &api.Error{Message: "stack " + name + " is being removed, after its calls in flight", Remedy: "try again in a moment"}
	case s == nil || s.managed == forConsole:
		return s, nil
	case forConsole:
		return nil, errLocalStack
	}
	return nil, &api.Error{Message: "stack " + name + " belongs to the console", Remedy: "change it there, use another name, or leave the console with `dock unpair`"}
}

// restore starts a stored stack. One whose spec does not parse is kept, as failed.
func (d *Dock) restore(record state.Stack) {
	restored := d.newStack(record.Name, record.Version > 0)
	if desired, fault := parseSpec(record.Name+".yaml", record.Source); fault != nil {
		restored.now.fault = fault
	} else {
		restored.apply(revision{spec: desired, source: record.Source, appliedAt: record.AppliedAt, version: record.Version, unscheduled: record.Unscheduled}, d.keyring(), false)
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
// that an earlier remove kept.
func (d *Dock) remove(ctx context.Context, name string, request api.RemoveRequest) error {
	var gone <-chan error
	err := d.change(ctx, func(ctx context.Context) (err error) {
		gone, err = d.discard(ctx, name, false, request.Purge)
		return err
	})
	if err != nil {
		return err
	}
	defer d.retryRefused()
	return <-gone
}

// discard forgets a stack, and stops it in the background so that other changes
// do not wait for its calls. It is a change: the caller holds d.changing.
func (d *Dock) discard(ctx context.Context, name string, forConsole, purge bool) (gone <-chan error, err error) {
	if _, err := d.claim(name, forConsole); err != nil {
		return nil, err
	}
	removed, unknown := d.stack(name)
	if unknown != nil {
		removed = d.newStack(name, forConsole) // holds the name while the workspace goes
	} else if err := d.db.DeleteStack(ctx, name); err != nil {
		return nil, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.stacks, name)
	d.leaving[name] = removed
	endSessions := d.door.Tokens.Retire(name)
	result := make(chan error, 1)
	d.background.Go(func() {
		removed.stop(drainTime, true)
		endSessions()
		outcome := unknown
		if purge {
			if found, err := d.purge(ctx, name); found || err != nil {
				outcome = err
			}
		}
		d.mu.Lock()
		delete(d.leaving, name)
		d.mu.Unlock()
		result <- outcome
	})
	return result, nil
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
