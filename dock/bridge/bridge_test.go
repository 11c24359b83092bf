package bridge

import (
	"bufio"
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"sleevedock/dock/api"
	"sleevedock/dock/gateway"
	"sleevedock/dock/link"
	"sleevedock/internal/testkit/mcptest"
)

const (
	hello  = `{"jsonrpc":"2.0","id":"hi","method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}`
	modern = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{},"io.modelcontextprotocol/clientInfo":{"name":"test","version":"1"}}`
)

func callOf(id, tool string, more ...string) string {
	return `{"jsonrpc":"2.0","id":` + id + `,"method":"tools/call","params":{` + strings.Join(append(more, `"name":"`+tool+`","arguments":{"text":"said"}`), ",") + `}}`
}

// A client is the far side of a bridge's standard input and output.
type client struct {
	*testing.T
	in    *io.PipeWriter
	lines chan string
}

func connect(t *testing.T, server *mcptest.Server, patience time.Duration) client {
	return connectTo(t, server.URL(), patience)
}

func connectTo(t *testing.T, url string, patience time.Duration) client {
	address, err := link.ParseAddress(url)
	if err != nil {
		t.Fatal(err)
	}
	stdin, in := io.Pipe()
	out, stdout := io.Pipe()
	c := client{t, in, make(chan string, 1000)}
	go func() {
		defer close(c.lines)
		for lines := bufio.NewScanner(out); lines.Scan(); {
			c.lines <- lines.Text()
		}
	}()
	go func() {
		defer stdout.Close()
		endpoint := api.NewConnection(address, "stack", "token").MCP()
		if err := Serve(t.Context(), endpoint, stdin, stdout, Patience{patience, patience}, slog.New(slog.DiscardHandler)); err != nil {
			t.Error(err)
		}
	}()
	t.Cleanup(func() {
		in.Close()
		for range c.lines {
		}
	})
	return c
}

func (c client) send(lines ...string) {
	c.Helper()
	if _, err := io.WriteString(c.in, strings.Join(lines, "\n")+"\n"); err != nil {
		c.Fatal(err)
	}
}

// expect waits, in any order, for a line with each of the texts, and fails at any other line.
func (c client) expect(texts ...string) {
	c.Helper()
next:
	for len(texts) > 0 {
		select {
		case line := <-c.lines:
			for i, text := range texts {
				if strings.Contains(line, text) {
					texts = append(texts[:i], texts[i+1:]...)
					continue next
				}
			}
			c.Fatalf("got %q while waiting for %q", line, texts)
		case <-time.After(time.Minute):
			c.Fatalf("no line with %q", texts)
		}
	}
}

func until(t *testing.T, holds func() bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for ; !holds(); time.Sleep(5 * time.Millisecond) {
		if ctx.Err() != nil {
			t.Fatal("gave up waiting")
		}
	}
}

func TestPipedInputIsAnsweredBeforeTheEnd(t *testing.T) {
	c := connect(t, mcptest.Start(t, mcptest.Options{}), time.Minute)
	c.send("\ufeff"+hello+"\r", "", `{"jsonrpc":"2.0","method":"notifications/initialized"}`, callOf("1", "echo")+"\r")
	c.in.Close()
	c.expect("protocolVersion")
	c.expect("said")
}

func TestBadLinesCostOnlyThemselves(t *testing.T) {
	c := connect(t, mcptest.Start(t, mcptest.Options{JSON: true}), time.Minute)
	c.send(hello, "hello?", "[]", `{"id":7,"method":"ping","params":"`+strings.Repeat("x", largestMessage)+`"}`)
	c.expect("protocolVersion", "not JSON", "a message is an object", `"id":7,"error"`)
	c.send("[" + callOf("1", "echo") + `,{"jsonrpc":"2.0","id":2,"method":"ping"}]`)
	c.expect(`},{"jsonrpc"`)
}

func TestACallThatMayHaveRunIsNotRepeated(t *testing.T) {
	server := mcptest.Start(t, mcptest.Options{})
	c := connect(t, server, time.Minute)
	c.send(hello, callOf("1", "drop"))
	c.expect("protocolVersion", "outcome is unknown")
	c.send(callOf("2", "echo"))
	c.expect("said")
	if runs := server.Runs("drop"); runs != 1 {
		t.Errorf("it ran %d times", runs)
	}
}

func TestAHeldCallIsNotRiskedOnADockThatIsStopping(t *testing.T) {
	var seen atomic.Int32
	server := mcptest.Start(t, mcptest.Options{Stateless: true, Wrap: func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch n := seen.Add(1); {
			case n <= 3:
				w.Header().Set(api.RefusalHeader, "true")
				w.WriteHeader(http.StatusServiceUnavailable)
			case n <= 6:
				panic(http.ErrAbortHandler)
			default:
				next.ServeHTTP(w, r)
			}
		})
	}})
	c := connect(t, server, time.Minute)
	c.send(callOf("1", "echo", modern))
	c.expect("said")
}

func TestTheSessionIsRestoredAfterARestart(t *testing.T) {
	var handshakes, levels atomic.Int32
	server := mcptest.Start(t, mcptest.Options{Wrap: func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			switch r.Body = io.NopCloser(strings.NewReader(string(body))); parse(body).method {
			case "initialize":
				handshakes.Add(1)
			case "logging/setLevel":
				levels.Add(1)
			}
			next.ServeHTTP(w, r)
		})
	}})
	c := connect(t, server, time.Minute)
	c.send(hello, `{"jsonrpc":"2.0","id":1,"method":"logging/setLevel","params":{"level":"info"}}`)
	c.expect("protocolVersion", `"id":1,"result"`)

	server.Stop()
	time.Sleep(200 * time.Millisecond) // for the idle connections to be seen closed
	c.send(callOf("2", "echo"), callOf("3", "echo"), callOf("4", "fail"), `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":4}}`)
	time.Sleep(100 * time.Millisecond)
	server.Start()
	c.expect("said", "said", "tools/list_changed")
	if got := [4]int{int(handshakes.Load()), int(levels.Load()), server.Runs("echo"), server.Runs("fail")}; got != [4]int{2, 2, 2, 0} {
		t.Errorf("handshakes, levels, calls and cancelled calls: %v", got)
	}
}

