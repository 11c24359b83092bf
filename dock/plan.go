package dock

import (
	"fmt"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"time"

	"sleevedock/dock/api"
	"sleevedock/dock/spec"
	"sleevedock/mcpclient"
	"sleevedock/sandbox"
	"sleevedock/sandbox/egress"
	"sleevedock/sandbox/packages"
	"sleevedock/sealing"
)

// sleeveName is the server name of a stack's built-in tools.
const sleeveName = "dock"

// sleeveTimeout leaves room for the longest command that the shell tool allows.
const sleeveTimeout = 11 * time.Minute

// A plan is all that one server is started from, with its keys filled in. A
// server restarts exactly when its plan changes. At most one of off, fault,
// remote and container is set.
type plan struct {
	off       bool
	fault     *api.Error
	remote    *remotePlan
	container *containerPlan

	signIn        *signInPlan            // nil without `auth: oauth`
	gated         *egress.Allowlist      // for a workspace's own server: all that even its URL may reach
	source        string                 // the URL or package, without keys
	keys          map[string]sealing.Key // those it is given
	timeout       time.Duration
	autoReconnect bool
	elicitation   bool
	trust         trust // as at the start; [server.trust] has it as it is now
}

// trust is the part of a plan that changes without a restart.
type trust struct {
	pinTools         bool
	acceptAdvisories []string
}

// startsLike reports whether a server started from p can serve for other.
func (p plan) startsLike(other plan) bool {
	p.trust = other.trust
	return reflect.DeepEqual(p, other)
}

type remotePlan struct {
	url      *url.URL
	header   http.Header
	protocol mcpclient.Protocol
}

type containerPlan struct {
	request   packages.Request
	args, env []string
	egress    egress.Allowlist
	lazy      bool
	cappedBy  []string // the keys whose origins bound egress
	workspace spec.Access
	limits    sandbox.Limits
}

func (p plan) writesWorkspace() bool {
	return p.container != nil && p.container.workspace == spec.ReadWrite
}

func packageRequest(local *spec.Local) packages.Request {
	return packages.Request{Command: local.Command, InstallScripts: local.InstallScripts}
}

func planSleeve(stack *spec.Spec) plan {
	container := &containerPlan{request: packages.Request{Command: packages.Sleeve()}, egress: stack.Egress, workspace: spec.ReadWrite, limits: stack.Limits}
	for name, value := range stack.Env {
		container.env = append(container.env, name+"="+value)
	}
	slices.Sort(container.env)
	return plan{container: container, timeout: sleeveTimeout, autoReconnect: true}
}

func planServer(server *spec.Server, keys keyring) plan {
	if !server.Enabled {
		return plan{off: true}
	}
	p := plan{keys: map[string]sealing.Key{}, timeout: server.Timeout, autoReconnect: server.AutoReconnect, elicitation: server.Elicitation}
	p.trust = trust{pinTools: server.PinTools, acceptAdvisories: server.AcceptAdvisories}
	for _, use := range server.KeyUses() {
		if key, ok := keys[use.Key]; ok {
			p.keys[use.Key] = key.Key
		}
	}
	if server.Remote != nil {
		p.source = server.Remote.URL.String()
		p.remote, p.fault = planRemote(server, keys)
	} else {
		p.source = server.Local.Command.Package.String() + " " + server.Local.Command.Bin
		p.container, p.fault = planLocal(server, keys)
	}
	if server.OAuth != nil && p.fault == nil {
		p.signIn = planSignIn(server.OAuth, keys, p.container)
	}
	return p
}

func planRemote(server *spec.Server, keys keyring) (*remotePlan, *api.Error) {
	if _, fault := keys.grant(server.KeyUses(), sealing.OriginOf(server.Remote.URL)); fault != nil {
		return nil, fault
	}
	address := *server.Remote.URL
	for name, value := range keys.fill(server.Remote.Query) {
		if address.RawQuery != "" {
			address.RawQuery += "&"
		}
		address.RawQuery += url.QueryEscape(name) + "=" + url.QueryEscape(value)
	}
	header := http.Header{}
	for name, value := range keys.fill(server.Remote.Headers) {
		if strings.ContainsAny(value, "\r\n") {
			return nil, &api.Error{Message: fmt.Sprintf("the key in header %s has a line break", name), Remedy: "set it again without one"}
		}
		header.Set(name, value)
	}
	return &remotePlan{url: &address, header: header, protocol: mcpclient.Protocol(server.Remote.Transport)}, nil
}

func planLocal(server *spec.Server, keys keyring) (*containerPlan, *api.Error) {
	local := server.Local
	bound, fault := keys.grant(server.KeyUses(), packageDestination(local.Command.Package))
	if fault != nil {
		return nil, fault
	}
	container := &containerPlan{
		request:   packageRequest(local),
		lazy:      local.Lazy,
		egress:    local.Egress,
		workspace: local.Workspace,
		limits:    local.Limits,
	}
	if server.OAuth != nil {
		// Consent is for this package alone, and an issuer chooses what the token's variable holds.
		holding := *local
		holding.Env = append(slices.Clone(local.Env), spec.Variable{Name: server.OAuth.Env})
		if fault := refuseOtherCode(sealing.Key{Name: server.Name + ".token"}, &holding); fault != nil {
			return nil, fault
		}
	}
	for _, key := range bound {
		if fault := refuseOtherCode(key, local); fault != nil {
			return nil, fault
		}
		container.egress = capEgress(container.egress, key)
		container.cappedBy = append(container.cappedBy, key.Name)
	}
	for _, arg := range local.Args {
		if text, ok := keys.text(arg); ok {
			container.args = append(container.args, text)
		}
	}
	for name, value := range keys.fill(local.Env) {
		container.env = append(container.env, name+"="+value)
	}
	return container, nil
}
