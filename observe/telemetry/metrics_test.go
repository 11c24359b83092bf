package telemetry

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"sleevedock/observe"
)

func scrape(m *Metrics) string {
	page := httptest.NewRecorder()
	m.ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	return page.Body.String()
}

func TestEachEventIsCountedOnce(t *testing.T) {
	log := newLog(t)
	states := []State{{Stack: "triage", State: "degraded"}, {"triage", "git", "retrying"}}
	m := NewMetrics(Source{log, log.Record(ended("git", "earlier", observe.OK, ""))}, func() []State { return states })
	log.Record(observe.Event{Kind: observe.CallStart, Stack: "triage", Server: "git", Tool: "log"})
	log.Record(ended("git", "log", observe.OK, ""))
	log.Record(ended("git", "log", observe.Denied, ""))
	log.Record(observe.Event{Kind: observe.EgressRefused, Stack: "triage", Server: "git", Host: "canary.example", Allow: "canary.example", Reason: "not_listed"})
	log.Record(observe.Event{Kind: observe.Gap})
	m.RunEnded(Run{Stack: "triage", State: "done", Tokens: 120})
	contains(t, scrape(m), `dock_stack_state{stack="triage",state="degraded"} 1`, `dock_server_state{server="git",stack="triage",state="retrying"} 1`)

	log.Record(ended("git", "log", observe.OK, ""))
	states = nil
	page := scrape(m)
	contains(t, page,
		`dock_calls_total{outcome="ok",server="git",stack="triage",tool="log"} 2`+"\n",
		`dock_calls_total{outcome="denied",server="git",stack="triage",tool="log"} 1`+"\n",
		`dock_call_duration_seconds_sum{server="git",stack="triage",tool="log"} 1`+"\n",
		`dock_egress_refused_total{reason="not_listed",server="git",stack="triage"} 1`+"\n",
		`dock_runs_total{stack="triage",state="done"} 1`+"\n", `dock_run_tokens_total{stack="triage"} 120`+"\n", "dock_event_gaps_total 1\n")
	for _, unwanted := range []string{"earlier", "canary", "dock_server_state"} {
		if strings.Contains(page, unwanted) {
			t.Errorf("%q is in:\n%s", unwanted, page)
		}
	}
}

func TestMadeUpNamesShareASeries(t *testing.T) {
	log := newLog(t)
	m := NewMetrics(Source{Log: log}, func() []State { return nil })
	for i := range mostToolsPerServer + 7 {
		log.Record(ended("noisy", fmt.Sprint("tool", i), observe.Denied, ""))
	}
	log.Record(ended("quiet", "log", observe.Denied, ""))
	contains(t, scrape(m), `server="noisy",stack="triage",tool="(other)"} 7`, `server="quiet",stack="triage",tool="log"} 1`)

	for i := range 10_000 {
		log.Record(ended(fmt.Sprint("server", i/10), fmt.Sprint("tool", i), observe.Denied, ""))
	}
	page := scrape(m)
	contains(t, page, `server="(other)",stack="triage",tool="(other)"}`)
	if series := strings.Count(page, "dock_calls_total{"); series > mostTools+mostServers+1 {
		t.Errorf("there are %d series", series)
	}
}