func TestASubscriptionLastsThroughARestart(t *testing.T) {
	server := mcptest.Start(t, mcptest.Options{Stateless: true})
	c := connect(t, server, time.Minute)
	c.send(`{"jsonrpc":"2.0","id":"s","method":"subscriptions/listen","params":{` + modern + `,"notifications":{"toolsListChanged":true}}}`)
	c.expect("acknowledged")
	server.Stop()
	server.Start()
	c.expect(`tools/list_changed","params":{"_meta":{"io.modelcontextprotocol/subscriptionId":"s"`)
	c.send(callOf("1", "echo", modern))
	c.expect("said")
}

func TestCancellingReachesTheDockAndGetsNoAnswer(t *testing.T) {
	server := mcptest.Start(t, mcptest.Options{})
	c := connect(t, server, time.Minute)
	c.send(hello, callOf("1", "hang"))
	until(t, func() bool { return server.Runs("hang") == 1 })
	c.send(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`)
	until(t, func() bool { return server.Cancelled() == 1 })
	c.send(callOf("2", "echo"))
	c.expect("protocolVersion", "said")
}

func TestADockThatStaysAwayIsNamed(t *testing.T) {
	server := mcptest.Start(t, mcptest.Options{})
	server.Stop()
	c := connect(t, server, 50*time.Millisecond)
	c.send(hello)
	c.expect("not sent: no dock answers at 127.0.0.1")
	server.Start()
	c.send(hello)
	c.expect("protocolVersion")
}

func TestAnAnswerGoesOnlyToTheSessionThatAsked(t *testing.T) {
	var answers atomic.Value
	server := mcptest.Start(t, mcptest.Options{Wrap: func(http.Handler) http.Handler {
		return http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			answers.Store(string(body))
		})
	}})
	address, _ := link.ParseAddress(server.URL())
	var out strings.Builder
	b := &bridge{dock: api.NewConnection(address, "stack", "token").MCP(), out: bufio.NewWriter(&out)}
	asker := &session{tag: "first:"}
	b.pass(asker, parse([]byte(`{"jsonrpc":"2.0","id":"q1","method":"elicitation/create"}`)))
	answer := parse([]byte(`{"id":` + parse([]byte(out.String())).id + `,"result":{}}`))

	b.session.Store(&session{tag: "second:"})
	if b.passBack(t.Context(), answer); answers.Load() != nil {
		t.Errorf("a later session got %s", answers.Load())
	}
	b.session.Store(asker)
	if b.passBack(t.Context(), answer); answers.Load() != `{"id":"q1","result":{}}` {
		t.Errorf("the session got %v", answers.Load())
	}
}

func TestARefusalWithNoIDStillAnswersItsRequest(t *testing.T) {
	g := gateway.New(slog.New(slog.DiscardHandler))
	ended, end := context.WithCancel(t.Context())
	end()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		g.Serve(w, r, gateway.Stack{}, gateway.Grant{Alive: ended})
	}))
	t.Cleanup(server.Close)
	c := connectTo(t, server.URL, time.Minute)
	c.send(callOf("7", "echo", modern))
	c.expect(`{"id":7,"jsonrpc":"2.0","error":`)
}
