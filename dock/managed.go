package dock

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"sleevedock/dock/api"
	"sleevedock/dock/link"
	"sleevedock/dock/machine"
	"sleevedock/dock/spec"
	"sleevedock/internal/version"
)

// managed is the dock as its console sees it: an [uplink.Node].
type managed struct {
	dock          *Dock
	controlsLocal bool

	mu            sync.Mutex
	refusedStacks map[string]*api.Error
	refusedKeys   map[string]link.KeyStatus
	signIns       map[link.ServerName]string // the state of the newest that the console began
}

// Converge takes in the console's keys, and then its specs.
func (m *managed) Converge(ctx context.Context, desired link.Desired) error {
	d := m.dock
	defer d.changed.raise()
	refusedStacks, refusedKeys := map[string]*api.Error{}, map[string]link.KeyStatus{}
	err := d.change(ctx, func(ctx context.Context) error {
		var errs []error
		for _, name := range desired.RemoveKeys {
			if d.keyring()[name].fromConsole {
				errs = append(errs, d.deleteKey(ctx, name))
			}
		}
		for _, sealed := range desired.Keys {
			refusal, err := d.takeKey(ctx, sealed)
			if errs = append(errs, err); refusal != "" {
				refusedKeys[sealed.Name] = link.KeyStatus{Name: sealed.Name, BoxID: link.BoxID(sealed.Box), Refused: refusal}
			}
		}
		for _, wanted := range desired.Stacks {
			err := m.takeStack(ctx, wanted)
			if fault, ok := errors.AsType[*api.Error](err); ok && fault.Code != "" {
				refusedStacks[wanted.Name] = fault
			} else {
				errs = append(errs, err)
			}
		}
		return errors.Join(append(errs, d.keepOnly(ctx, desired.Stacks))...)
	})
	m.mu.Lock()
	defer m.mu.Unlock()
	m.refusedStacks, m.refusedKeys = refusedStacks, refusedKeys
	return err
}

func (d *Dock) takeKey(ctx context.Context, sealed link.SealedKey) (refusal link.Code, err error) {
	held, isHeld := d.keyring()[sealed.Name]
	key, err := d.identity.Open(sealed.Box)
	switch {
	case err != nil || key.Name != sealed.Name:
		return link.CodeBadBox, nil
	case isHeld && !held.fromConsole:
		return link.CodeLocalName, nil
	case len(key.Destinations) == 0:
		return link.CodeNoDestinations, nil
	case bytes.Equal(held.box, sealed.Box):
		return "", nil
	}
	return "", d.storeKey(ctx, newHeldKey(key, sealed.Box, true))
}

func (m *managed) takeStack(ctx context.Context, wanted link.Stack) error {
	d := m.dock
	if s, err := d.stack(wanted.Name); err == nil && s.managed {
		if has := s.newest(); has.version == wanted.Version && has.unscheduled != wanted.Schedule && bytes.Equal(has.source, wanted.Source) {
			return nil
		}
	}
	desired, fault := parseSpec(wanted.Name+".yaml", wanted.Source)
	if fault != nil {
		fault.Remedy = "correct it in the console, or upgrade the dock"
		return fault
	}
	if desired.Name != wanted.Name || wanted.Version < 1 {
		return &api.Error{Code: link.CodeInvalidSpec, Message: "the spec does not match its name or version"}
	}
	if err := m.checkInheritance(ctx, wanted.Name); err != nil {
		return err
	}
	_, err := d.store(ctx, revision{spec: desired, source: wanted.Source, version: wanted.Version, unscheduled: !wanted.Schedule}, false)
	return err
}

// checkInheritance keeps from the console the files and answers that a local stack left
// behind, which a new stack of its name would get.
func (m *managed) checkInheritance(ctx context.Context, name string) error {
	d := m.dock
	if existing, err := d.claim(name, true); err != nil || existing != nil || m.controlsLocal {
		return err
	}
	if local, err := d.db.WasLocal(ctx, name); err != nil || !local {
		return err
	}
	volumes, err := d.Engine.Volumes(ctx)
	if err != nil {
		return err
	}
	past, err := d.ledger.List(ctx, api.RunsQuery{Stack: name, Last: 1})
	if err != nil || len(past.Runs) == 0 && !slices.Contains(volumes, machine.WorkspaceVolume(name)) {
		return err
	}
	return &api.Error{
		Code:    link.CodeLocalWorkspace,
		Message: "a stack of this name that was applied on the dock's machine left its workspace and runs there",
		Remedy: "rename the spec; or the machine's owner can delete them with `dock remove " + name +
			" --purge`, or hand them over with `console: { controlLocal: true }` in the dock's config.yaml",
	}
}

