package telemetry

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"sleevedock/observe"
)

// memory is a store for one run of a log, so an event's number is its place.
type memory struct {
	observe.Store
	mu     sync.Mutex
	events []observe.Event
}

func (*memory) EventCheckpoint(context.Context) (observe.Checkpoint, error) {
	return observe.Checkpoint{}, nil
}

func (m *memory) AppendEvents(_ context.Context, events []observe.Event, _ observe.Checkpoint) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.events = append(m.events, events...)
	return nil
}

func (m *memory) ReadEvents(_ context.Context, span observe.Span) (observe.Page, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return observe.Page{Events: slices.Clone(m.events[span.After:span.Through]), Through: span.Through}, nil
}

func newLog(t *testing.T) *observe.Log {
	log, err := observe.Open(&memory{}, slog.New(slog.DiscardHandler))
	must(t, err)
	t.Cleanup(func() { must(t, log.Close()) })
	return log
}

func ended(server, tool string, outcome observe.Outcome, run string) observe.Event {
	return observe.Event{
		Kind: observe.CallEnd, Stack: "triage", Server: server, Tool: tool, Run: run,
		Outcome: outcome, Duration: observe.Duration(500 * time.Millisecond),
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%.4000s", part, text)
		}
	}
}
