package mcpclient

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"sleevedock/internal/testkit/mcptest"
)

func eachRemote(t *testing.T, test func(*testing.T, *mcptest.Server, *Client)) {
	for name, options := range map[string]mcptest.Options{
		"streams": {}, "json": {JSON: true}, "http2": {HTTP2: true},
		"stateless": {Stateless: true}, "stateless http2": {Stateless: true, HTTP2: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := mcptest.Start(t, options)
			c := start(t, remoteConfig(t, server))
			if status := c.Status(); status.State != Ready {
				t.Fatalf("%s: %v", status.State, status.Err)
			}
			want := lastStatefulVersion
			if options.Stateless {
				want = "2026-07-28"
			}
			wantText(t, call(c, "header", `{"name":"Mcp-Protocol-Version"}`), want)
			test(t, server, c)
		})
	}
}

func TestRemoteCalls(t *testing.T) {
	eachRemote(t, func(t *testing.T, server *mcptest.Server, c *Client) {
		if got := toolNames(c); !slices.Equal(got, []string{"blob", "drop", "echo", "fail", "hang", "header"}) {
			t.Errorf("tools: %v", got)
		}
		var calls sync.WaitGroup
		for i := range 20 {
			calls.Go(func() { wantText(t, call(c, "echo", fmt.Sprintf("{\n\"text\": \"%d\"}", i)), fmt.Sprint(i)) })
		}
		calls.Wait()
		wantText(t, call(c, "blob", `{"size":100000}`), strings.Repeat("x", 100_000))
		wantText(t, call(c, "header", `{"name":"Idempotency-Key"}`), "same")
		wantText(t, call(c, "fail", `{"text":"connection closed"}`), "connection closed")

		missing := call(c, "missing", "")
		wantFailure(t, missing, Answered)
		if _, ok := errors.AsType[*jsonrpc.Error](missing.Err); !ok {
			t.Errorf("got %T, want the server's error", missing.Err)
		}
		server.Add("añadido")
		eventually(t, "the new tool", hasTool(c, "añadido"))
		wantText(t, call(c, "añadido", `{"text":"hola"}`), "hola")
	})
}

func TestServerActsThenDropsTheConnection(t *testing.T) {
	eachRemote(t, func(t *testing.T, server *mcptest.Server, c *Client) {
		wantFailure(t, call(c, "drop", ""), Unknown)
		wantText(t, call(c, "echo", `{"text":"next"}`), "next")
		wantCount(t, "runs", server.Runs("drop"), 1)
	})
}

func TestCancellationReachesARemoteServer(t *testing.T) {
	eachRemote(t, func(t *testing.T, server *mcptest.Server, c *Client) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		replies := make(chan Reply, 1)
		go func() { replies <- c.Call(ctx, Call{Tool: "hang"}) }()
		eventually(t, "the call", func() bool { return server.Runs("hang") == 1 })
		cancel()
		wantFailure(t, <-replies, Unknown)
		eventually(t, "the cancellation", func() bool { return server.Cancelled() == 1 })
	})
}

func TestRemoteServerGoesAndComesBack(t *testing.T) {
	eachRemote(t, func(t *testing.T, server *mcptest.Server, c *Client) {
		server.Stop()
		eventually(t, "Retrying", func() bool { return c.Status().State == Retrying })
		wantFailure(t, call(c, "echo", ""), NotSent)
		if status := c.Status(); len(status.Tools) == 0 || strings.Contains(status.Err.Error(), queryKey) {
			t.Errorf("while down: %d tools, error %v", len(status.Tools), status.Err)
		}
		server.Add("new")
		server.Start()
		wantText(t, call(c, "new", `{"text":"back"}`), "back")
		eventually(t, "the new tool", hasTool(c, "new"))
	})
}

func TestRefusals(t *testing.T) {
	for _, test := range []struct {
		status    int
		challenge string
		want      Delivery
		sends     int
	}{
		{404, "", NotSent, maxSends},
		{401, "Bearer", NotSent, maxSends},
		{403, `Bearer realm="x", error="insufficient_scope"`, NotSent, 1},
		{401, "", Unknown, 1}, {403, "Bearer", Unknown, 1}, {400, "", Unknown, 1}, {429, "", Unknown, 1},
		{500, "", Unknown, 1}, {503, "", Unknown, 1}, {307, "", Unknown, 1}, {308, "", Unknown, 1},
	} {
		t.Run(fmt.Sprint(test.status, test.challenge), func(t *testing.T) {
			t.Parallel()
			var sends atomic.Int32
			server := mcptest.Start(t, mcptest.Options{Wrap: intercept(methodCall, func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
				sends.Add(1)
				w.Header().Set("WWW-Authenticate", test.challenge)
				w.Header().Set("Location", r.URL.String())
				http.Error(w, "cannot POST "+r.URL.String(), test.status)
			})})
			reply := call(start(t, remoteConfig(t, server)), "echo", "")
			wantFailure(t, reply, test.want)
			if refusal, ok := errors.AsType[*HTTPError](reply.Err); !ok || refusal.Status != test.status {
				t.Errorf("got %v, want an HTTPError", reply.Err)
			}
			wantCount(t, "sends", int(sends.Load()), test.sends)
		})
	}
}

