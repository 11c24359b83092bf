package faults

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"sleevedock/dock/call"
	"sleevedock/mcpclient"
	"sleevedock/observe"
)

const (
	// callers share one client, so that a fault meets other calls at every stage.
	callers = 8
	// lanes is how many rounds run at once. Most of a round is pauses before reconnecting.
	lanes = 8
	// callerGivesUp is the one fault on the dock's side: a cancellation at a random moment.
	callerGivesUp = "the caller gives up"
)

// An adversary provides the failing servers of one transport.
type adversary interface {
	// faults names all that it injects.
	faults() []string
	// roundSize is how many calls each of its servers gets.
	roundSize() int
	// serve starts a server. Once stop has returned, the ledger holds all that the server ran.
	serve(r *rig, round int) (config mcpclient.Config, stop func())
}

func TestSeededFaults(t *testing.T) {
	t.Parallel()
	adversaries := map[string]func(*ledger) adversary{
		"stdio": func(l *ledger) adversary { return killer{l} },
	}
	for name, options := range remotes {
		adversaries[name] = func(l *ledger) adversary { return newSaboteur(l, options) }
	}
	for i, name := range slices.Sorted(maps.Keys(adversaries)) {
		t.Run(name, func(t *testing.T) {
			share := (*calls + i) / len(adversaries)
			l := &ledger{entries: make([]entry, share), injected: map[string]int{}}
			r, enemy := newRig(t), adversaries[name](l)
			play(r, l, enemy)
			checkPromise(t, l)
			checkEvents(r, l)
			checkCoverage(t, l, append(enemy.faults(), callerGivesUp))
		})
	}
}

// play makes every call of the ledger, in rounds that each have a new server and client.
func play(r *rig, l *ledger, enemy adversary) {
	size := enemy.roundSize()
	spread(lanes, 0, (len(l.entries)+size-1)/size, func(round int) {
		config, stop := enemy.serve(r, round)
		defer stop()
		s := r.stack(config)
		defer s.client.Close(r.t.Context())
		spread(callers, round*size, min((round+1)*size, len(l.entries)), func(n int) { s.count(l, n) })
	})
}

// spread has several workers do the jobs numbered from first up to end.
func spread(workers, first, end int, do func(job int)) {
	jobs := make(chan int)
	var working sync.WaitGroup
	for range workers {
		working.Go(func() {
			for job := range jobs {
				do(job)
			}
		})
	}
	for job := first; job < end; job++ {
		jobs <- job
	}
	close(jobs)
	working.Wait()
}

// count makes call n, and gives up on one call in twenty within 3 ms.
func (s *stack) count(l *ledger, n int) {
	ctx := s.t.Context()
	if random := rand.New(rand.NewPCG(*seed, uint64(n))); random.IntN(20) == 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Duration(random.IntN(3000))*time.Microsecond)
		defer cancel()
	}
	result := s.Call(ctx, call.Request{Caller: "test", Run: strconv.Itoa(n), Tool: "count", Arguments: fmt.Appendf(nil, `{"n":%d}`, n)})
	if ctx.Err() != nil && result.Outcome != observe.OK {
		l.inject(callerGivesUp)
	}
	l.update(n, func(e *entry) { e.outcome, e.text = result.Outcome, result.Text() })
}

func checkPromise(t *testing.T, l *ledger) {
	breaches := map[string][]int{}
	for n, e := range l.entries {
		if breach := e.breach(n); breach != "" {
			breaches[breach] = append(breaches[breach], n)
		}
	}
	for breach, numbers := range breaches {
		t.Errorf("seed %d: %s, %d times; first call %d: %v", *seed, breach, len(numbers), numbers[0], l.entries[numbers[0]])
	}
}

// checkEvents wants for each call one start, and one end that says what its caller was told.
func checkEvents(r *rig, l *ledger) {
	byRun := map[string][]observe.Event{}
	for event, err := range r.events.Events(r.t.Context(), observe.Query{}) {
		if err != nil {
			r.t.Fatal(err)
		}
		byRun[event.Run] = append(byRun[event.Run], event)
	}
	if len(byRun) != len(l.entries) {
		r.t.Errorf("the events are of %d calls, want %d", len(byRun), len(l.entries))
	}
	for n, e := range l.entries {
		pair := byRun[strconv.Itoa(n)]
		if len(pair) != 2 || pair[0].Kind != observe.CallStart || pair[1].Kind != observe.CallEnd ||
			pair[1].Call != pair[0].Seq || pair[1].Outcome != e.outcome {
			r.t.Errorf("call %d was %s, and its events are %+v", n, e.outcome, pair)
			return
		}
	}
}

// checkCoverage keeps the test from passing because nothing failed, or because nothing worked.
func checkCoverage(t *testing.T, l *ledger, faults []string) {
	total := 0
	for _, fault := range faults {
		if total += l.injected[fault]; l.injected[fault] == 0 {
			t.Errorf("never injected: %s", fault)
		}
	}
	classes := map[string]int{}
	for _, e := range l.entries {
		classes[e.class()]++
	}
	t.Logf("seed %d: %d calls, %d faults of %d kinds: %#v", *seed, len(l.entries), total, len(faults), classes)
	if ok := classes[okAtOnce] + classes[okAfterProof]; ok < len(l.entries)/3 {
		t.Errorf("only %d of %d calls were ok", ok, len(l.entries))
	}
	if classes[unknownRan] == 0 || classes[unknownIdle] == 0 {
		t.Error("want unknown calls that ran, and ones that did not")
	}
	if l.injected[sessionExpires] > 0 && classes[okAfterProof] == 0 {
		t.Error("no refused call was sent again with success")
	}
}
