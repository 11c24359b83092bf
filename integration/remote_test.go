package integration

import (
	"net/url"
	"slices"
	"testing"

	"sleevedock/dock/api"
	"sleevedock/internal/testkit/mcptest"
)

const remoteSpec = `
egress: []
mcpServers:
  - name: far
    url: %s
    %s
`

func originOf(t *testing.T, address string) string {
	t.Helper()
	parsed, err := url.Parse(address)
	if err != nil {
		t.Fatal(err)
	}
	return parsed.Scheme + "://" + parsed.Host
}

func TestACallWhoseConnectionDropsRanOnceAndIsUnknown(t *testing.T) {
	t.Parallel()
	server := mcptest.Start(t, mcptest.Options{})
	s := sharedDock(t).newStack(t, remoteSpec, server.URL(), "")

	fails(t, s.try(t, "call", s.name, "far__drop"), 1, "outcome is unknown", "before trying again")
	contains(t, s.call(t, "far__echo", `{"text": "still here"}`), "still here")
	if runs := server.Runs("drop"); runs != 1 {
		t.Errorf("the call ran %d times", runs)
	}
	if got, want := s.calls(t), []string{"far/drop unknown", "far/echo ok"}; !slices.Equal(got, want) {
		t.Errorf("events are %q, want %q", got, want)
	}
}

func TestAStackStartsWithAServerDownAndGainsItsTools(t *testing.T) {
	t.Parallel()
	server := mcptest.Start(t, mcptest.Options{})
	server.Stop()
	s := sharedDock(t).newStack(t, remoteSpec, server.URL(), "")
	if status := s.status(t); status.State != api.StackDegraded || status.Servers[0].State != api.ServerRetrying {
		t.Errorf("status is %+v", status)
	}
	contains(t, s.run(t, "status", s.name), "connection refused", "hint:")
	lacks(t, s.run(t, "tools", s.name), "far__")

	server.Start()
	s.await(t, "far", api.ServerReady)
	contains(t, s.run(t, "tools", s.name), "far__echo")
}

func TestAHeaderCarriesItsKeyToItsOriginOnly(t *testing.T) {
	t.Parallel()
	d, server, other := sharedDock(t), mcptest.Start(t, mcptest.Options{}), mcptest.Start(t, mcptest.Options{})
	const header = `headers: { Authorization: { secretRef: far-token, prefix: "Bearer " } }`
	d.setKey(t, "far-token", canary(), "--for", originOf(t, server.URL()))

	s := d.newStack(t, remoteSpec, server.URL(), header)
	contains(t, s.call(t, "far__header", `{"name": "Authorization"}`), "Bearer ***far.Authorization***")

	s.apply(t, remoteSpec, other.URL(), header)
	contains(t, s.await(t, "far", api.ServerFailed).Detail, "may not go to "+originOf(t, other.URL()))
}

func TestFiltersHoldInTheListAndAtTheCall(t *testing.T) {
	t.Parallel()
	server := mcptest.Start(t, mcptest.Options{})
	s := sharedDock(t).newStack(t, remoteSpec, server.URL(), "tools: [echo]")
	lacks(t, s.run(t, "tools", s.name), "far__blob")
	fails(t, s.try(t, "call", s.name, "far__blob", `{"size": 1}`), 1)
	if tools, runs := s.server(t, "far").Tools, server.Runs("blob"); tools != 1 || runs != 0 {
		t.Errorf("%d tools are offered, and the filtered one ran %d times", tools, runs)
	}
}
