package mcpclient

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/net/http2"

	"sleevedock/internal/testkit/mcptest"
)

// Left to itself, net/http answers this reset by sending the request again.
func TestStreamResetWithProtocolError(t *testing.T) {
	var arrivals atomic.Int32
	server := httptest.NewUnstartedServer(nil)
	server.EnableHTTP2 = true
	server.Config.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){
		"h2": func(_ *http.Server, conn *tls.Conn, _ http.Handler) {
			_, _ = io.CopyN(io.Discard, conn, int64(len(http2.ClientPreface)))
			framer := http2.NewFramer(conn, conn)
			for err := framer.WriteSettings(); err == nil; {
				var frame http2.Frame
				frame, err = framer.ReadFrame()
				if data, ok := frame.(*http2.DataFrame); ok && data.StreamEnded() {
					arrivals.Add(1)
					err = framer.WriteRSTStream(data.StreamID, http2.ErrCodeProtocol)
				}
			}
		},
	}
	server.StartTLS()
	defer server.Close()
	endpoint, _ := url.Parse(server.URL)
	s := newSession(t.Context(), new(lasting))
	s.attach(newHTTPLink(s, &Remote{URL: endpoint, Transport: server.Client().Transport.(*http.Transport)}))
	defer s.close()

	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	request, _ := newToolCall(s.revision.Load(), 1, &Call{Tool: "work"})
	_, err := s.link.send(ctx, request)
	if _, unsent := proofOf(err); err == nil || unsent {
		t.Errorf("got %v, taken as proof: %t", err, unsent)
	}
	wantCount(t, "arrivals", int(arrivals.Load()), 1)
}

// randomFaults spoils about a third of the calls, before or after they run.
func randomFaults(seed uint64) func(http.Handler) http.Handler {
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(seed, 0))
	return intercept(methodCall, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		mu.Lock()
		fault, afterActing := random.IntN(12), random.IntN(2) == 0
		mu.Unlock()
		if fault < 3 && afterActing {
			next.ServeHTTP(httptest.NewRecorder(), r)
		}
		switch fault {
		case 0:
			panic(http.ErrAbortHandler)
		case 1:
			w.WriteHeader(http.StatusBadGateway)
		case 2:
			w.WriteHeader(http.StatusBadRequest)
		case 3:
			w.WriteHeader(http.StatusNotFound)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func TestRandomFaultsNeverRunACallTwice(t *testing.T) {
	for name, options := range map[string]mcptest.Options{"http1": {}, "http2": {HTTP2: true}, "stateless": {Stateless: true}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			options.Wrap = randomFaults(1)
			server := mcptest.Start(t, options)
			const callers, each = 8, 40
			var runs [callers * each]atomic.Int32
			type numbered struct{ N int }
			mcp.AddTool(server.MCP, &mcp.Tool{Name: "count"}, func(_ context.Context, _ *mcp.CallToolRequest, in numbered) (*mcp.CallToolResult, any, error) {
				runs[in.N].Add(1)
				return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: fmt.Sprint(in.N)}}}, nil, nil
			})
			c := start(t, remoteConfig(t, server))
			var replies [len(runs)]Reply
			var calls sync.WaitGroup
			for caller := range callers {
				calls.Go(func() {
					for n := caller; n < len(runs); n += callers {
						replies[n] = call(c, "count", fmt.Sprintf(`{"N":%d}`, n))
					}
				})
			}
			calls.Wait()

			seen := map[Delivery]int{}
			for n, reply := range replies {
				seen[reply.Delivery]++
				ran := runs[n].Load()
				if ran > 1 || reply.Delivery == NotSent && ran != 0 || reply.Delivery == Answered && ran != 1 {
					t.Errorf("call %d ran %d times, and was %v", n, ran, reply.Delivery)
				}
				if reply.Delivery == Answered {
					wantText(t, reply, fmt.Sprint(n))
				}
			}
			if seen[Answered] == 0 || seen[Unknown] == 0 {
				t.Errorf("the faults were all or nothing: %v", seen)
			}
		})
	}
}
