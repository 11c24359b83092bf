package specs

import (
	"slices"

	"sleevedock/console/flat"
	"sleevedock/console/fleet"
	"sleevedock/console/store"
	"sleevedock/dock/link"
	"sleevedock/dock/spec"
)

// A standing is how a spec fares on one of its docks.
type standing struct {
	Dock     fleet.Dock
	Stack    link.StackStatus // as last reported; zero before the first report
	State    string
	Newest   bool
	Schedule bool     // it belongs to this dock
	WaitsFor string   // the dock that has yet to hand the schedule over
	Lacks    []string // keys
}

// Troubled reports whether the dock may have more to say.
func (s standing) Troubled() bool {
	return s.Stack.Code != "" || s.Stack.State == link.Failed || s.Stack.State == link.Degraded ||
		slices.ContainsFunc(s.Stack.Servers, func(server link.ServerStatus) bool { return server.Code != "" })
}

// standings takes the applied version, for its keys and schedule, or nil to leave those out.
func standings(stored store.Spec, applied *flat.Result, docks []fleet.Dock) (all []standing) {
	for _, dock := range docks {
		if !slices.Contains(stored.Docks, dock.ID) {
			continue
		}
		s := standing{Dock: dock, Stack: stackOn(dock, stored.Name), Lacks: missingKeys(applied, dock)}
		switch {
		case !dock.Online:
			s.State = "offline"
		case s.Stack.Local:
			s.State = "refused"
		case s.Stack.Version != stored.Applied && s.Stack.Code == "":
			s.State = "pending"
		default:
			s.State = string(s.Stack.State)
		}
		s.Newest = s.Stack.Version == stored.Version && !s.Stack.SpecWaits
		s.Schedule = applied != nil && applied.Spec.Schedule != nil && dock.ID == stored.Docks[0]
		if i := slices.IndexFunc(docks, func(d fleet.Dock) bool { return d.ID == stored.FiredBy }); s.Schedule && i >= 0 && stored.FiredBy != dock.ID {
			s.WaitsFor = docks[i].Name
		}
		all = append(all, s)
	}
	return all
}

func stackOn(dock fleet.Dock, name string) link.StackStatus {
	i := slices.IndexFunc(dock.Status.Stacks, func(stack link.StackStatus) bool { return stack.Name == name })
	switch {
	case i < 0:
		return link.StackStatus{}
	case dock.Status.Stacks[i].Local: // another stack, which has taken the name
		return link.StackStatus{Local: true, Code: link.CodeLocalName}
	}
	return dock.Status.Stacks[i]
}

// missingKeys names the keys that a spec cannot do without and a dock does not hold.
func missingKeys(parsed *flat.Result, dock fleet.Dock) (missing []string) {
	if parsed == nil {
		return nil
	}
	running := *parsed.Spec
	running.Servers = slices.DeleteFunc(slices.Clone(running.Servers), func(server spec.Server) bool { return !server.Enabled })
	for _, use := range running.KeyUses() {
		held := slices.ContainsFunc(dock.Status.Keys, func(key link.KeyStatus) bool { return key.Name == use.Key && key.Fingerprint != "" })
		if !held && !use.Optional && !slices.Contains(missing, use.Key) {
			missing = append(missing, use.Key)
		}
	}
	return missing
}
