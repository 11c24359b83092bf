// Package sharing makes the changes to server cards, shared variables and the switch for own servers.
//
// An [Actor] checks a change and its member's right to it, stores it, tells the docks and writes the
// audit log. A [*Refusal] is for that member to read, and means that nothing changed.
//
//	id, err := sharing.As(member, db, docks).AddServer(ctx, card)
package sharing

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"sleevedock/console/flat"
	"sleevedock/console/fleet"
	"sleevedock/console/store"
	"sleevedock/dock/spec"
)

// A Refusal says in sentences why a change was not made. Status is its HTTP status.
type Refusal struct {
	Status  int
	Message string
}

func (r *Refusal) Error() string { return r.Message }

func invalid(message string) error { return &Refusal{http.StatusUnprocessableEntity, message} }

// An Actor makes changes as one member.
type Actor struct {
	member store.Member
	db     *store.DB
	docks  *fleet.Fleet
}

// As returns the member's Actor.
func As(member store.Member, db *store.DB, docks *fleet.Fleet) Actor { return Actor{member, db, docks} }

// May returns a [*Refusal] unless the member may change what has that rule. Nil is not shared.
func (a Actor) May(rule *flat.Rule) error {
	switch {
	case a.member.Role < store.Architect:
		return &Refusal{http.StatusForbidden, "Only an Architect or an Owner can change servers and variables."}
	case rule != nil && rule.Project == "" && a.member.Role < store.Owner:
		return &Refusal{http.StatusForbidden, "Only an Owner can share with every project, or change what is shared with every project. " +
			"An Architect can replace it for one project."}
	}
	return nil
}

// check is May for a rule that is about to be stored.
func (a Actor) check(rule *flat.Rule) error {
	if err := a.May(rule); err != nil || rule == nil {
		return err
	}
	switch {
	case rule.Project != "" && !spec.IsProject(rule.Project):
		return invalid("Write the project as its specs do: " + spec.NameRule + ".")
	case len(rule.Roles) == 0 || slices.ContainsFunc(rule.Roles, func(role string) bool { return !slices.Contains(spec.Roles(), role) }):
		return invalid("Choose one or more roles from " + strings.Join(spec.Roles(), ", ") + ".")
	}
	return nil
}

// AllowOwnServers sets the organization's switch, which is an Owner's.
func (a Actor) AllowOwnServers(ctx context.Context, allowed bool) error {
	if a.member.Role < store.Owner {
		return &Refusal{http.StatusForbidden, "Only an Owner can switch own servers on or off."}
	}
	return a.finish(ctx, a.db.SetOwnServersAllowed(ctx, allowed), "switched own servers", onOrOff(allowed))
}

// finish takes the store's answer to a change.
func (a Actor) finish(ctx context.Context, err error, action, subject string) error {
	if broken, ok := errors.AsType[*store.BreakError](err); ok {
		return invalid("Nothing was changed, as " + broken.Error() + ".")
	}
	if err != nil {
		return err
	}
	a.docks.Changed()
	return a.db.Audit(context.WithoutCancel(ctx), a.member, action, subject)
}

// Describe words a rule, as in "project support: lead, writer (on)".
func Describe(rule flat.Rule) string {
	whom := "every project"
	if rule.Project != "" {
		whom = rule.From()
	}
	return whom + ": " + strings.Join(rule.Roles, ", ") + " (" + onOrOff(rule.On) + ")"
}

func onOrOff(on bool) string {
	if on {
		return "on"
	}
	return "off"
}
