// Package flat writes what a console shares into a spec, so that a dock needs only that one text.
//
// [Flatten] is a pure function of a spec's source and the [Shares]. Servers and variables follow one
// order: the spec's own, then its project's, then the organization's. The nearest of a name replaces
// those beneath it, whether or not it is on, or is for the spec's role.
package flat

import (
	"slices"
	"strings"

	"sleevedock/dock/spec"
)

// Shares is all that a console adds to its specs, or takes from them.
type Shares struct {
	Servers      []Server
	Variables    []Variable
	NoOwnServers bool
}

// A Rule says which specs something is shared with.
type Rule struct {
	Project string // empty: every project, and specs with none
	Roles   []string
	On      bool
}

// From says who shares it, as a server's sharedFrom does.
func (r Rule) From() string { return spec.SharedFrom(r.Project) }

// Has reports whether a role is one of those chosen.
func (r Rule) Has(role string) bool { return slices.Contains(r.Roles, role) }

// A Server is a shared card.
type Server struct {
	Rule
	Name  string
	Entry string // one item of mcpServers, as a YAML mapping
}

// A Variable is for local servers: a plain Value or, as a secret, the Key of that name.
type Variable struct {
	Rule
	Name, Value, Key string
	Servers          []string // by name; none is all
}

func (v Variable) isFor(server string) bool {
	return len(v.Servers) == 0 || slices.ContainsFunc(v.Servers, func(name string) bool { return strings.EqualFold(name, server) })
}

// A shareable has a rule, and an identity under which a nearer one replaces it.
type shareable interface {
	share() (rule Rule, identity string)
}

func (s Server) share() (Rule, string)   { return s.Rule, strings.ToLower(s.Name) }
func (v Variable) share() (Rule, string) { return v.Rule, v.Name }

// choose returns those that reach a stack, in their order, and tells leave why each of the others
// that are shared with its project does not.
func choose[T shareable](stack *spec.Spec, all []T, own func(identity string) bool, leave func(item T, why string)) (chosen []T) {
	projects := map[string]bool{}
	for _, item := range all {
		if rule, identity := item.share(); rule.Project != "" && rule.Project == stack.Project {
			projects[identity] = true
		}
	}
	for _, item := range all {
		switch rule, identity := item.share(); {
		case stack.Role == "" || rule.Project != "" && rule.Project != stack.Project:
		case own(identity):
			leave(item, "The spec's own replaces it.")
		case rule.Project == "" && projects[identity]:
			leave(item, "The one of project "+stack.Project+" replaces it.")
		case !rule.On:
			leave(item, "It is switched off.")
		case !rule.Has(stack.Role):
			leave(item, "It is not shared with a "+stack.Role+".")
		default:
			chosen = append(chosen, item)
		}
	}
	return chosen
}
