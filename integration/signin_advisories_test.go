package integration

import (
	"testing"

	"sleevedock/internal/testkit/issuertest"
	"sleevedock/internal/testkit/npmtest"
	"sleevedock/internal/testkit/osvtest"
)

func TestWaitingForASignInIsNoFirstStart(t *testing.T) {
	t.Parallel()
	d, registry, osv, issuer := newDock(t), npmtest.New(t), osvtest.New(t), issuertest.Start(t)
	registry.Publish(npmtest.MCPServer("holder", "1.0.0"))
	osv.Publish(advisoryOn("MAL-2026-3", "holder", "1.0.0", ""))
	osv.SetDown(true)
	d.env = append(d.env, osv.Env()...)
	d.configure(t, "npm: { registry: %q, mirror: true }", registry.URL)
	d.start(t, "serve")
	s := d.newStack(t, "egress: []\nmcpServers: [{ name: holder, command: npx, args: [holder@1.0.0], auth: oauth, oauth: { url: %q, env: TOKEN } }]", issuer.MCP)
	s.needsSignIn(t, "holder")

	osv.SetDown(false)
	s.login(t, issuer, "holder", false)
	s.refused(t, "holder", "MAL-2026-3")
}
