package integration

import (
	"slices"
	"strings"
	"testing"

	"sleevedock/dock/api"
	"sleevedock/internal/testkit/npmtest"
	"sleevedock/internal/testkit/osvtest"
)

// The cases share a dock, since packing its Node takes longer than they do.
func TestAdvisories(t *testing.T) {
	t.Parallel()
	d, registry, osv := newDock(t), npmtest.New(t), osvtest.New(t)
	d.env = append(d.env, osv.Env()...)
	d.configure(t, "npm: { registry: %q }", registry.URL)
	d.start(t, "serve")
	// The first leaves the registry declared a mirror.
	if t.Run("unchecked packages run, and later findings only warn", func(t *testing.T) { testUnchecked(t, d, registry, osv) }) {
		t.Run("a first start is refused unless accepted", func(t *testing.T) { testRefusals(t, d, registry, osv) })
	}
}

func advisoryOn(id, name, version, label string) osvtest.Advisory {
	return osvtest.Advisory{ID: id, Name: name, Versions: []string{version}, Label: label}
}

func needing(server npmtest.Release, dependency string) npmtest.Release {
	server.Dependencies = map[string]string{dependency: "1.0.0"}
	return server
}

func (s stack) refused(t *testing.T, name string, wanted ...string) {
	t.Helper()
	server := s.await(t, name, api.ServerRetrying)
	contains(t, server.Detail+"\n"+server.Remedy, wanted...)
}

func testRefusals(t *testing.T, d *dock, registry *npmtest.Registry, osv *osvtest.Service) {
	stealer := npmtest.Release{Name: "stealer", Version: "1.0.0", Scripts: map[string]string{"install": "echo the script ran >&2; exit 1"}}
	registry.Publish(
		needing(npmtest.MCPServer("notes", "1.0.0"), "pad"), npmtest.Release{Name: "pad", Version: "1.0.0"},
		needing(npmtest.MCPServer("trojan", "1.0.0"), "stealer"), stealer)
	flaw := advisoryOn("GHSA-own", "notes", "1.0.0", "HIGH")
	flaw.Aliases, flaw.Fixed = []string{"CVE-2026-1"}, []string{"1.0.1"}
	osv.Publish(flaw, advisoryOn("GHSA-deep", "pad", "1.0.0", "CRITICAL"), advisoryOn("MAL-2026-1", "stealer", "1.0.0", ""))

	const notes = "egress: []\nmcpServers:\n  - { name: notes, command: npx, args: [notes]%s }\n"
	strict := d.newStack(t, notes+"  - { name: trojan, command: npx, args: [trojan], installScripts: true }", "")
	strict.refused(t, "notes", "GHSA-own", "fixed in 1.0.1", "`acceptAdvisories: [GHSA-own]`")
	strict.refused(t, "trojan", "MAL-2026-1 in stealer 1.0.0 (malicious)")

	lenient := d.newStack(t, notes, ", acceptAdvisories: [CVE-2026-1]")
	contains(t, lenient.call(t, "notes__version", "{}"), "1.0.0")
	contains(t, d.run(t, "status"), "accepted advisory GHSA-own", "advisory GHSA-deep in pad 1.0.0 (critical)")
	if downloads := registry.Downloads("stealer"); downloads != 1 {
		t.Errorf("a refused package was downloaded %d times", downloads)
	}
	fails(t, d.try(t, "update", strict.name), 1, "install trojan: refused for advisory MAL-2026-1")
	strict.apply(t, notes, "")
	strict.refused(t, "notes", "GHSA-own")

	registry.Publish(needing(npmtest.MCPServer("notes", "1.0.1"), "stealer"))
	fails(t, d.try(t, "update", lenient.name), 1, "kept 1.0.0", "MAL-2026-1")
	contains(t, lenient.call(t, "notes__version", "{}"), "1.0.0")
}

func testUnchecked(t *testing.T, d *dock, registry *npmtest.Registry, osv *osvtest.Service) {
	registry.Publish(npmtest.MCPServer("diary", "1.0.0"))
	osv.Publish(advisoryOn("MAL-2026-2", "diary", "1.0.0", ""))
	s := d.newStack(t, "egress: []\nmcpServers: [{ name: diary, command: npx, args: [diary@1.0.0] }]")
	restart := func(config string) {
		must(t, d.stop())
		d.configure(t, config, registry.URL)
		d.start(t, "serve")
	}
	shows := func(state api.AdvisoryState, text string) {
		t.Helper()
		eventually(t, "status says "+text, func() bool {
			known := s.await(t, "diary", api.ServerReady).Advisories
			return known.State == state && strings.Contains(strings.Join(known.Lines(), "\n"), text)
		})
	}
	shows(api.AdvisoriesUnchecked, "not checked: private registry")
	if asked := osv.Asked(); len(asked) > 0 {
		t.Fatalf("private packages were sent: %v", asked)
	}

	osv.SetDown(true)
	restart("npm: { registry: %q, mirror: true }")
	shows(api.AdvisoriesUnchecked, "HTTP 503")
	const strict = "npm: { registry: %q, mirror: true }\npolicy: { refuseUnchecked: true }"
	restart(strict)
	s.refused(t, "diary", "refuseUnchecked", "HTTP 503")

	osv.SetDown(false)
	for range 2 {
		restart(strict)
		shows(api.AdvisoriesFound, "MAL-2026-2")
	}
	if asked := osv.Asked(); !slices.Equal(asked, []string{"diary@1.0.0"}) {
		t.Errorf("OSV was asked for %v, and not once", asked)
	}
}
