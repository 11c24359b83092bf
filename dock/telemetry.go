package dock

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"

	"sleevedock/dock/api"
	"sleevedock/observe"
	"sleevedock/observe/telemetry"
)

// monitors are what a dock reports to other programs.
type monitors struct {
	source  telemetry.Source
	metrics *telemetry.Metrics
	traces  *telemetry.Traces // nil unless the environment asks for spans
}

// openEvents opens the log. Counting starts before it, to take in the calls that a crash left open.
func (d *Dock) openEvents(ctx context.Context) error {
	before, err := d.db.EventCheckpoint(ctx)
	if err != nil {
		return fmt.Errorf("opening the event log: %w", err)
	}
	if d.events, err = observe.Open(d.db, d.log); err != nil {
		return err
	}
	d.monitors.source = telemetry.Source{Log: d.events, After: before.Last}
	d.monitors.metrics = telemetry.NewMetrics(d.monitors.source, d.states)
	return nil
}

// startTraces only warns of bad variables, which may be meant for the machine's other programs.
func (d *Dock) startTraces() {
	collector, err := telemetry.CollectorFrom(os.Getenv)
	if err != nil {
		d.log.Warn("no spans are sent", "cause", err)
	} else if collector != nil {
		d.log.Info("spans are sent", "collector", collector.URL.Host)
		d.monitors.traces = telemetry.StartTraces(d.monitors.source, *collector, d.Dialer.Transport(collector.URL), d.log)
	}
}

// metricsHandler serves Prometheus's formats to whoever reaches it.
func (d *Dock) metricsHandler() http.Handler { return d.monitors.metrics }

func (d *Dock) states() (states []telemetry.State) {
	for _, s := range d.allStacks() {
		status := s.status()
		states = append(states, telemetry.State{Stack: status.Name, State: string(status.State)})
		for _, server := range append(status.Servers, status.Sleeve) {
			if server.Name != "" { // a stack whose spec is at fault has no sleeve
				states = append(states, telemetry.State{Stack: status.Name, Server: server.Name, State: string(server.State)})
			}
		}
	}
	return states
}

func (m *monitors) runEnded(run api.Run) {
	ended := telemetry.Run{
		ID: run.ID, Stack: run.Stack, Trigger: run.Trigger, State: string(run.State), Failed: run.State == api.RunFailed,
		Began: cmp.Or(run.StartedAt, run.CreatedAt), Ended: run.EndedAt, Tokens: run.Tokens,
	}
	m.metrics.RunEnded(ended)
	if m.traces != nil {
		m.traces.RunEnded(ended)
	}
}

func (m *monitors) close() error {
	if m.traces == nil {
		return nil
	}
	return m.traces.Close()
}