func TestBreakBeforeAnyResponseIsNotRepeated(t *testing.T) {
	for _, http2 := range []bool{false, true} {
		server := mcptest.Start(t, mcptest.Options{HTTP2: http2, Wrap: intercept(methodCall, func(_ http.ResponseWriter, r *http.Request, next http.Handler) {
			next.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		})})
		wantFailure(t, call(start(t, remoteConfig(t, server)), "echo", ""), Unknown)
		wantCount(t, "runs", server.Runs("echo"), 1)
	}
}

func TestCallThatNeverLeftIsSentAgain(t *testing.T) {
	server := mcptest.Start(t, mcptest.Options{})
	config := remoteConfig(t, server)
	var refusals atomic.Int32
	config.Remote.Transport = &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			if refusals.Add(-1) >= 0 {
				return nil, errors.New("no route")
			}
			return new(net.Dialer).DialContext(ctx, network, address)
		},
	}
	c := start(t, config)
	for range 5 {
		refusals.Store(1)
		wantText(t, call(c, "echo", `{"text":"once"}`), "once")
	}
	wantCount(t, "runs", server.Runs("echo"), 5)
}

func TestLostSessionIsRenewedOnceForAll(t *testing.T) {
	var handshakes atomic.Int32
	server := mcptest.Start(t, mcptest.Options{Wrap: intercept("initialize", func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		handshakes.Add(1)
		next.ServeHTTP(w, r)
	})})
	config := remoteConfig(t, server)
	config.AutoReconnect = false
	c := start(t, config)
	server.ForgetSessions()
	var calls sync.WaitGroup
	for range 10 {
		calls.Go(func() { wantText(t, call(c, "echo", `{"text":"hi"}`), "hi") })
	}
	calls.Wait()
	wantCount(t, "runs", server.Runs("echo"), 10)
	wantCount(t, "handshakes", int(handshakes.Load()), 2)
}

func TestCallInFlightOutlivesItsSession(t *testing.T) {
	var refuse atomic.Bool
	server := mcptest.Start(t, mcptest.Options{Wrap: intercept(methodCall, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if refuse.Swap(false) {
			http.NotFound(w, r)
		} else {
			next.ServeHTTP(w, r)
		}
	})})
	c := start(t, remoteConfig(t, server))
	slow := make(chan Reply, 1)
	go func() { slow <- call(c, "hang", "") }()
	eventually(t, "the call", func() bool { return server.Runs("hang") == 1 })
	refuse.Store(true)
	wantText(t, call(c, "echo", `{"text":"hi"}`), "hi")
	server.Interrupt()
	wantText(t, <-slow, "interrupted")
}

func TestRedirects(t *testing.T) {
	redirectTo := func(target string) *Client {
		return start(t, remoteConfig(t, mcptest.Start(t, mcptest.Options{Wrap: func(next http.Handler) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path == "/mcp" {
					http.Redirect(w, r, target, http.StatusTemporaryRedirect)
				} else {
					next.ServeHTTP(w, r)
				}
			})
		}})))
	}
	wantText(t, call(redirectTo("/mcp/"), "echo", `{"text":"hi"}`), "hi")

	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("another origin was reached") }))
	defer other.Close()
	wantFailure(t, call(redirectTo(other.URL), "echo", ""), NotSent)
	wantFailure(t, call(redirectTo("/mcp"), "echo", ""), NotSent)
}

func TestSilentGETStreamLeavesCallsAlone(t *testing.T) {
	server := mcptest.Start(t, mcptest.Options{Wrap: func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodGet {
				<-r.Context().Done()
			} else {
				next.ServeHTTP(w, r)
			}
		})
	}})
	wantText(t, call(start(t, remoteConfig(t, server)), "echo", `{"text":"hi"}`), "hi")
}

func TestRemoteReplyOverTheLimit(t *testing.T) {
	for kind, prefix := range map[string]string{"application/json": `{"result":"`, eventStream: `data: {"result":"`} {
		var sends atomic.Int32
		server := mcptest.Start(t, mcptest.Options{Wrap: intercept(methodCall, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if sends.Add(1) > 1 {
				next.ServeHTTP(w, r)
				return
			}
			w.Header().Set("Content-Type", kind)
			_, _ = io.WriteString(w, prefix+strings.Repeat("x", maxMessage+1<<20))
		})})
		c := start(t, remoteConfig(t, server))
		reply := call(c, "blob", "")
		if wantFailure(t, reply, Unknown); !errors.Is(reply.Err, ErrTooLarge) {
			t.Errorf("%s: %v", kind, reply.Err)
		}
		wantText(t, call(c, "echo", `{"text":"next"}`), "next")
	}
}

// The SDK's server refuses a call whose headers do not match its arguments.
func TestArgumentsAreMirroredInHeaders(t *testing.T) {
	server := mcptest.Start(t, mcptest.Options{Stateless: true})
	schema := json.RawMessage(`{"type":"object","properties":{"n":{"type":"integer","x-mcp-header":"N"},
		"a.b":{"type":"object","properties":{"city":{"type":"string","x-mcp-header":"City"}}}}}`)
	server.MCP.AddTool(&mcp.Tool{Name: "route", InputSchema: schema}, func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: r.Extra.Header.Get("Mcp-Param-N")}}}, nil
	})
	wantText(t, call(start(t, remoteConfig(t, server)), "route", `{"n":1e3,"a.b":{"city":"Zürich"}}`), "1000")
}
