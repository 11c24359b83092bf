package manage

import (
	"cmp"

	"sleevedock/console/flat"
	"sleevedock/dock/spec"
)

const (
	notShared    = "none"
	oneProject   = "project"
	everyProject = "organization"
)

// A scope is a rule in which the widest sharing has to be asked for by name.
type scope struct {
	Scope   string   `json:"scope,omitempty" jsonschema:"none (specs can only copy it), project or organization"`
	Project string   `json:"project,omitempty" jsonschema:"its name, for the scope project"`
	Roles   []string `json:"roles,omitempty" jsonschema:"of lead, writer and reviewer; at first all three"`
	On      *bool    `json:"on,omitempty" jsonschema:"at first true. A project's server replaces the organization's of that name even while it is off."`
}

func scopeOf(rule *flat.Rule) scope {
	switch {
	case rule == nil:
		return scope{Scope: notShared}
	case rule.Project == "":
		return scope{everyProject, "", rule.Roles, &rule.On}
	}
	return scope{oneProject, rule.Project, rule.Roles, &rule.On}
}

// rule takes what s leaves out from was. It returns nil for what is not shared.
func (s scope) rule(was *flat.Rule) (*flat.Rule, error) {
	rule := *cmp.Or(was, &flat.Rule{Roles: spec.Roles(), On: true})
	if s.Roles != nil {
		rule.Roles = s.Roles
	}
	rule.On, rule.Project = *cmp.Or(s.On, &rule.On), cmp.Or(s.Project, rule.Project)
	switch wanted := cmp.Or(s.Scope, scopeOf(was).Scope); {
	case wanted == notShared && s.Project == "" && s.Roles == nil && s.On == nil:
		return nil, nil
	case wanted == oneProject && rule.Project != "":
		return &rule, nil
	case wanted == everyProject && s.Project == "":
		rule.Project = ""
		return &rule, nil
	}
	return nil, invalid("Give sharing the scope project with a project's name, organization without one, or none with nothing else.")
}
