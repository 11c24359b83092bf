package integration

import (
	"testing"

	"sleevedock/internal/testkit/npmtest"
)

func TestUpdateKeepsOnlyWhatStartsAndPruneOnlyWhatIsUsed(t *testing.T) {
	t.Parallel()
	registry := npmtest.New(t)
	registry.Publish(npmtest.MCPServer("notes", "1.0.0"), npmtest.MCPServer("spare", "1.0.0"))
	d := newDock(t)
	d.configure(t, "npm: { registry: %q }", registry.URL)
	d.start(t, "serve")
	const notes = "egress: []\nmcpServers:\n  - { name: notes, command: npx, args: [notes] }\n"
	s := d.newStack(t, notes+"  - { name: spare, command: npx, args: [spare@1.0.0] }")
	restart := func() {
		must(t, d.stop())
		d.start(t, "serve")
	}

	registry.Publish(npmtest.MCPServer("notes", "1.1.0"))
	restart()
	contains(t, s.call(t, "notes__version", "{}"), "1.0.0")
	contains(t, d.run(t, "update", s.name), "notes: updated from 1.0.0", "to 1.1.0", "spare: up to date")
	contains(t, s.call(t, "notes__version", "{}"), "1.1.0")

	registry.Publish(npmtest.Broken("notes", "2.0.0"))
	fails(t, d.try(t, "update", s.name), 1, "kept 1.1.0", "this release is broken")
	contains(t, s.call(t, "notes__version", "{}"), "1.1.0")

	s.call(t, "write_file", `{"path": "note", "content": "kept"}`)
	s.apply(t, notes)
	eventually(t, "the spare package is pruned", func() bool { return len(d.run(t, "prune", "--json")) > len(`{"removed":[]}`)+1 })
	downloads := registry.Downloads("notes")
	restart()
	contains(t, s.call(t, "notes__version", "{}"), "1.1.0")
	contains(t, s.call(t, "read_file", `{"path": "note"}`), "kept")
	if registry.Downloads("notes") != downloads {
		t.Error("prune took a package that is in use")
	}
}

func TestARegistryKeyComesFromTheKeyring(t *testing.T) {
	t.Parallel()
	registry, secret := npmtest.New(t), canary()
	registry.Publish(npmtest.MCPServer("notes", "1.0.0"))
	registry.Require("Bearer " + secret)
	d := newDock(t)
	d.configure(t, "npm: { registry: %q, key: { secretRef: npm-token } }", registry.URL)
	d.start(t, "serve")
	const spec = "egress: []\nmcpServers: [{ name: notes, command: npx, args: [notes@1.0.0] }]"
	s := d.newStack(t, spec)
	contains(t, s.server(t, "notes").Remedy, "dock key set npm-token")

	d.setKey(t, "npm-token", secret, "--for", registry.URL)
	s.apply(t, spec)
	contains(t, s.call(t, "notes__version", "{}"), "1.0.0")
}
