package store

import (
	"slices"
	"sync"
	"testing"
	"time"

	"sleevedock/observe"
)

// endedCalls returns the start and end of n calls that each took 10 ms, numbered from after on.
func endedCalls(after int64, n int, at time.Time) (events []observe.Event) {
	for seq := after + 1; len(events) < 2*n; seq += 2 {
		start := observe.Event{Seq: seq, Time: at, Kind: observe.CallStart, Stack: "triage", Server: "github", Tool: "search"}
		end := start
		end.Seq, end.Kind, end.Call, end.Outcome, end.Duration = seq+1, observe.CallEnd, seq, observe.OK, observe.Duration(10*time.Millisecond)
		events = append(events, start, end)
	}
	return events
}

func (tm *team) append(events ...observe.Event) {
	tm.t.Helper()
	tm.want(tm.AppendEvents(tm.t.Context(), "attic", events), nil)
}

func (tm *team) calls() []Call {
	tm.t.Helper()
	calls, err := tm.Calls(tm.t.Context(), CallFilter{}, Position{}, 10_000)
	tm.want(err, nil)
	return calls
}

func (tm *team) tally(since time.Duration) (total Tally) {
	tm.t.Helper()
	tools, err := tm.ToolTallies(tm.t.Context(), CallFilter{Since: time.Now().Add(-since)})
	tm.want(err, nil)
	for _, tool := range tools {
		total.Add(tool.Tally)
	}
	return total
}

func TestRepeatedEventsCountOnce(t *testing.T) {
	tm := newTeam(t)
	events := endedCalls(0, 20, time.Now())
	var links sync.WaitGroup
	for size := 1; size <= 7; size += 2 {
		links.Go(func() {
			for batch := range slices.Chunk(events, size) {
				if err := tm.AppendEvents(t.Context(), "attic", batch); err != nil {
					t.Error(err)
				}
			}
		})
	}
	links.Wait()
	if listed, minutes, hours := len(tm.calls()), tm.tally(time.Hour).Calls, tm.tally(24*time.Hour).Calls; listed != 20 || minutes != 20 || hours != 20 {
		t.Errorf("%d calls are listed, %d counted by the minute and %d by the hour; want 20", listed, minutes, hours)
	}
}

func TestAWaitForApprovalIsNotLatency(t *testing.T) {
	now := time.Now()
	events := []observe.Event{
		{Seq: 1, Time: now, Kind: observe.CallStart, Caller: "model"},
		{Seq: 2, Time: now, Kind: observe.ApprovalWait, Call: 1, Caller: "model"},
		{Seq: 3, Time: now, Kind: observe.ApprovalEnd, Call: 1, Caller: "ada", Reason: "approved", Duration: observe.Duration(time.Minute)},
		{Seq: 4, Time: now, Kind: observe.CallEnd, Call: 1, Caller: "model", Outcome: observe.OK, Duration: observe.Duration(time.Minute + time.Second)},
	}
	for size := 1; size <= len(events); size++ {
		tm := newTeam(t)
		for batch := range slices.Chunk(events, size) {
			tm.append(batch...)
		}
		calls := tm.calls()
		if c := calls[0]; len(calls) != 1 || c.Caller != "model" || c.Decider != "ada" || c.Decision != observe.Approved || c.Latency() != time.Second {
			t.Errorf("in batches of %d: %+v", size, calls)
		}
		if slowest := tm.tally(time.Hour).Slowest; slowest != time.Second {
			t.Errorf("in batches of %d, the slowest took %v", size, slowest)
		}
	}
}

func TestAGapLeavesNoCallRunning(t *testing.T) {
	tm := newTeam(t)
	call := endedCalls(0, 1, time.Now())
	tm.append(call[0], observe.Event{Seq: 5, Time: time.Now(), Kind: observe.Gap})
	if got := tm.calls()[0].Outcome; got != Unreported {
		t.Errorf("after a gap the call is %s", got)
	}
	call[1].Seq = 6
	tm.append(call[1])
	if got := tm.calls(); len(got) != 1 || got[0].Outcome != observe.OK {
		t.Errorf("after its end: %+v", got)
	}
}

func TestExpiryNeverMakesADockResend(t *testing.T) {
	tm := newTeam(t)
	now := time.Now()
	events := append(endedCalls(0, 2, now), endedCalls(4, 1, now.AddDate(5, 0, 0))...) // a wrong clock gains nothing
	events = append(events, observe.Event{Seq: 7, Time: now, Kind: observe.Gap}, observe.Event{Seq: 8, Time: now, Kind: observe.EgressRefused})
	tm.append(events...)
	tm.want(tm.ExpireEvents(t.Context()), nil)
	if kept := len(tm.calls()); kept != 3 {
		t.Fatalf("%d of 3 new calls were kept", kept)
	}

	tm.want(tm.expireEvents(t.Context(), now.Add(EventRetention+time.Hour), MostCalls), nil)
	tm.append(events...)
	for _, table := range []string{"calls", "call_totals", "event_gaps", "blocked_hosts"} {
		if rows, err := one(t.Context(), tm.readers, `SELECT COUNT(*) FROM `+table, column[int]); rows != 0 || err != nil {
			t.Errorf("%s has %d rows, %v", table, rows, err)
		}
	}
	if last, err := tm.LastEvent(t.Context(), "attic"); last != 8 || err != nil {
		t.Errorf("the last event is %d, %v", last, err)
	}
}

func TestSurplusCallsGoButStillCount(t *testing.T) {
	tm := newTeam(t)
	const calls = rowsAtOnce + 100
	var events []observe.Event
	for i := range calls {
		events = append(events, endedCalls(int64(2*i), 1, time.Now().Add(time.Duration(i-calls)*time.Second))...)
	}
	tm.append(events...)
	tm.want(tm.expireEvents(t.Context(), time.Now(), 10), nil)
	if kept, counted := tm.calls(), tm.tally(time.Hour).Calls; len(kept) != 10 || kept[0].Seq != 2*calls-1 || counted != calls {
		t.Errorf("kept %d calls and counted %d", len(kept), counted)
	}
}

func TestPercentiles(t *testing.T) {
	var tally Tally
	tally.count(&Call{Outcome: observe.Denied})
	if got := tally.Percentile(50); got != 0 {
		t.Errorf("with no call sent, the median is %v", got)
	}
	tally.count(&Call{Outcome: observe.OK, Duration: time.Second})
	if got := tally.Percentile(50); got != time.Second {
		t.Errorf("the median of one call is %v", got)
	}
	for ms := range 999 {
		tally.count(&Call{Outcome: observe.OK, Duration: time.Duration(ms+1) * time.Millisecond})
	}
	for percent, want := range map[float64]time.Duration{50: 500 * time.Millisecond, 95: 950 * time.Millisecond} {
		if got := tally.Percentile(percent); (got - want).Abs() > 5*time.Millisecond {
			t.Errorf("p%v is %v, want about %v", percent, got, want)
		}
	}
}
