package mcpclient

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"sleevedock/internal/testkit/mcptest"
)

// start returns a client whose first attempt has ended.
func start(t *testing.T, config Config) *Client {
	t.Helper()
	c := Start(config)
	t.Cleanup(func() { c.Close(t.Context()) })
	<-c.Attempted()
	return c
}

const queryKey = "key-in-the-query"

func remoteConfig(t *testing.T, server *mcptest.Server) Config {
	t.Helper()
	endpoint, err := url.Parse(server.URL() + "?key=" + queryKey)
	if err != nil {
		t.Fatal(err)
	}
	// This header makes net/http treat a POST as safe to repeat.
	header := http.Header{"Idempotency-Key": {"same"}}
	return Config{Remote: &Remote{URL: endpoint, Header: header, Transport: server.Transport()}, AutoReconnect: true}
}

func call(c *Client, tool, arguments string) Reply {
	return c.Call(context.Background(), Call{Tool: tool, Arguments: json.RawMessage(arguments)})
}

func wantText(t *testing.T, reply Reply, want string) {
	t.Helper()
	if got := gjson.GetBytes(reply.Result, "content.0.text").Str; reply.Delivery != Answered || reply.Err != nil || got != want {
		t.Errorf("got %v, %.80q, error %v; want the answer %.80q", reply.Delivery, got, reply.Err, want)
	}
}

func wantFailure(t *testing.T, reply Reply, want Delivery) {
	t.Helper()
	if reply.Delivery != want || reply.Err == nil {
		t.Fatalf("got %v, error %v; want %v with an error", reply.Delivery, reply.Err, want)
	}
	if strings.Contains(reply.Err.Error(), queryKey) {
		t.Errorf("the error shows the URL's query: %v", reply.Err)
	}
}

func wantCount(t *testing.T, what string, got, want int) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %d, want %d", what, got, want)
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

func toolNames(c *Client) (names []string) {
	for _, tool := range c.Status().Tools {
		names = append(names, tool.Name)
	}
	return names
}

func hasTool(c *Client, name string) func() bool {
	return func() bool { return slices.Contains(toolNames(c), name) }
}

// intercept gives handle the requests that carry one method.
func intercept(method string, handle func(w http.ResponseWriter, r *http.Request, next http.Handler)) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			r.Body = io.NopCloser(bytes.NewReader(body))
			if gjson.GetBytes(body, "method").Str == method {
				handle(w, r, next)
			} else {
				next.ServeHTTP(w, r)
			}
		})
	}
}

type syncBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *syncBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
