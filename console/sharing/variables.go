package sharing

import (
	"context"
	"fmt"

	"sleevedock/console/flat"
	"sleevedock/dock/spec"
)

// maxVariables bounds what one project, or the organization, adds to each local server.
const maxVariables = 50

// SetVariable shares a variable, in place of any of its project and name.
func (a Actor) SetVariable(ctx context.Context, v flat.Variable) error {
	if err := a.check(&v.Rule); err != nil {
		return err
	}
	if err := checkVariable(v); err != nil {
		return err
	}
	shares, err := a.db.Shares(ctx)
	if err != nil {
		return err
	}
	others := 0
	for _, other := range shares.Variables {
		if other.Project == v.Project && other.Name != v.Name {
			others++
		}
	}
	if others >= maxVariables {
		return invalid(fmt.Sprintf("At most %d variables are shared from one place. Remove one, or write this one in the server's env.", maxVariables))
	}
	return a.finish(ctx, a.db.SetVariable(ctx, v), "shared variable", v.Name+", with "+Describe(v.Rule))
}

// RemoveVariable deletes a variable, or returns [store.ErrNotFound].
func (a Actor) RemoveVariable(ctx context.Context, project, name string) error {
	if err := a.May(&flat.Rule{Project: project}); err != nil {
		return err
	}
	return a.finish(ctx, a.db.RemoveVariable(ctx, project, name), "removed variable", name+", of "+spec.SharedFrom(project))
}

// checkVariable shares it with a trial spec, so that it passes every check of a server's env.
func checkVariable(v flat.Variable) error {
	switch {
	case v.Key != "" && v.Value != "":
		return invalid("Give a value or a key's name, not both.")
	case v.Key != "" && len(v.Servers) == 0:
		return invalid("Name the servers that get the secret. A key is sealed for certain packages, and any other server that is given it does not start.")
	}
	for _, name := range v.Servers {
		if !spec.IsServerName(name) {
			return invalid("Name each server as its spec or card does, in letters, digits, _ and -.")
		}
	}
	v.Rule, v.Servers = flat.Rule{Roles: spec.Roles(), On: true}, nil
	const trial = "role: lead\nmcpServers:\n  server:\n    command: npx\n    args: [trial@1.0.0]\n    workspace: none\n"
	if result, problems := flat.Flatten("trial", trial, flat.Shares{Variables: []flat.Variable{v}}); result == nil {
		return invalid("The variable is not valid: " + problems[len(problems)-1].String() + ".")
	}
	return nil
}
