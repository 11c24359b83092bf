package faults

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"sleevedock/dock/call"
	"sleevedock/internal/testkit/mcptest"
	"sleevedock/observe"
)

// Servers report a forgotten session in many ways, and only some prove that the call did not run.
func TestSessionsAreForgottenWithTenCallsInFlight(t *testing.T) {
	const inFlight = 10
	for name, test := range map[string]struct {
		refuse fault
		want   observe.Outcome
		runs   int
	}{
		"404":             {status(404, ""), observe.OK, inFlight},
		"a 401 challenge": {status(401, "Bearer"), observe.OK, inFlight},
		"a bare 401":      {status(401, ""), observe.Unknown, 0},
		"400":             {status(400, ""), observe.Unknown, 0},
		"503":             {status(503, ""), observe.Unknown, 0},
	} {
		t.Run(name, func(t *testing.T) {
			var handshakes, held atomic.Int32
			var forgotten sync.Map
			allHeld := make(chan struct{})
			server := mcptest.Start(t, mcptest.Options{Wrap: wrap(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				method, session := peek(r).Get("method").Str, r.Header.Get("Mcp-Session-Id")
				if method == "initialize" {
					handshakes.Add(1)
				}
				if method == "tools/call" && handshakes.Load() == 1 {
					if held.Add(1) == inFlight {
						forgotten.Store(session, true)
						close(allHeld)
					}
					select {
					case <-allHeld:
					case <-r.Context().Done():
					}
				}
				if _, gone := forgotten.Load(session); gone {
					test.refuse(exchange{w: w, r: r})
				} else {
					next.ServeHTTP(w, r)
				}
			})})
			r := newRig(t)
			s := r.stack(r.remote(server))
			spread(inFlight, 0, inFlight, func(n int) { s.want("blob", fmt.Sprintf(`{"size":%d}`, n), test.want, "") })
			eventually(t, "a new handshake", func() bool { return handshakes.Load() > 1 })
			s.want("echo", `{"text":"next"}`, observe.OK, "next")
			if runs := server.Runs("blob"); runs != test.runs || handshakes.Load() != 2 {
				t.Errorf("got %d runs and %d handshakes, want %d and 2", runs, handshakes.Load(), test.runs)
			}
		})
	}
}

func TestAReopenedLegacyStreamGetsAHandshakeBeforeAnyCall(t *testing.T) {
	var greeted sync.Map // by the endpoint's query, which names the session
	var handshakes atomic.Int32
	server := mcptest.Start(t, mcptest.Options{LegacySSE: true, Wrap: wrap(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		switch peek(r).Get("method").Str {
		case "notifications/initialized":
			greeted.Store(r.URL.RawQuery, true)
			handshakes.Add(1)
		case "tools/call":
			if _, ok := greeted.Load(r.URL.RawQuery); !ok {
				t.Error("a call came before its session's handshake")
			}
		}
		next.ServeHTTP(w, r)
	})})
	r := newRig(t)
	s := r.stack(r.remote(server))
	for range 3 {
		before := handshakes.Load()
		server.ForgetSessions()
		eventually(t, "an answer", func() bool { return s.call("echo", `{"text":"hi"}`).Outcome == observe.OK })
		if handshakes.Load() == before {
			t.Error("no new handshake")
		}
	}
}

func TestSilenceFailsOnlyItsOwnCall(t *testing.T) {
	t.Parallel()
	var waits sync.WaitGroup // they only wait, so -parallel need not hold them back
	for name, options := range remotes {
		waits.Go(func() { t.Run(name, func(t *testing.T) { testSilence(t, options) }) })
	}
	waits.Wait()
}

func testSilence(t *testing.T, options mcptest.Options) {
	var handshakes atomic.Int32
	options.Wrap = wrap(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if peek(r).Get("method").Str == "initialize" {
			handshakes.Add(1)
		}
		next.ServeHTTP(w, r)
	})
	r, server := newRig(t), mcptest.Start(t, options)
	config := r.remote(server)
	config.Timeout = 3 * time.Second
	s := r.stack(config)
	atFirst := handshakes.Load()

	silent := make(chan call.Result, 1)
	go func() { silent <- s.Call(t.Context(), call.Request{Run: "silent", Tool: "hang"}) }()
	eventually(t, "the call", func() bool { return server.Runs("hang") == 1 })
	s.want("echo", `{"text":"during"}`, observe.OK, "during")
	if result := <-silent; result.Outcome != observe.Unknown || !strings.Contains(result.Text(), "within 3s") {
		t.Errorf("got %s: %s", result.Outcome, result.Text())
	}
	eventually(t, "the cancellation", func() bool { return server.Cancelled() == 1 })
	s.want("echo", `{"text":"after"}`, observe.OK, "after")

	ends := 0
	for event := range r.events.Events(t.Context(), observe.Query{}) {
		if event.Run == "silent" && event.Kind == observe.CallEnd {
			ends++
		}
	}
	if ends != 1 || server.Runs("hang") != 1 || handshakes.Load() != atFirst {
		t.Errorf("got %d end events, %d runs and %d new handshakes", ends, server.Runs("hang"), handshakes.Load()-atFirst)
	}
}

func TestAFailingGETStreamLeavesCallsAlone(t *testing.T) {
	for name, fail := range map[string]fault{
		"400": status(400, ""), "404": status(404, ""), "405": status(405, ""), "500": status(500, ""),
		"cut":    func(exchange) { panic(http.ErrAbortHandler) },
		"silent": func(x exchange) { <-x.r.Context().Done() },
	} {
		t.Run(name, func(t *testing.T) {
			var gets atomic.Int32
			server := mcptest.Start(t, mcptest.Options{Wrap: wrap(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				if r.Method != http.MethodGet {
					next.ServeHTTP(w, r)
					return
				}
				gets.Add(1)
				fail(exchange{w: w, r: r})
			})})
			r := newRig(t)
			s := r.stack(r.remote(server))
			eventually(t, "the GET", func() bool { return gets.Load() > 0 })
			spread(callers, 0, 40, func(int) { s.want("echo", `{"text":"hi"}`, observe.OK, "hi") })
		})
	}
}
