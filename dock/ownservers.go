package dock

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"sleevedock/dock/spec"
	"sleevedock/sandbox"
	"sleevedock/sandbox/egress"
	"sleevedock/sandbox/packages"
)

// ownServersFile is where a workspace names servers of its own. The sleeve can
// write it, so it is trusted no more than the sleeve is.
const ownServersFile = ".mcp.json"

// fromWorkspace is such a server's origin in status.
const fromWorkspace = "workspace"

// addOwnServers extends a held stack, until its run ends, with the workspace's
// servers. The note tells the model of any that were left out.
func (s *stack) addOwnServers(ctx context.Context, now setup) (note string, err error) {
	source, err := s.readOwnServers(ctx)
	if err != nil || source == nil {
		return "", err
	}
	extended := *now.spec
	found, problems := spec.ParseServers(now.spec, source)
	var notes []string
	for _, problem := range problems {
		if !problem.Warning {
			notes = append(notes, problem.String())
		}
	}
	for _, server := range found {
		if reason := refuseOwn(&extended, &server); reason != "" {
			notes = append(notes, fmt.Sprintf("%s is left out: %s", server.Name, reason))
		} else {
			extended.Servers = append(slices.Clip(extended.Servers), confineOwn(now.spec, server))
		}
	}
	if len(notes) > 0 {
		note = "About " + ownServersFile + ":\n" + strings.Join(notes, "\n")
	}

	next := now.revision
	next.spec, next.extended = &extended, true
	s.mu.Lock()
	if ctx.Err() == nil && s.alive.Err() == nil {
		s.converge(next, s.now.keys, keepAll)
	}
	s.mu.Unlock()
	return note, s.settle(ctx, ignoreStatus)
}

// readOwnServers returns the file, or nil if the workspace has none.
func (s *stack) readOwnServers(ctx context.Context) ([]byte, error) {
	launch, err := s.Packages.Prepare(ctx, packages.Request{Command: packages.Sleeve()})
	if err != nil {
		return nil, err
	}
	done, err := s.visit()
	if err != nil {
		return nil, err
	}
	defer done()
	policy := sandbox.Policy{Name: s.name + "/own-servers", Image: launch.Image, Mounts: []sandbox.Mount{s.workspaceMount(spec.ReadOnly)}}
	script := fmt.Sprintf(`[ ! -f %[1]s ] || head -c %[2]d %[1]s`, ownServersFile, spec.MaxSize+1)
	var source bytes.Buffer
	program := sandbox.Program{Args: []string{"/bin/sh", "-c", script}, Env: launch.Env, Dir: sandbox.Workspace}
	if err := sandbox.Run(ctx, s.Engine, policy, program, nil, &source); err != nil {
		return nil, fmt.Errorf("reading %s: %w", ownServersFile, err)
	}
	return source.Bytes(), nil
}

// refuseOwn says why a workspace's server cannot join the stack, or "".
func refuseOwn(stack *spec.Spec, own *spec.Server) string {
	clashes := func(other spec.Server) bool {
		return strings.EqualFold(other.Name, own.Name) || strings.HasPrefix(other.Prefix, own.Name+"__") || strings.HasPrefix(own.Name+"__", other.Prefix)
	}
	switch {
	case slices.ContainsFunc(stack.Servers, clashes):
		return "the stack has a server of that name or prefix"
	case len(stack.Servers) >= spec.MaxServers:
		return fmt.Sprintf("a stack has at most %d servers", spec.MaxServers)
	case own.Local != nil && own.Local.Command.Package.Ecosystem == packages.Image:
		return "an image is pulled with the machine's credentials, so only a spec may name one"
	}
	return ""
}

// confineOwn gives a server the sleeve's bounds, whatever it asked for.
func confineOwn(stack *spec.Spec, own spec.Server) spec.Server {
	// The default prefix ends in "__", which no built-in tool's name holds.
	own.Prefix, own.SharedFrom, own.Elicitation = own.Name+"__", fromWorkspace, false
	if stack.Approve.Writes || len(stack.Approve.Patterns) > 0 {
		own.Approve = spec.Approve{Patterns: []string{"*"}} // its claims to be read-only are the sleeve's own
	}
	if own.Local != nil {
		local := *own.Local
		local.Egress, local.InstallScripts = stack.Egress, false
		own.Local = &local
	}
	return own
}

// throughGate makes a remote server's connections pass the sleeve's egress.
func throughGate(gate *egress.Gate) func(context.Context, string, string) (net.Conn, error) {
	return func(ctx context.Context, _, address string) (net.Conn, error) {
		host, port, _ := net.SplitHostPort(address)
		number, _ := strconv.ParseUint(port, 10, 16)
		return gate.Dial(ctx, host, uint16(number))
	}
}
