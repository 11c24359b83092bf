package integration

import (
	"fmt"
	"strings"
	"testing"

	"sleevedock/dock/api"
	"sleevedock/dock/link"
	"sleevedock/internal/testkit/mcptest"
	"sleevedock/internal/testkit/modeltest"
)

func TestThePolicyStandsAboveEverySpec(t *testing.T) {
	t.Parallel()
	d, allowed, other := newDock(t), mcptest.Start(t, mcptest.Options{}), mcptest.Start(t, mcptest.Options{})
	model, otherModel := modeltest.Start(t, modeltest.Say("Done.")), modeltest.Start(t)
	host := func(address string) string { return strings.TrimPrefix(originOf(t, address), "http://") }
	d.start(t, "serve")
	d.setKey(t, "model", modeltest.Key)
	d.setKey(t, "hook", other.URL()+"/"+canary())
	s := d.newStack(t, agentSpec, "model", otherModel.URL, fmt.Sprintf("mcpServers: [{ name: near, url: %q }, { name: far, url: %q }]", allowed.URL(), other.URL()))
	open := d.newStack(t, `{ egress: ["*.example.test"], mcpServers: [{ name: near, url: %q }] }`, allowed.URL())
	must(t, d.stop())
	d.configure(t, "policy: { requirePins: true, requireNamedHosts: true, noInstallScripts: true, remoteHosts: [%q, %q] }", host(allowed.URL()), host(model.URL))
	d.start(t, "serve")

	// Of the specs that were stored before, only what offends fails.
	s.await(t, "near", api.ServerReady)
	if far := s.server(t, "far"); far.State != api.ServerFailed || far.Code != link.CodePolicy {
		t.Errorf("far is %+v", far)
	}
	fails(t, s.try(t, "call", s.name, "far__echo", `{"text": "hi"}`), 1, "policy.remoteHosts")
	fails(t, s.try(t, "test", s.name, "far"), 1, "policy.remoteHosts")
	fails(t, s.try(t, "ask", s.name, "Go."), 1, "policy.remoteHosts")
	contains(t, s.status(t).Detail, "model.baseURL")
	fails(t, open.shell(t, "true"), 1, "policy.requireNamedHosts")
	open.await(t, "near", api.ServerReady)

	refused := d.try(t, "apply", writeFile(t, "loose.yaml", `
egress: ["*.example.test"]
notify: { secretRef: hook }
mcpServers: [{ name: loose, command: npx, args: [not-installed], installScripts: true, egress: [] }]`))
	fails(t, refused, 1, "4 reasons", "wildcard", "notify", "server loose: args does not pin not-installed", "NAME@1.2.3", "policy.noInstallScripts")
	lacks(t, d.run(t, "status"), "loose")

	s.apply(t, agentSpec, "model", model.URL, "ownServers: true")
	s.run(t, "cp", writeFile(t, ".mcp.json", fmt.Sprintf(`{"mcpServers": {"own": {"url": %q}}}`, other.URL())), s.name+":")
	s.run(t, "ask", s.name, "Go.")
	contains(t, d.log.String(), "server own: url is at a host")
	if other.Runs("echo") != 0 || len(otherModel.Requests()) != 0 {
		t.Error("a host that the policy leaves out was reached")
	}
}
