//go:build soak

package integration

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"sleevedock/observe"
)

func (s *soak) callers() []*soakClient { return append(slices.Clone(s.clients), s.disturber) }

// checkExecutions holds what the clients were told against what the servers ran.
func (s *soak) checkExecutions(t *testing.T) {
	s.mu.Lock()
	ran := slices.Clone(s.farRan)
	s.mu.Unlock()
	for line := range strings.Lines(s.run(t, "call", s.name, "shell", `{"command": "cat ran"}`, "--full")) {
		ran = append(ran, decode[int64](t, line))
	}
	runs := map[int64]int{}
	for _, n := range ran {
		runs[n]++
	}

	outcomes, large := map[string]int{}, 0
	for _, client := range s.callers() {
		for _, call := range client.calls {
			if n := runs[call.n]; n > 1 || n == 1 && call.outcome == observe.NotSent || n == 0 && call.outcome == observe.OK {
				t.Errorf("call %+v ran %d times", call, n)
			}
			delete(runs, call.n)
			outcomes[call.server+"/"+string(call.outcome)]++
			if client != s.disturber && call.argumentBytes > largeBytes && call.outcome == observe.OK {
				large++
			}
		}
	}
	t.Logf("%d calls, %d executions, %d large calls ok under load: %v", s.numbers.Load(), len(ran), large, outcomes)
	if len(runs) > 0 || large == 0 {
		t.Errorf("%d calls ran that no client made, and %d large calls were ok", len(runs), large)
	}
}

// checkEvents wants unbroken numbers, one end for each start, and each client's calls as it saw them.
func (s *soak) checkEvents(t *testing.T) {
	var last int64
	var ends []observe.Event
	open := map[int64]bool{}
	for line := range strings.Lines(s.run(t, "events", "--json")) {
		event := decode[observe.Event](t, line)
		if event.Seq != last+1 || event.Kind == observe.Gap {
			t.Errorf("after event %d comes %+v", last, event)
		}
		last = event.Seq
		switch event.Kind {
		case observe.CallStart:
			open[event.Seq] = true
		case observe.CallEnd:
			if !open[event.Call] {
				t.Errorf("%+v ends no open call", event)
			}
			delete(open, event.Call)
			ends = append(ends, event)
		}
	}
	t.Logf("%d events, of which %d end a call", last, len(ends))
	if len(open) > 0 {
		t.Errorf("%d calls have no end event", len(open))
	}
	for _, client := range s.callers() {
		client.checkEnds(t, slices.DeleteFunc(slices.Clone(ends), func(e observe.Event) bool { return !strings.HasSuffix(e.Caller, client.name) }))
	}
}

func (c *soakClient) checkEnds(t *testing.T, ends []observe.Event) {
	if len(ends) != len(c.calls) {
		t.Errorf("%s made %d calls, and has events for %d", c.name, len(c.calls), len(ends))
		return
	}
	for i, end := range ends {
		if call := c.calls[i]; call != (soakCall{call.n, end.Server, end.ArgumentBytes, end.Outcome}) {
			t.Errorf("call %+v has the event %+v", call, end)
		}
	}
}

// tolerances are how far each metric may rise from the end of the warm-up to the end of the soak.
var tolerances = []struct {
	metric string
	rise   float64
}{
	{"go_goroutines", 4},
	{"process_open_fds", 4},
	{"go_memstats_heap_alloc_bytes", 2 << 20},
	{"process_resident_memory_bytes", 12 << 20},
}

// quietUsage gives the least of several samples of each metric, once the dock
// has had the time to close idle connections and to collect its garbage.
func (s *soak) quietUsage(t *testing.T) map[string]float64 {
	const settling, samples = 11 * time.Second, 3
	s.fillShelf(t)
	http.DefaultClient.CloseIdleConnections()
	time.Sleep(settling)
	least := map[string]float64{}
	for range samples {
		time.Sleep(time.Second)
		page := holder{origin: s.origin}.expect(t, http.StatusOK, http.MethodGet, "/metrics", "")
		for _, tolerance := range tolerances {
			_, rest, _ := strings.Cut(page, "\n"+tolerance.metric+" ")
			text, _, _ := strings.Cut(rest, "\n")
			value, err := strconv.ParseFloat(text, 64)
			if err != nil {
				t.Fatalf("reading %s: %v", tolerance.metric, err)
			}
			if earlier, ok := least[tolerance.metric]; !ok || value < earlier {
				least[tolerance.metric] = value
			}
		}
	}
	return least
}

// fillShelf has more results cut than the 32 MiB that a stack keeps of them,
// so that every sample finds it holding the same amount.
func (s *soak) fillShelf(t *testing.T) {
	for range 36 << 20 / largeBytes {
		time.Sleep(callPause / 5)
		s.disturber.call(t, "near", soakArguments{Text: strings.Repeat("x", largeBytes)})
	}
}

func checkFlat(t *testing.T, warm, end map[string]float64) {
	for _, tolerance := range tolerances {
		report, name := t.Logf, tolerance.metric
		if end[name] > warm[name]+tolerance.rise {
			report = t.Errorf
		}
		report("%s: %.0f after the warm-up, %.0f at the end; it may rise by %.0f", name, warm[name], end[name], tolerance.rise)
	}
}
