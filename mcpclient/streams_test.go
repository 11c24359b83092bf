package mcpclient

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"sleevedock/internal/testkit/mcptest"
)

func configFor(t *testing.T, protocol Protocol, handler http.Handler) (Config, *httptest.Server) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	endpoint, _ := url.Parse(server.URL + "/sse?key=" + queryKey)
	return Config{Remote: &Remote{URL: endpoint, Transport: &http.Transport{}, Protocol: protocol}, AutoReconnect: true}, server
}

func TestLegacySSE(t *testing.T) {
	for _, protocol := range []Protocol{Detect, LegacySSE} {
		var server *httptest.Server
		var handshakes atomic.Int32
		tools := mcptest.NewTools(func(http.Header) { server.CloseClientConnections() })
		count := intercept("notifications/initialized", func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			handshakes.Add(1)
			next.ServeHTTP(w, r)
		})
		config, server := configFor(t, protocol, count(mcp.NewSSEHandler(func(*http.Request) *mcp.Server { return tools.MCP }, nil)))
		c := start(t, config)
		var calls sync.WaitGroup
		for i := range 20 {
			calls.Go(func() { wantText(t, call(c, "echo", fmt.Sprintf(`{"text":"%d"}`, i)), fmt.Sprint(i)) })
		}
		calls.Wait()
		if reply := call(c, "blob", fmt.Sprintf(`{"size":%d}`, maxMessage)); !errors.Is(reply.Err, ErrTooLarge) {
			t.Errorf("got %v, want ErrTooLarge", reply.Err)
		}
		tools.Add("new")
		eventually(t, "the new tool", hasTool(c, "new"))

		wantFailure(t, call(c, "drop", ""), Unknown)
		eventually(t, "a new handshake", func() bool { return handshakes.Load() == 2 })
		wantText(t, call(c, "echo", `{"text":"next"}`), "next")
		wantCount(t, "runs", tools.Runs("drop"), 1)
	}
}

func TestLegacyEndpointStaysOnItsOrigin(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("another origin was reached") }))
	defer other.Close()
	for _, endpoint := range []string{other.URL, strings.TrimPrefix(other.URL, "http:")} {
		config, _ := configFor(t, Detect, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", eventStream)
			fmt.Fprintf(w, "event: endpoint\ndata: %s\n\n", endpoint)
		}))
		reply := call(start(t, config), "echo", "")
		if wantFailure(t, reply, NotSent); !strings.Contains(reply.Err.Error(), "outside its own origin") {
			t.Errorf("got %v", reply.Err)
		}
	}
}

func TestCutStreamIsResumed(t *testing.T) {
	const retry = 200 * time.Millisecond
	for name, test := range map[string]struct {
		opening  string
		statuses []int // of the attempts to resume
		want     Delivery
	}{
		"at once":        {"id: 7\ndata:\n\nid: 8\ndata: {", []int{200}, Answered},
		"after retry":    {"id: 7\nretry: 200\n\n", []int{200}, Answered},
		"after failures": {"id: 7\n\n", []int{409, 503, 200}, Answered},
		"session gone":   {"id: 7\n\n", []int{404}, Unknown},
		"no id":          {"id: 7\n", nil, Unknown},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var posts, resumes atomic.Int32
			var id, cutAt atomic.Int64
			cut := intercept(methodCall, func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
				body, _ := io.ReadAll(r.Body)
				posts.Add(1)
				id.Store(gjson.GetBytes(body, "id").Int())
				cutAt.Store(time.Now().UnixNano())
				w.Header().Set("Content-Type", eventStream)
				fmt.Fprint(w, test.opening)
			})
			server := mcptest.Start(t, mcptest.Options{Wrap: func(next http.Handler) http.Handler {
				return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					if r.Header.Get("Last-Event-ID") != "7" {
						cut(next).ServeHTTP(w, r)
						return
					}
					if strings.Contains(test.opening, "retry") && time.Since(time.Unix(0, cutAt.Load())) < retry {
						t.Error("resumed before the server's retry")
					}
					w.Header().Set("Content-Type", eventStream)
					w.WriteHeader(test.statuses[resumes.Add(1)-1])
					fmt.Fprintf(w, `data: [{"jsonrpc":"2.0","id":%d,"result":{}}]`+"\n\n", id.Load())
				})
			}})
			if reply := call(start(t, remoteConfig(t, server)), "echo", ""); reply.Delivery != test.want {
				t.Errorf("got %v, error %v", reply.Delivery, reply.Err)
			}
			wantCount(t, "posts", int(posts.Load()), 1)
			wantCount(t, "resumes", int(resumes.Load()), len(test.statuses))
		})
	}
}

