package state

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"sleevedock/observe"
)

// BenchmarkRecord records 30,000 events a second. It reports the time in Record, and the
// share of a core that the whole process used.
func BenchmarkRecord(b *testing.B) {
	for _, stacks := range []int{1, 100} {
		b.Run(fmt.Sprint("stacks=", stacks), func(b *testing.B) {
			log := openLog(b, openDB(b, newPath(b)))
			var calls [150]observe.Event
			for i := range calls {
				calls[i] = callEnd(1, fmt.Sprint("stack", i%stacks))
			}
			tick := time.Tick(10 * time.Millisecond)
			var recording time.Duration
			before := cpuTime(b)
			for b.Loop() {
				<-tick
				began := time.Now()
				for _, e := range calls {
					e.Call = log.Record(observe.Event{Kind: observe.CallStart, Stack: e.Stack, Server: e.Server, Tool: e.Tool})
					log.Record(e)
				}
				recording += time.Since(began)
			}
			b.ReportMetric(float64(recording)/float64(2*len(calls)*b.N), "ns/event")
			b.ReportMetric(100*float64(cpuTime(b)-before)/float64(b.Elapsed()), "%core")
		})
	}
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	check(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkEvents queries a million events of ten stacks, and one of an eleventh.
func BenchmarkEvents(b *testing.B) {
	db := openDB(b, newPath(b))
	store(b, db, []observe.Event{callEnd(1, "rare")})
	for first := int64(2); first < 1_000_000; first += 10_000 {
		events := callEnds(first, first+9_999)
		for i := range events {
			events[i].Stack = fmt.Sprint("stack", i%10)
		}
		store(b, db, events)
	}
	log := openLog(b, db)
	for name, q := range map[string]observe.Query{
		"all":          {},
		"stack":        {Stack: "stack3"},
		"after":        {After: 999_900},
		"newest":       {Last: 100},
		"stack-newest": {Stack: "stack3", Last: 100},
		"rare-newest":  {Stack: "rare", Last: 100},
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				for _, err := range log.Events(b.Context(), q) {
					if err != nil {
						b.Fatal(err)
					}
				}
			}
		})
	}
}
