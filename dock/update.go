package dock

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"sleevedock/dock/api"
	"sleevedock/sandbox/packages"
)

// update resolves each container's runtime and packages afresh, one at a time.
// A new resolution is kept only once its server has started on it.
func (s *stack) update(ctx context.Context, _ none, send func(api.Update) error) error {
	s.maintaining.Lock()
	defer s.maintaining.Unlock()
	ctx, cancel := s.within(ctx)
	defer cancel()
	if err := s.settle(ctx, ignoreStatus); err != nil {
		return err
	}
	for _, server := range s.current().servers {
		if server.plan.container == nil {
			continue
		}
		report := s.updateServer(ctx, server)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err := send(report); err != nil {
			return err
		}
	}
	return nil
}

func (s *stack) updateServer(ctx context.Context, old *server) api.Update {
	report, running := api.Update{Server: old.name, Result: api.UpdateFailed}, old.launched.Load()
	if running != nil {
		report.From = running.Version
	}
	candidate, err := s.Packages.Refresh(ctx, old.plan.container.request)
	if err != nil {
		report.Detail = old.masker.Mask(err.Error())
		return report
	}
	report.To = candidate.Launch.Version
	// Another stack's update may have left this server on an older install.
	if !candidate.Changed && (running == nil || reflect.DeepEqual(*running, candidate.Launch)) {
		candidate.Discard()
		report.Result = api.UpToDate
		return report
	}

	trial := s.replace(old, &candidate.Launch)
	if err = s.awaitTrial(ctx, trial); err == nil {
		err = candidate.Commit()
	}
	if err != nil {
		report.Detail = err.Error()
		if trial != nil {
			s.replace(trial, nil)
			<-trial.stopped
		}
		candidate.Discard()
		return report
	}
	trial.onTrial.Store(nil)
	report.Result = api.Updated
	return report
}

var errSuperseded = &api.Error{Message: "the stack changed during the update; run it again"}

func (s *stack) awaitTrial(ctx context.Context, trial *server) error {
	if trial == nil {
		return errSuperseded
	}
	select {
	case <-trial.client.Attempted():
	case <-ctx.Done():
		return ctx.Err()
	}
	if s.current().server(trial.name) != trial {
		return errSuperseded
	}
	if err := trial.client.Status().Err; err != nil {
		return fmt.Errorf("the new version did not start: %s", trial.diagnose(err).Message)
	}
	return nil
}

// replace restarts a server, on launch if that is not nil. It returns nil if
// the server is no longer the stack's.
func (s *stack) replace(old *server, launch *packages.Launch) *server {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.Index(s.now.servers, old)
	if i < 0 || s.alive.Err() != nil {
		return nil
	}
	s.retire(old)
	next := s.startServer(old.name, old.plan, launch)
	s.now.servers = slices.Clone(s.now.servers)
	s.now.servers[i] = next
	s.publish()
	return next
}

// prune frees the packages and images that no stored spec names. Workspaces stay.
func (d *Dock) prune(ctx context.Context) (pruned api.Pruned, err error) {
	d.maintaining.Lock()
	defer d.maintaining.Unlock()
	err = d.change(ctx, func(ctx context.Context) error {
		var keep []packages.Request
		for _, s := range d.allStacks() {
			keep = append(keep, packages.Request{Command: packages.Sleeve()})
			for _, server := range s.current().spec.Servers {
				if server.Local != nil {
					keep = append(keep, packageRequest(server.Local))
				}
			}
		}
		removed, err := d.Packages.Prune(ctx, keep)
		pruned.Removed = append([]string{}, removed...)
		return err
	})
	return pruned, err
}
