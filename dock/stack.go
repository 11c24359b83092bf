package dock

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"sleevedock/dock/api"
	"sleevedock/dock/call"
	"sleevedock/dock/machine"
	"sleevedock/dock/runs"
	"sleevedock/dock/sleeve/model"
	"sleevedock/dock/spec"
	"sleevedock/sandbox/egress"
	"sleevedock/sealing"
)

// formerMasks bounds how many replaced or removed keys a stack goes on masking.
const formerMasks = 100

// A stack keeps one spec's sleeve and servers running.
type stack struct {
	*services
	name    string
	managed bool   // it is the console's
	trial   bool   // it only tests a server
	volume  string // its workspace
	dialer  *egress.Dialer
	path    *call.Path
	logs    *logbook
	signIns *signIns
	masker  liveMasker
	changed signal
	started chan struct{} // closed once runs can be submitted
	queue   *runs.Queue

	background  sync.WaitGroup                 // its clock, notifications, and guests that visit the workspace
	rejectedKey atomic.Pointer[sealing.Secret] // the last that the model's provider turned down
	notifyFault atomic.Pointer[api.Error]

	alive context.Context // ends when the stack stops
	end   context.CancelCauseFunc

	mu       sync.Mutex
	now      setup
	wanted   revision                // the newest applied; now lags behind it during a run
	endHold  context.CancelCauseFunc // set while a run holds the stack
	clock    clock
	halted   *api.Error // why nothing may write to the workspace
	hosts    map[string]*hostRecord
	retiring map[*server]bool // replaced, but still finishing calls
}

// A setup is what a stack converged on last. It is replaced, never changed.
type setup struct {
	revision
	fault   *api.Error // why the stored spec cannot run at all
	keys    keyring
	masks   []sealing.Mask  // of the keys
	masker  *sealing.Masker // of those and the tokens
	servers []*server       // the sleeve, then the spec's, in its order

	alive context.Context // set by hold: ends if the run must
}

func (d *Dock) newStack(name string, managed bool) *stack {
	s := &stack{
		services: d.services,
		managed:  managed,
		volume:   machine.WorkspaceVolume(name),
		dialer:   d.Dialer,
		changed:  signal{parent: &d.changed},
		name:     name,
		path:     call.NewPath(name, d.events),
		logs:     &logbook{servers: map[string][]logLine{}},
		started:  make(chan struct{}),
		now:      setup{revision: revision{spec: &spec.Spec{Name: name}}},
		signIns:  newSignIns(),
		hosts:    map[string]*hostRecord{},
		retiring: map[*server]bool{},
	}
	if managed {
		s.dialer = d.Dialer.PublicOnly(egress.Allowlist(d.config.Console.AllowPrivate))
	}
	if tested, err := d.stack(name); err == nil && tested.managed == managed {
		s.signIns = tested.signIns
	}
	s.setMasker()
	s.alive, s.end = context.WithCancelCause(context.Background())
	s.queue = s.newQueue()
	return s
}

// start lets runs begin, once the stack has its first spec.
func (s *stack) start() {
	s.startRuns()
	close(s.started)
}

func (s *stack) current() setup {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.now
}

// rekey converges on new keys. A server that holds an old one stops at once.
func (s *stack) rekey(keys keyring) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.now.fault == nil && s.alive.Err() == nil {
		s.converge(s.now.revision, keys, keepAll)
	}
	for old := range s.retiring {
		if !old.holdsOnly(keys) {
			old.cutOff()
		}
	}
}

// halt stops every container that can write to the workspace, at once. With
// nil, it lets them start again.
func (s *stack) halt(reason *api.Error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.halted == reason || s.now.fault != nil || s.alive.Err() != nil {
		return
	}
	s.halted = reason
	s.converge(s.now.revision, s.now.keys, keepAll)
	for old := range s.retiring {
		if reason != nil && old.plan.writesWorkspace() {
			old.cutOff()
		}
	}
}

