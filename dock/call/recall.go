package call

import (
	"context"
	"fmt"
	"slices"
	"time"

	"sleevedock/observe"
)

// Recall arms the retry guard from the stack's last ten minutes of events.
// Call it once, before the first call. Events hold no arguments, so a repeat
// is known by its caller, its tool and the size of its arguments.
func (p *Path) Recall(ctx context.Context) error {
	// Events cannot be selected by time, so ever more are read until they reach back far enough.
	for last := 256; ; last *= 8 {
		unknown, complete, err := p.unknownCalls(ctx, last)
		if err != nil {
			return fmt.Errorf("recalling calls with an unknown outcome: %w", err)
		}
		if complete {
			p.guard.recall(unknown)
			return nil
		}
	}
}

// unknownCalls returns, of the last events, the ends of recent calls that are
// unknown and have had no repeat denied, and whether those events covered the window.
func (p *Path) unknownCalls(ctx context.Context, last int) (unknown []observe.Event, complete bool, err error) {
	read := 0
	for event, err := range p.events.Events(ctx, observe.Query{Stack: p.stack, Last: last}) {
		if err != nil {
			return nil, false, err
		}
		read++
		switch {
		case time.Since(event.Time) >= guardWindow:
			complete = true
		case event.Run != "" && event.Duration == 0:
			// A crash cut it short. Its run has the arguments, and doubts that very call when it resumes.
		case event.Outcome == observe.Unknown:
			unknown = append(unknown[max(0, len(unknown)+1-maxDoubts):], event)
		case event.Outcome == observe.Denied:
			key := recalledKey(event)
			if at := slices.IndexFunc(unknown, func(e observe.Event) bool { return recalledKey(e) == key }); at >= 0 {
				unknown = slices.Delete(unknown, at, at+1)
			}
		}
	}
	return unknown, complete || read < last, nil
}

func recalledKey(end observe.Event) callKey {
	return callKey{target: target{end.Caller, end.Server, end.Tool}, size: end.ArgumentBytes}
}

func (g *guard) recall(unknown []observe.Event) {
	g.mu.Lock()
	defer g.mu.Unlock()
	calls := map[callKey]int{}
	for _, end := range unknown {
		key := recalledKey(end)
		calls[key]++
		g.add(key, end.Time).calls = calls[key]
	}
}
