// Package telemetry turns a dock's events and ended runs into Prometheus metrics and
// OpenTelemetry spans.
//
//	metrics := telemetry.NewMetrics(source, states) // an http.Handler
//	collector, err := telemetry.CollectorFrom(os.Getenv)
//	if collector != nil {
//		traces := telemetry.StartTraces(source, *collector, transport, log)
//		defer traces.Close()
//	}
//
// Both read the event log behind the calls, so neither can slow one. Neither is given a
// type that holds content, so neither can carry any.
package telemetry

import (
	"time"

	"sleevedock/observe"
)

// A Source is the events of a log that come after a number.
type Source struct {
	Log   *observe.Log
	After int64
}

// A Run is what may leave the machine of a run that has ended.
type Run struct {
	ID, Stack, Trigger string
	State              string
	Failed             bool
	Began, Ended       time.Time
	Tokens             int64
}

// A State is the present state of a stack, or of its Server if that is set.
type State struct{ Stack, Server, State string }