func TestSessionForgottenWith400(t *testing.T) {
	for stream, wantUnknown := range map[bool]int{false: 1, true: 0} {
		var current, forgotten atomic.Value
		server := mcptest.Start(t, mcptest.Options{Wrap: func(next http.Handler) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				switch id := r.Header.Get(sessionHeader); {
				case id == forgotten.Load():
					w.WriteHeader(http.StatusBadRequest)
				case r.Method == http.MethodGet && !stream:
					w.WriteHeader(http.StatusMethodNotAllowed)
				default:
					current.Store(id)
					next.ServeHTTP(w, r)
				}
			})
		}})
		config := remoteConfig(t, server)
		config.AutoReconnect = false
		c := start(t, config)
		c.mu.Lock()
		first := c.session
		c.mu.Unlock()
		forgotten.Store(current.Load())
		if stream {
			server.ForgetSessions()
			eventually(t, "the end of the stream", func() bool { return first.verdict.Load() != nil || first.ctx.Err() != nil })
		}
		for range wantUnknown {
			wantFailure(t, call(c, "echo", ""), Unknown)
		}
		var calls sync.WaitGroup
		for range 10 {
			calls.Go(func() { wantText(t, call(c, "echo", `{"text":"hi"}`), "hi") })
		}
		calls.Wait()

		// Now that the server is known to forget, it costs no call at all.
		if !stream {
			forgotten.Store(current.Load())
			time.Sleep(trustFor + 10*time.Millisecond)
			wantText(t, call(c, "echo", `{"text":"hi"}`), "hi")
		}
	}
}

func TestRetryAfter(t *testing.T) {
	inAnHour := time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)
	for value, want := range map[string]Delivery{"1": Answered, "120": NotSent, "99999999999999999999": NotSent, inAnHour: NotSent} {
		var sends atomic.Int32
		server := mcptest.Start(t, mcptest.Options{Wrap: intercept(methodCall, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if sends.Add(1) > 1 {
				next.ServeHTTP(w, r)
				return
			}
			w.Header().Set("Retry-After", value)
			w.WriteHeader(http.StatusTooManyRequests)
		})})
		c := start(t, remoteConfig(t, server))
		began := time.Now()
		wantFailure(t, call(c, "echo", ""), Unknown)
		reply := call(c, "echo", "")
		if reply.Delivery != want || want == Answered && time.Since(began) < time.Second || want == NotSent && !errors.Is(reply.Err, errHeldOff) {
			t.Errorf("%s: %v after %s, error %v", value, reply.Delivery, time.Since(began), reply.Err)
		}
	}
}

func TestIdleConnectionIsDroppedBeforeTheServerWould(t *testing.T) {
	t.Parallel()
	server := mcptest.Start(t, mcptest.Options{Wrap: func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			r.Header.Set("Peer", r.RemoteAddr)
			next.ServeHTTP(w, r)
		})
	}})
	c := start(t, remoteConfig(t, server))
	before := call(c, "header", `{"name":"Peer"}`)
	time.Sleep(4 * time.Second)
	if after := call(c, "header", `{"name":"Peer"}`); after.Err != nil || before.Err != nil || string(after.Result) == string(before.Result) {
		t.Errorf("before: %s, %v; after: %s, %v", before.Result, before.Err, after.Result, after.Err)
	}
}

func TestInvalidHeaderAnnotationsAreFlaws(t *testing.T) {
	for properties, flawed := range map[string]bool{
		`"a":{"type":["string","null"],"x-mcp-header":"A"}`:                                 false,
		`"a":{"type":"string","x-mcp-header":""}`:                                           true,
		`"a":{"type":"string","x-mcp-header":"A B"}`:                                        true,
		`"a":{"type":"number","x-mcp-header":"A"}`:                                          true,
		`"a":{"type":"string","x-mcp-header":"A"},"b":{"type":"string","x-mcp-header":"a"}`: true,
	} {
		if flaw := mirrorFlaw(mirroredArguments(gjson.Parse(`{"properties":{`+properties+`}}`), nil)); (flaw != "") != flawed {
			t.Errorf("%s: got the flaw %q", properties, flaw)
		}
	}
}
