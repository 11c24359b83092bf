// Package otlptest is an OpenTelemetry collector on loopback that keeps what it is sent.
package otlptest

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"
)

// A Collector takes OTLP/HTTP at its URL.
type Collector struct {
	URL string

	mu       sync.Mutex
	refusals []int
	got      Received
}

// Received is all that a collector has taken.
type Received struct {
	Bytes  string
	Header http.Header // of the last request
	Spans  []*tracepb.Span
}

// Start answers the first requests with the given statuses, and takes the rest.
func Start(t testing.TB, refusals ...int) *Collector {
	c := &Collector{refusals: refusals}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		var data tracepb.TracesData
		if err := proto.Unmarshal(body, &data); err != nil || r.URL.Path != "/v1/traces" || r.Header.Get("Content-Type") != "application/x-protobuf" {
			t.Errorf("the collector cannot read a request to %s: %v", r.URL, err)
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		if len(c.refusals) > 0 {
			w.WriteHeader(c.refusals[0])
			c.refusals = c.refusals[1:]
			return
		}
		c.got.Bytes, c.got.Header = c.got.Bytes+string(body), r.Header
		for _, resource := range data.ResourceSpans {
			for _, scope := range resource.ScopeSpans {
				c.got.Spans = append(c.got.Spans, scope.Spans...)
			}
		}
	}))
	t.Cleanup(server.Close)
	c.URL = server.URL
	return c
}

// Received returns what has come so far.
func (c *Collector) Received() Received {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.got
}

// Span returns the one span of that name.
func (r Received) Span(t testing.TB, name string) (found *tracepb.Span) {
	t.Helper()
	count := 0
	for _, span := range r.Spans {
		if span.Name == name {
			found, count = span, count+1
		}
	}
	if count != 1 {
		t.Fatalf("%d spans are named %q among %v", count, name, r.Spans)
	}
	return found
}