// converge keeps each server whose plan is the same, if keep agrees, and
// replaces the others.
func (s *stack) converge(next revision, keys keyring, keep func(*server) bool) {
	before, desired := s.now, next.spec
	if s.managed {
		keys = keys.forConsole()
	}
	s.now = setup{revision: next, keys: keys, masks: withFormer(keys.masks(desired.KeyUses()), before.masks), masker: before.masker}
	s.joinSignIns()
	s.setMasker()
	s.dropGrants()

	place := func(name string, p plan) {
		if s.halted != nil && p.writesWorkspace() {
			p = plan{fault: s.halted}
		}
		if old := before.server(name); old != nil {
			if old.takesOver(p) && keep(old) {
				old.trust.Store(&p.trust)
				s.now.servers = append(s.now.servers, old)
				return
			}
			s.retire(old)
		}
		s.now.servers = append(s.now.servers, s.startServer(name, p, nil))
	}
	if s.trial {
		place(sleeveName, plan{off: true})
	} else {
		place(sleeveName, s.obey(planSleeve(desired), desired, nil))
	}
	for i := range desired.Servers {
		server := &desired.Servers[i]
		p := planServer(server, keys)
		p.fault = s.advise(p.fault)
		if s.managed && p.container != nil {
			p = refuseWidening(p, server.Local.Egress, desired.Egress)
		}
		if server.SharedFrom == fromWorkspace {
			p.gated = &desired.Egress
		}
		place(server.Name, s.obey(p, desired, server))
	}
	for _, old := range before.servers {
		if s.now.server(old.name) == nil {
			s.retire(old)
			s.logs.forget(old.name)
			delete(s.hosts, old.name)
		}
	}
	s.publish()
}

// withFormer goes on masking keys that were replaced or removed:
// they may still be valid, and still lie in the workspace or a server's answer.
func withFormer(masks, former []sealing.Mask) []sealing.Mask {
	known, most := map[string]bool{}, len(masks)+formerMasks
	masks = slices.DeleteFunc(append(masks, former...), func(mask sealing.Mask) bool {
		repeated := known[mask.Secret.Reveal()]
		known[mask.Secret.Reveal()] = true
		return repeated
	})
	return masks[:min(len(masks), most)]
}

func (s setup) server(name string) *server {
	for _, server := range s.servers {
		if server.name == name {
			return server
		}
	}
	return nil
}

// retire stops a server after its calls in flight. The caller holds s.mu.
func (s *stack) retire(old *server) {
	s.retiring[old] = true
	go func() {
		old.stop()
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.retiring, old)
	}()
}

// publish hands the servers' present tools to the call path. The caller holds s.mu.
func (s *stack) publish() {
	desired := s.now.spec
	config := call.Config{
		Masker: s.now.masker, MaxResultChars: desired.MaxResultChars, MaxTools: model.MaxTools,
		ApprovalTimeout: desired.ApprovalTimeout, OnApproval: s.announceApproval, OnLapse: s.announceLapse,
	}
	for i, server := range s.now.servers {
		server.update()
		entry := call.Server{Name: server.name, Client: server.client, Timeout: server.plan.timeout}
		if i == 0 {
			entry.Offers, entry.NeedsApproval = desired.OffersBuiltin, desired.BuiltinNeedsApproval
		} else {
			described := &desired.Servers[i-1]
			entry.NeedsApproval, entry.Search = described.NeedsApproval, described.ToolSearch
			entry.Guarded, entry.Blocked = described.Approve.Patterns, described.BlockedTools
			entry.Prefix, entry.Offers, entry.Expected = described.Prefix, described.Offers, described.Tools
			entry.Credentials, entry.FromWorkspace = call.Credentials(described.Credentials), described.SharedFrom == fromWorkspace
		}
		if server.plan.off {
			entry.Fault = "the spec has it switched off"
		} else if server.plan.fault != nil {
			entry.Fault = server.plan.fault.Message
		}
		server.pin(&entry)
		config.Servers = append(config.Servers, entry)
	}
	s.path.Update(config)
	s.changed.raise()
}

// refresh is called whenever a server's state or tools change.
func (s *stack) refresh() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.publish()
}

// stop ends the stack, giving calls in flight up to drain to finish.
// Its runs resume at the next start, unless it is being removed.
func (s *stack) stop(drain time.Duration, removed bool) {
	began := time.Now()
	s.stopRuns(drain, removed)
	s.stopServers(drain - time.Since(began))
}

func (s *stack) stopServers(drain time.Duration) {
	s.path.Close()
	s.mu.Lock()
	first := s.alive.Err() == nil
	s.end(&api.Error{Message: "stack " + s.name + " was stopped"})
	for _, server := range s.now.servers {
		if first {
			s.retire(server)
		}
	}
	stopping := s.retired(func(*server) bool { return true })
	s.mu.Unlock()

	deadline := time.AfterFunc(drain, func() {
		for _, server := range stopping {
			server.cutOff()
		}
	})
	defer deadline.Stop()
	for _, server := range stopping {
		<-server.stopped
	}
	s.background.Wait()
	s.leaveSignIns()
}

// retired returns the retiring servers that match. The caller holds s.mu.
func (s *stack) retired(match func(*server) bool) []*server {
	var found []*server
	for server := range s.retiring {
		if match(server) {
			found = append(found, server)
		}
	}
	return found
}

// within returns a context that also ends when the stack stops.
func (s *stack) within(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	unhook := context.AfterFunc(s.alive, func() { cancel(context.Cause(s.alive)) })
	return ctx, func() {
		unhook()
		cancel(nil)
	}
}
