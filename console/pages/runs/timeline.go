package runs

import (
	"time"

	"sleevedock/console/store"
	"sleevedock/dock/link"
)

// A timeline places a run's calls between its start and its end.
type timeline struct {
	Start, End time.Time
	Spans      []span
}

// A span is a call's bar: the wait for approval, then the rest. Lengths are percentages of the timeline.
type span struct {
	store.Call
	Open                    bool
	Offset                  time.Duration
	Left, Wait, Sent, Width float64
}

func (t timeline) Length() time.Duration { return t.End.Sub(t.Start) }

// newTimeline takes its ends from the calls where the run is unknown.
func newTimeline(run link.Run, calls []store.Call, now time.Time) timeline {
	t := timeline{Start: run.StartedAt, End: run.EndedAt}
	if run.State == "running" {
		t.End = now
	}
	for _, call := range calls {
		s := span{Call: call, Open: call.Outcome == store.Running || call.Outcome == store.Waiting}
		if s.Open {
			s.Duration = now.Sub(call.At)
		}
		if call.Outcome == store.Waiting {
			s.Waited = s.Duration
		}
		if t.Start.IsZero() || s.At.Before(t.Start) {
			t.Start = s.At
		}
		if end := s.At.Add(s.Duration); end.After(t.End) {
			t.End = end
		}
		t.Spans = append(t.Spans, s)
	}
	const thinnest = 0.8
	share := func(d time.Duration) float64 { return (100 - thinnest) * float64(d) / float64(max(t.Length(), 1)) }
	for i := range t.Spans {
		s := &t.Spans[i]
		s.Offset = s.At.Sub(t.Start)
		s.Left, s.Wait, s.Width = share(s.Offset), share(s.Waited), max(share(s.Latency()), thinnest)
		s.Sent = s.Left + s.Wait
	}
	return t
}
