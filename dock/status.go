package dock

import (
	"bytes"
	"cmp"
	"context"
	"reflect"
	"slices"
	"time"

	"sleevedock/dock/api"
	"sleevedock/dock/link"
	"sleevedock/dock/schedule"
	"sleevedock/mcpclient"
)

func (d *Dock) status() api.Status {
	status := api.Status{
		Version:     api.StatusVersion,
		Engine:      d.Engine.Name(),
		Home:        d.home.dir,
		Fingerprint: d.identity.Public().Fingerprint(),
		Listen:      d.listenURL(),
		Pairing:     d.pairingStatus(),
		Stacks:      []api.StackStatus{},
	}
	status.Unenforced = checkup(d.Engine.Shortfalls()...).Checks
	for _, s := range d.allStacks() {
		status.Stacks = append(status.Stacks, s.status())
	}
	return status
}

func (s *stack) status() api.StackStatus {
	s.mu.Lock()
	defer s.mu.Unlock()
	status := api.StackStatus{Name: s.name, Console: s.managed, Servers: []api.ServerStatus{}}
	if fault := s.now.fault; fault != nil {
		status.State, status.Detail, status.Remedy, status.Code = api.StackFailed, fault.Message, fault.Remedy, fault.Code
		return status
	}
	servers := make([]api.ServerStatus, len(s.now.servers))
	for i, server := range s.now.servers {
		servers[i] = server.status()
		size := s.path.Size(server.name)
		servers[i].Tools, servers[i].Listed, servers[i].Tokens = size.Tools, size.Listed, size.Tokens
		servers[i].Warnings = s.path.Warnings(server.name)
		if err := server.published.ListErr; err != nil {
			servers[i].Warnings = append(slices.Clone(servers[i].Warnings), "its older list of tools is in use: "+server.quote(err))
		}
	}
	status.Sleeve, status.Servers = servers[0], servers[1:]
	for i, server := range s.now.spec.Servers {
		status.Servers[i].From = cmp.Or(server.SharedFrom, "spec")
		if server.OAuth != nil {
			status.Servers[i].SignIn = &api.SignIn{Consent: !server.OAuth.ClientCredentials}
		}
	}
	if model := s.now.spec.Model; model != nil {
		status.Model = model.Name
	}
	if fault := cmp.Or(s.policyFault(), s.advise(s.now.keyFault()), s.notifyFault.Load()); fault != nil {
		status.Detail, status.Remedy, status.Code = fault.Message, fault.Remedy, cmp.Or(fault.Code, link.CodeFault)
	}
	if s.clock.schedule != nil {
		status.NextRun = schedule.Next(*s.clock.schedule, time.Now())
	}
	status.Running, status.SpecWaits = s.endHold != nil, !bytes.Equal(s.wanted.source, s.now.source)
	status.Approvals = len(s.path.Approvals())

	switch {
	case slices.ContainsFunc(servers, underWay):
		status.State = api.StackStarting
	case faulty(status.Sleeve):
		status.State = api.StackFailed
	case status.Detail != "" || slices.ContainsFunc(servers, faulty):
		status.State = api.StackDegraded
	default:
		status.State = api.StackReady
	}
	return status
}

func underWay(server api.ServerStatus) bool { return server.State.UnderWay() }

func faulty(server api.ServerStatus) bool {
	return server.State == api.ServerRetrying || server.State == api.ServerNeedsSignIn || server.State == api.ServerFailed
}

// status describes the server as it was last published. The caller holds the stack's lock.
func (s *server) status() api.ServerStatus {
	status := api.ServerStatus{Name: s.name}
	switch progress := s.installing.Load(); {
	case s.plan.off:
		status.State = api.ServerOff
	case s.plan.fault != nil:
		status.State, status.Detail, status.Remedy = api.ServerFailed, s.plan.fault.Message, s.plan.fault.Remedy
		status.Code = cmp.Or(s.plan.fault.Code, link.CodeFault)
	case progress != nil:
		status.State, status.Detail = api.ServerInstalling, *progress
	case s.published.State == mcpclient.Starting && s.awaitsPrevious():
		status.State, status.Detail = api.ServerStarting, "waiting for calls in flight to end"
	default:
		status.State = serverStates[s.published.State]
		if faulty(status) && s.published.Err != nil {
			fault := s.diagnose(s.published.Err)
			status.Detail, status.Remedy, status.Code = fault.Message, fault.Remedy, fault.Code
		} else if stop := s.recentStop(); stop != nil {
			fault := s.diagnose(stop)
			status.Detail, status.Remedy = "restarted at "+stop.at.Format(time.TimeOnly)+" after: "+fault.Message, fault.Remedy
		}
	}
	s.describeAdvisories(&status)
	s.describeChanges(&status)
	if launched := s.launched.Load(); launched != nil {
		status.Version = s.masker.Mask(launched.Version)
		s.hosts.describe(&status, s.plan.container.egress)
	}
	return status
}

var serverStates = map[mcpclient.State]api.ServerState{
	mcpclient.Starting:    api.ServerStarting,
	mcpclient.Idle:        api.ServerIdle,
	mcpclient.Ready:       api.ServerReady,
	mcpclient.Retrying:    api.ServerRetrying,
	mcpclient.NeedsSignIn: api.ServerNeedsSignIn,
	mcpclient.Failed:      api.ServerFailed,
}

func ignoreStatus(api.StackStatus) error { return nil }

// settle sends the stack's status as it changes, until nothing is starting.
func (s *stack) settle(ctx context.Context, send func(api.StackStatus) error) error {
	ctx, cancel := s.within(ctx)
	defer cancel()
	var sent api.StackStatus
	for {
		changed := s.changed.next()
		if status := s.status(); !reflect.DeepEqual(status, sent) {
			if err := send(status); err != nil {
				return err
			}
			sent = status
		}
		if sent.State != api.StackStarting {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
