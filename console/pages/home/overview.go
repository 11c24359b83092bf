package home

import (
	"fmt"
	"net/url"
	"strings"

	"sleevedock/console/fleet"
	"sleevedock/console/store"
	"sleevedock/dock/link"
)

type overview struct {
	Guide                    *guide
	Docks                    []fleet.Dock
	Stacks                   []stack
	Concerns                 []concern
	Online, Ready, Approvals int
	Running                  int
}

// A stack is one sleeve, as its dock last reported it.
type stack struct {
	link.StackStatus
	Dock, Path string
	Online     bool
	Tools      int
}

// A concern is something that a person should look at, and where.
type concern struct {
	Tone, Icon, Title, Text, Path string
}

func (s state) overview() overview {
	o := overview{Guide: s.guide(), Docks: s.docks}
	for _, dock := range s.docks {
		if dock.Online {
			o.Online++
		} else {
			o.Concerns = append(o.Concerns, concern{"bad", "dock", dock.Name + " is offline",
				"If the machine is up its stacks still run, but changes wait until it connects.", dockPath(dock)})
		}
		for _, status := range dock.Status.Stacks {
			o.addStack(dock, status)
		}
	}
	for _, key := range s.keys {
		o.addKey(key)
	}
	return o
}

func dockPath(dock fleet.Dock) string { return "/docks/" + dock.ID }

func (o *overview) addStack(dock fleet.Dock, status link.StackStatus) {
	row := stack{StackStatus: status, Dock: dock.Name, Online: dock.Online, Path: "/specs/" + url.PathEscape(status.Name)}
	if status.Local {
		row.Path = dockPath(dock)
	}
	why := fleet.Explain(status.Code)
	for _, server := range status.Servers {
		row.Tools += server.Tools
		if server.Code != "" {
			why = strings.TrimSpace(why + " " + server.Name + ": " + fleet.Explain(server.Code))
		}
	}
	o.Stacks = append(o.Stacks, row)
	if !dock.Online {
		return // what it last said may no longer hold
	}
	switch title := fmt.Sprintf("%s is %s on %s", status.Name, status.State, dock.Name); status.State {
	case link.Ready:
		o.Ready++
	case link.Degraded:
		o.Concerns = append(o.Concerns, concern{"warn", "spec", title, why, row.Path})
	case link.Failed:
		title = fmt.Sprintf("%s has failed on %s", status.Name, dock.Name)
		o.Concerns = append(o.Concerns, concern{"bad", "spec", title, why, row.Path})
	}
	for _, server := range status.Servers {
		where := fmt.Sprintf("%s of %s, on %s,", server.Name, status.Name, dock.Name)
		if server.ChangedTools > 0 {
			o.Concerns = append(o.Concerns, concern{"warn", "shield", where + " has changed its tools", "Read the changes, then accept them.", row.Path})
		}
		if server.Advisories > 0 && server.Code == "" {
			o.Concerns = append(o.Concerns, concern{"warn", "shield", where + " has advisories", "Update its package, or accept them in the spec.", row.Path})
		}
	}
	if status.Running {
		o.Running++
	}
	if o.Approvals += status.Approvals; status.Approvals > 0 {
		o.Concerns = append(o.Concerns, concern{"warn", "clock", status.Name + " is waiting for approval",
			"A tool call on " + dock.Name + " is held until someone decides.", "/runs/approvals"})
	}
}

// addKey leaves out docks that lack the key, as a key goes only to chosen docks.
func (o *overview) addKey(key store.Key) {
	for _, fault := range []struct {
		standing            store.Standing
		tone, title, remedy string
	}{
		{store.KeyRejected, "bad", "was rejected by its server", "Get a new one, and set it"},
		{store.KeyRefused, "bad", "was refused by a dock", "The Keys page says why. Then set it again"},
		{store.KeyOld, "warn", "has an old value", "Seal it again"},
	} {
		var names []string
		for _, dock := range key.Docks {
			if dock.Standing == fault.standing {
				names = append(names, dock.DockName)
			}
		}
		if len(names) > 0 {
			o.Concerns = append(o.Concerns, concern{fault.tone, "key", "The key " + key.Name + " " + fault.title,
				fault.remedy + " for " + strings.Join(names, ", ") + ".", "/keys"})
		}
	}
}