// keepOnly removes the console's other stacks. It is a change: the caller holds d.changing.
func (d *Dock) keepOnly(ctx context.Context, kept []link.Stack) (err error) {
	for _, s := range d.allStacks() {
		if s.managed && !slices.ContainsFunc(kept, func(wanted link.Stack) bool { return wanted.Name == s.name }) {
			_, failure := d.discard(ctx, s.name, true, false)
			err = errors.Join(err, failure)
		}
	}
	return err
}

// Revoked is called from the link itself, which then ends.
func (m *managed) Revoked(ctx context.Context) error {
	if err := m.dock.forgetConsole(ctx); err != nil {
		return err
	}
	m.dock.console.Store(nil)
	return nil
}

func (m *managed) Changed() <-chan struct{} { return m.dock.changed.next() }

// Status holds names, numbers and codes only.
func (m *managed) Status(context.Context) link.Status {
	m.mu.Lock()
	defer m.mu.Unlock()
	d := m.dock
	stacks := map[string]link.StackStatus{}
	for _, s := range d.allStacks() {
		codes := s.codes()
		codes.Controlled = codes.Local && m.controlsLocal
		stacks[s.name] = codes
	}
	for name, fault := range m.refusedStacks {
		refused := stacks[name]
		refused.Name, refused.State, refused.Code = name, cmp.Or(refused.State, link.Failed), fault.Code
		stacks[name] = refused
	}
	keys := map[string]link.KeyStatus{}
	for name, key := range d.keyring() {
		status := link.KeyStatus{Name: name, Local: !key.fromConsole, Fingerprint: d.identity.FingerprintOf(key.Value), Destinations: key.Destinations}
		if key.fromConsole {
			status.BoxID = link.BoxID(key.box)
		}
		keys[name] = status
	}
	for name, refused := range m.refusedKeys {
		status := keys[name]
		status.Name, status.BoxID, status.Refused = name, refused.BoxID, refused.Refused
		keys[name] = status
	}
	return link.Status{Engine: d.Engine.Name(), Version: version.String(), Stacks: byName(stacks), Keys: byName(keys)}
}

func byName[T any](items map[string]T) (sorted []T) {
	for _, name := range slices.Sorted(maps.Keys(items)) {
		sorted = append(sorted, items[name])
	}
	return sorted
}

// codes is the stack's status without its words.
func (s *stack) codes() link.StackStatus {
	status, now, newest := s.status(), s.current(), s.newest()
	codes := link.StackStatus{
		Name: s.name, Local: !s.managed, Version: newest.version, State: link.State(status.State), Code: cmp.Or(status.Code, status.Sleeve.Code),
		Model: status.Model != "", Running: status.Running, SpecWaits: status.SpecWaits, NextRun: status.NextRun, Approvals: status.Approvals,
	}
	if model, rejected := now.spec.Model, s.rejectedKey.Load(); model != nil && rejected != nil && *rejected == now.keys[model.Key.SecretRef].Value {
		codes.RejectedKey = model.Key.SecretRef
	}
	for _, server := range status.Servers {
		coded := serverCodes(server)
		if i := slices.IndexFunc(now.spec.Servers, func(described spec.Server) bool { return described.Name == server.Name }); i >= 0 {
			for _, use := range now.spec.Servers[i].KeyUses() {
				coded.Keys = append(coded.Keys, use.Key)
			}
		}
		if server.Code == link.CodeKeyRejected && len(coded.Keys) > 0 {
			coded.RejectedKey = coded.Keys[0]
		}
		codes.Servers = append(codes.Servers, coded)
	}
	return codes
}

func serverCodes(server api.ServerStatus) link.ServerStatus {
	coded := link.ServerStatus{
		Name: server.Name, State: link.State(server.State), Code: server.Code, Tools: server.Tools,
		SignIn: server.SignIn != nil && server.SignIn.Consent, ChangedTools: len(server.Changes),
	}
	if known := server.Advisories; known != nil {
		coded.Unchecked = known.State == api.AdvisoriesUnchecked
		for _, found := range known.Findings {
			if !found.Accepted {
				coded.Advisories++
			}
		}
	}
	return coded
}
