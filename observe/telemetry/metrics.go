package telemetry

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"sleevedock/observe"
)

var callSeconds = []float64{0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30, 60, 300}

// Metrics serves Prometheus's formats. It does no work between scrapes: each one first
// counts the events since the last.
type Metrics struct {
	page func() http.Handler

	calls, refusals, runs, tokens *prometheus.CounterVec
	latency                       *prometheus.HistogramVec
	gaps                          prometheus.Counter

	mu     sync.Mutex
	source Source
	labels labels
}

// NewMetrics counts the source's events. It calls states at each scrape.
func NewMetrics(source Source, states func() []State) *Metrics {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	m := &Metrics{
		source:   source,
		labels:   labels{tools: map[server]map[string]bool{}},
		calls:    counter("dock_calls_total", "Tool calls that have ended.", "stack", "server", "tool", "outcome"),
		refusals: counter("dock_egress_refused_total", "Hosts that a container asked for and was refused.", "stack", "server", "reason"),
		runs:     counter("dock_runs_total", "Runs that were worked on and have ended.", "stack", "state"),
		tokens:   counter("dock_run_tokens_total", "Model tokens used by runs that have ended.", "stack"),
		latency: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "dock_call_duration_seconds", Help: "How long calls took that were sent, with any wait for approval.", Buckets: callSeconds,
		}, []string{"stack", "server", "tool"}),
		gaps: prometheus.NewCounter(prometheus.CounterOpts{Name: "dock_event_gaps_total", Help: "Places where events are missing, and so were not counted."}),
	}
	m.page = sync.OnceValue(func() http.Handler {
		registry := prometheus.NewRegistry()
		registry.MustRegister(m.calls, m.refusals, m.runs, m.tokens, m.latency, m.gaps, stateGauges(states),
			collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
		return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
	})
	return m
}

// RunEnded counts a run and its tokens.
func (m *Metrics) RunEnded(run Run) {
	m.runs.WithLabelValues(run.Stack, run.State).Inc()
	m.tokens.WithLabelValues(run.Stack).Add(float64(run.Tokens))
}

func (m *Metrics) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := m.catchUp(r.Context()); err != nil {
		http.Error(w, "the dock's events cannot be counted; see `dock status` and the dock's log", http.StatusServiceUnavailable)
		return
	}
	m.page().ServeHTTP(w, r)
}

// catchUp keeps its place when it is cut short, so a long backlog is got through in several scrapes.
func (m *Metrics) catchUp(ctx context.Context) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	for event, err := range m.source.Log.Events(ctx, observe.Query{After: m.source.After}) {
		if err != nil {
			return err
		}
		m.count(event)
		m.source.After = event.Seq
	}
	return nil
}

func (m *Metrics) count(e observe.Event) {
	switch e.Kind {
	case observe.CallEnd:
		at, tool := m.labels.tool(server{e.Stack, e.Server}, e.Tool)
		m.calls.WithLabelValues(at.stack, at.name, tool, string(e.Outcome)).Inc()
		// A call that a crash left open has no duration.
		if e.Duration > 0 && e.Outcome != observe.Denied && e.Outcome != observe.NotSent {
			m.latency.WithLabelValues(at.stack, at.name, tool).Observe(time.Duration(e.Duration).Seconds())
		}
	case observe.EgressRefused:
		at := m.labels.server(server{e.Stack, e.Server})
		m.refusals.WithLabelValues(at.stack, at.name, e.Reason).Inc()
	case observe.Gap:
		m.gaps.Inc()
	}
}

// stateGauges reports the states that hold at a scrape, so what is removed leaves no series behind.
type stateGauges func() []State

var (
	stackState  = prometheus.NewDesc("dock_stack_state", "1 for the state that a stack is in.", []string{"stack", "state"}, nil)
	serverState = prometheus.NewDesc("dock_server_state", "1 for the state that a server is in.", []string{"stack", "server", "state"}, nil)
)

func (stateGauges) Describe(out chan<- *prometheus.Desc) {
	out <- stackState
	out <- serverState
}

func (states stateGauges) Collect(out chan<- prometheus.Metric) {
	for _, s := range states() {
		if s.Server == "" {
			out <- prometheus.MustNewConstMetric(stackState, prometheus.GaugeValue, 1, s.Stack, s.State)
		} else {
			out <- prometheus.MustNewConstMetric(serverState, prometheus.GaugeValue, 1, s.Stack, s.Server, s.State)
		}
	}
}
