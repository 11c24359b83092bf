// Package faults holds the promise that a tool call runs at most once. Its tests
// go through the real call path, MCP client, dialer and event log, to servers
// that count what they run and fail on purpose.
//
//	go test ./integration/faults -run TestSeededFaults -v -calls 100000 -seed 7
//
// A seed fixes the order of the faults. Which call meets which is up to the scheduler.
package faults

import (
	"bytes"
	"encoding/json"
	"encoding/pem"
	"flag"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"sleevedock/dock/call"
	"sleevedock/dock/state"
	"sleevedock/internal/testkit/mcptest"
	"sleevedock/mcpclient"
	"sleevedock/observe"
	"sleevedock/sandbox/egress"
)

var (
	calls = flag.Int("calls", 7000, "calls of the seeded fault test, shared among its transports; at least 7000")
	seed  = flag.Uint64("seed", 1, "seed of the faults")
)

func TestMain(m *testing.M) {
	if orders, isChild := os.LookupEnv(ordersVariable); isChild {
		serveStdio(orders)
		return
	}
	os.Exit(m.Run())
}

// remotes are the kinds of server that are reached over HTTP.
var remotes = map[string]mcptest.Options{
	"http1":           {},
	"http1 resumable": {Resumable: true},
	"http2":           {HTTP2: true, ProtocolErrors: true},
	"stateless http1": {Stateless: true, JSON: true},
	"stateless http2": {Stateless: true, HTTP2: true},
	"legacy sse":      {LegacySSE: true},
}

// A rig is the part of a dock that its stacks share.
type rig struct {
	t      *testing.T
	events *observe.Log
	dialer *egress.Dialer
}

func newRig(t *testing.T) *rig {
	t.Helper()
	home := t.TempDir()
	db := must(state.Open(filepath.Join(home, "state.db")))
	t.Cleanup(func() { db.Close() })
	events := must(observe.Open(db, slog.New(slog.DiscardHandler)))
	t.Cleanup(func() { events.Close() })

	ca := filepath.Join(home, "ca.pem")
	certificate := mcptest.Start(t, mcptest.Options{HTTP2: true}).Certificate()
	if err := os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	return &rig{t: t, events: events, dialer: must(egress.NewDialer(egress.Config{CAFile: ca, NoProxy: "*"}))}
}

// remote leaves the transport to be detected.
func (r *rig) remote(server *mcptest.Server) mcpclient.Config {
	endpoint := must(url.Parse(server.URL()))
	// With this header, which a spec can set, net/http takes a POST as safe to repeat.
	header := http.Header{"Idempotency-Key": {"same"}}
	return mcpclient.Config{Remote: &mcpclient.Remote{URL: endpoint, Header: header, Transport: r.dialer.Transport(endpoint)}}
}

// A stack has one server, whose tools have no prefix.
type stack struct {
	*call.Path
	t      *testing.T
	client *mcpclient.Client
}

func (r *rig) stack(config mcpclient.Config) *stack {
	config.AutoReconnect = true
	s := &stack{Path: call.NewPath("stack", r.events), t: r.t, client: mcpclient.Start(config)}
	r.t.Cleanup(func() { s.client.Close(r.t.Context()) })
	<-s.client.Attempted()
	if status := s.client.Status(); status.State != mcpclient.Ready {
		r.t.Errorf("the server is %s: %v", status.State, status.Err)
	}
	s.Update(call.Config{Servers: []call.Server{{Name: "server", Client: s.client}}})
	return s
}

func (s *stack) call(tool, arguments string) call.Result {
	return s.Call(s.t.Context(), call.Request{Caller: "test", Tool: tool, Arguments: json.RawMessage(arguments)})
}

func (s *stack) want(tool, arguments string, outcome observe.Outcome, text string) {
	s.t.Helper()
	if got := s.call(tool, arguments); got.Outcome != outcome || !strings.Contains(got.Text(), text) {
		s.t.Errorf("%s %s: got %s, %.300q; want %s with %q", tool, arguments, got.Outcome, got.Text(), outcome, text)
	}
}

// peek returns the message in a request, and leaves the request as it was.
func peek(r *http.Request) gjson.Result {
	body, _ := io.ReadAll(r.Body) // the server refuses a message that was cut short
	r.Body = io.NopCloser(bytes.NewReader(body))
	return gjson.ParseBytes(body)
}

// wrap makes a function the Wrap of a server.
func wrap(handle func(w http.ResponseWriter, r *http.Request, next http.Handler)) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handle(w, r, next) })
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(40 * time.Second); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting for %s", what)
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
