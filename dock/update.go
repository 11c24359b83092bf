package dock

import (
	"context"
	"fmt"
	"slices"

	"sleevedock/dock/api"
	"sleevedock/sandbox/packages"
)

// update resolves each of a stack's containers afresh, one install at a time.
func (d *Dock) update(ctx context.Context, s *stack, send func(api.Update) error) error {
	d.maintaining.Lock()
	defer d.maintaining.Unlock()
	ctx, cancel := s.within(ctx)
	defer cancel()
	if err := s.settle(ctx, ignoreStatus); err != nil {
		return err
	}
	done := map[string]api.Update{} // by install
	for _, server := range s.current().servers {
		var report api.Update
		switch p := server.plan; {
		case p.fault != nil:
			report = api.Update{Result: api.UpdateFailed, Detail: "it is not started: " + p.fault.Message}
		case p.container == nil:
			continue
		default:
			install := p.container.request.Key()
			if _, tried := done[install]; !tried {
				done[install] = d.updateInstall(ctx, server)
			}
			report = done[install]
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		report.Server = server.name
		if err := send(report); err != nil {
			return err
		}
	}
	return nil
}

// updateInstall refreshes what a server runs on. Installs are shared, so the
// new one is kept only once every server that ran on the old has started on it.
func (d *Dock) updateInstall(ctx context.Context, asked *server) api.Update {
	report, request := api.Update{Result: api.UpdateFailed}, asked.plan.container.request
	if running := asked.launched.Load(); running != nil {
		report.From = running.Version
	}
	request.BeforeScripts = asked.vetUpdate
	candidate, err := d.Packages.Refresh(ctx, request)
	if err != nil {
		report.Detail = asked.masker.Mask(err.Error())
		return report
	}
	defer candidate.Discard()
	if report.To = candidate.Launch.Version; !candidate.Changed {
		report.Result = api.UpToDate
		return report
	}
	if err := asked.vetUpdate(ctx, candidate.Launch.Tree); err != nil {
		report.Detail = err.Error()
		return report
	}

	var trials []*server
	for _, old := range d.usersOf(request) {
		var launch packages.Launch
		if launch, err = candidate.LaunchFor(old.plan.container.request.Command); err != nil {
			break
		}
		trial, wasDown := old.stack.replace(old, &launch)
		if trial != nil {
			trials = append(trials, trial)
		}
		if failure := old.stack.awaitTrial(ctx, trial); failure != nil && (old == asked || !wasDown) {
			err = failure
			break
		}
	}
	if err == nil {
		err = candidate.Commit()
	}
	for _, trial := range trials {
		trial.onTrial.Store(nil)
		if err != nil {
			trial.stack.replace(trial, nil)
			<-trial.stopped
		}
	}
	if err != nil {
		report.Detail = err.Error()
	} else {
		report.Result = api.Updated
	}
	return report
}

// usersOf returns the servers, of any stack, that share the install of request.
func (d *Dock) usersOf(request packages.Request) (users []*server) {
	for _, s := range d.allStacks() {
		for _, server := range s.current().servers {
			if container := server.plan.container; container != nil && container.request.Key() == request.Key() {
				users = append(users, server)
			}
		}
	}
	return users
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
		return fmt.Errorf("%s/%s did not start on the new version: %s", s.name, trial.name, trial.diagnose(err).Message)
	}
	return nil
}

// replace restarts a server, on launch if that is not nil. It returns nil if
// the server is no longer the stack's.
func (s *stack) replace(old *server, launch *packages.Launch) (next *server, wasDown bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.Index(s.now.servers, old)
	if i < 0 || s.alive.Err() != nil {
		return nil, false
	}
	s.retire(old)
	next = s.startServer(old.name, old.plan, launch)
	s.now.servers = slices.Clone(s.now.servers)
	s.now.servers[i] = next
	s.publish()
	return next, old.down()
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
