package call

import (
	"context"
	"crypto/sha256"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"sleevedock/observe"
)

const (
	guardWindow = 10 * time.Minute
	maxDoubts   = 10_000 // past it the oldest is forgotten
)

const repeatReason = "an identical call may already have run: in the last ten minutes, its outcome was unknown or its answer was lost. " +
	"Check whether it took effect; if it did not, make this call again and it will be sent"

// A guard stops the first repeat of a call that may have run without its caller learning how it ended.
type guard struct {
	mu      sync.Mutex
	flights []*flight
	doubts  map[callKey]*doubt
	queue   []*doubt // oldest first; it keeps settled doubts until they expire
}

// A target is who called what. A model is the same caller in every run.
type target struct{ caller, server, tool string }

type digest [sha256.Size]byte

// A callKey has the digest of a call's arguments or, if it was recalled from an event, only their size.
type callKey struct {
	target
	digest digest
	size   int
}

type doubt struct {
	key   callKey
	since time.Time
	calls int      // how many are in doubt; several recalled ones can share a key
	told  []digest // the repeats already denied
}

// A flight is a call that has been admitted and has not ended.
type flight struct {
	target
	arguments []byte
	abandoned func() error // its context's Err
	doubted   bool
}

// admit returns the call's flight, to be landed, or nil if it is a repeat to deny.
func (g *guard) admit(ctx context.Context, route route, request Request) *flight {
	f := &flight{target: route.target(request), arguments: request.Arguments, abandoned: ctx.Err}
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, earlier := range g.flights {
		if earlier.target == f.target && !earlier.doubted && earlier.abandoned() != nil {
			earlier.doubted = true
			g.add(earlier.key(), time.Now())
		}
	}
	g.expire()
	if len(g.doubts) > 0 {
		g.mu.Unlock() // large arguments take a while
		exact := f.key()
		g.mu.Lock()
		recalled := callKey{target: target{request.Caller, route.server.Name, route.eventName}, size: len(request.Arguments)}
		// A caller that has left would not read the denial, so it must not use it up.
		if ctx.Err() != nil && (g.doubts[exact] != nil || g.doubts[recalled] != nil) {
			return nil
		}
		// One call may be doubted in both ways, and one denial settles both.
		if known, alike := g.settle(exact, exact.digest), g.settle(recalled, exact.digest); known || alike {
			return nil
		}
	}
	g.flights = append(g.flights, f)
	return f
}

// stops is admit for a call that will not be sent yet.
func (g *guard) stops(ctx context.Context, route route, request Request) bool {
	f := g.admit(ctx, route, request)
	if f != nil {
		g.land(f, observe.NotSent)
	}
	return f == nil
}

// land ends a flight, and doubts it if its caller cannot know whether it ran.
func (g *guard) land(f *flight, outcome observe.Outcome) {
	g.mu.Lock()
	defer g.mu.Unlock()
	at := slices.Index(g.flights, f)
	g.flights = slices.Delete(g.flights, at, at+1)
	if !f.doubted && (outcome == observe.Unknown || outcome != observe.NotSent && f.abandoned() != nil) {
		g.add(f.key(), time.Now())
	}
}

// add doubts a call, in place of any earlier doubt with its key.
func (g *guard) add(key callKey, since time.Time) *doubt {
	if g.doubts == nil {
		g.doubts = map[callKey]*doubt{}
	}
	d := &doubt{key: key, since: since, calls: 1}
	g.doubts[key], g.queue = d, append(g.queue, d)
	g.expire()
	return d
}

func (g *guard) expire() {
	for len(g.queue) > maxDoubts || len(g.queue) > 0 && time.Since(g.queue[0].since) >= guardWindow {
		if oldest := g.queue[0]; g.doubts[oldest.key] == oldest {
			delete(g.doubts, oldest.key)
		}
		g.queue = g.queue[1:]
	}
}

// settle reports whether a call with these arguments is the first repeat of one doubted under key.
func (g *guard) settle(key callKey, arguments digest) bool {
	d := g.doubts[key]
	if d == nil || slices.Contains(d.told, arguments) {
		return false
	}
	if d.told = append(d.told, arguments); len(d.told) >= d.calls {
		delete(g.doubts, key)
	}
	return true
}

// key is the same for every spelling of one JSON value. Integers stay exact.
func (f *flight) key() callKey {
	value := jsontext.Value("{}")
	if len(f.arguments) > 0 {
		value = slices.Clone(f.arguments)
	}
	_ = value.Canonicalize(jsontext.CanonicalizeRawInts(false)) // invalid JSON stays as it is
	return callKey{target: f.target, digest: sha256.Sum256(value)}
}

func (r route) target(request Request) target { return target{request.Caller, r.server.Name, r.tool} }

// Undelivered says that the caller never got the answer to request, so its first repeat is denied.
func (p *Path) Undelivered(request Request) {
	request = p.Unwrap(request)
	route, listed := p.table.Load().routes[request.Tool]
	if !listed || route.readOnly {
		return
	}
	key := (&flight{target: route.target(request), arguments: request.Arguments}).key()
	p.guard.mu.Lock()
	defer p.guard.mu.Unlock()
	p.guard.add(key, time.Now())
}
