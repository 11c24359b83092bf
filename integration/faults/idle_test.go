package faults

import (
	"sync"
	"testing"
	"time"

	"sleevedock/internal/testkit/mcptest"
	"sleevedock/observe"
)

// Node and uvicorn close a connection that has been idle for five seconds. A
// call sent on it before the dock has heard would be unknown.
func TestIdleConnectionsCauseNoUnknown(t *testing.T) {
	t.Parallel()
	// Around the dock's own limit on idle connections, and around the server's.
	pauses := []time.Duration{1490, 1500, 1510, 4900, 5000, 5050, 5100, 5200, 5400}
	r := newRig(t)
	var clients sync.WaitGroup
	for name, options := range remotes {
		options.IdleTimeout = 5 * time.Second
		server := mcptest.Start(t, options)
		for _, pause := range pauses {
			clients.Go(func() {
				s := r.stack(r.remote(server))
				for _, pause := range []time.Duration{time.Second, pause * time.Millisecond} {
					time.Sleep(pause)
					if result := s.call("echo", `{"text":"hi"}`); result.Outcome != observe.OK {
						t.Errorf("%s, after %s: %s", name, pause, result.Text())
					}
				}
			})
		}
	}
	clients.Wait()
}
