package gateway

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"sleevedock/dock/call"
	"sleevedock/mcpclient"
)

// A pipeServer is a stdio server that does next to nothing, so that the dock's share shows.
type pipeServer struct {
	net.Conn
	done chan struct{}
}

func (p pipeServer) Wait() error { <-p.done; return nil }

func launchPipeServer(size int) pipeServer {
	ours, theirs := net.Pipe()
	results := map[string]string{
		"initialize": `{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"blob","version":"1"}}`,
		"tools/list": `{"tools":[{"name":"blob","inputSchema":{"type":"object"}}]}`,
		"tools/call": `{"content":[{"type":"text","text":"` + strings.Repeat("quick fox ", size/10) + `"}]}`,
		"ping":       `{}`,
	}
	p := pipeServer{ours, make(chan struct{})}
	go func() {
		defer close(p.done)
		for lines := bufio.NewScanner(theirs); lines.Scan(); {
			if id := gjson.GetBytes(lines.Bytes(), "id"); id.Exists() {
				fmt.Fprintf(theirs, `{"jsonrpc":"2.0","id":%s,"result":%s}`+"\n", id.Raw, results[gjson.GetBytes(lines.Bytes(), "method").Str])
			}
		}
	}()
	return p
}

// BenchmarkCall times a call from an HTTP client on loopback to its answer, events included.
func BenchmarkCall(b *testing.B) {
	for _, size := range []int{100, 16_000} {
		b.Run(fmt.Sprint(size, "B"), func(b *testing.B) {
			client := mcpclient.Start(mcpclient.Config{Launch: func(context.Context) (mcpclient.Process, error) { return launchPipeServer(size), nil }})
			defer client.Close(context.Background())
			<-client.Attempted()
			stack := Stack{Path: newPath(b)}
			stack.Path.Update(call.Config{Servers: []call.Server{{Name: "srv", Prefix: "srv__", Client: client}}})
			g := New(slog.New(slog.DiscardHandler))
			defer g.Close()
			grant := Grant{ID: "a", Caller: "token:a", Alive: b.Context()}
			front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { g.Serve(w, r, stack, grant) }))
			defer front.Close()

			p, body := (&rig{t: b, url: front.URL}).session(""), request("tools/call", `{"name":"srv__blob","arguments":{"n":100}}`)
			p.expect(body, 200, "quick fox")
			b.ReportAllocs()
			for b.Loop() {
				request, _ := http.NewRequest(http.MethodPost, front.URL, strings.NewReader(body))
				request.Header = p.header
				response, err := front.Client().Do(request)
				check(b, err)
				if n, _ := io.Copy(io.Discard, response.Body); n < int64(size) {
					b.Fatalf("the answer has %d bytes", n)
				}
				response.Body.Close()
			}
		})
	}
}
