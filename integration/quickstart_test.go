package integration

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"sleevedock/dock/api"
	"sleevedock/observe"
)

func TestQuickstartSurvivesAKillAndStartsOffline(t *testing.T) {
	t.Parallel()
	d := newDock(t)
	d.start(t, "up", "../examples/quickstart.yaml")
	eventually(t, "the next commands are shown", func() bool { return strings.Contains(d.log.String(), "events --follow") })
	contains(t, d.log.String(), "installing", "memory__create_entities", "thinking__sequentialthinking", "files__list_directory")
	s := stack{d, "quickstart"}
	s.call(t, "memory__create_entities", `{"entities": [{"name": "Harbour", "entityType": "place", "observations": ["is calm"]}]}`)
	s.events(t, observe.CallEnd)

	d.kill()
	fails(t, d.try(t, "status"), 1, "no dock is running")

	var downloads atomic.Int64
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		downloads.Add(1)
		w.WriteHeader(http.StatusNotFound)
	}))
	defer registry.Close()
	d.env = append(d.env, "npm_config_registry="+registry.URL)
	d.start(t, "serve")

	contains(t, s.call(t, "memory__read_graph", `{}`), "Harbour", "is calm")
	for server, tools := range map[string]int{"memory": 9, "thinking": 1, "files": 14} {
		if got := s.await(t, server, api.ServerReady).Tools; got != tools {
			t.Errorf("%s has %d tools, want %d", server, got, tools)
		}
	}
	if n := downloads.Load(); n != 0 {
		t.Errorf("the second start made %d requests to the registry", n)
	}
	if len(s.events(t, observe.Gap)) != 1 {
		t.Error("the kill left no gap in the events")
	}

	// The count above means something only if this dock does use that registry.
	d.newStack(t, "mcpServers: [{name: absent, command: npx, args: [absent@1.0.0], egress: []}]")
	if downloads.Load() == 0 {
		t.Error("a new package was not looked for in the configured registry")
	}
}
