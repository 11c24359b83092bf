package mcpclient

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"
)

func TestLargeRepliesTakeTurns(t *testing.T) {
	for kind, opening := range map[string]string{"application/json": "", eventStream: "data: "} {
		t.Run(kind, func(t *testing.T) {
			large := strings.Repeat("x", 3*largeMessage)
			finish := make(chan struct{})
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				tool, text := gjson.GetBytes(body, "params.name").Str, "small"
				if tool == "stall" || tool == "large" {
					text = large
				}
				w.Header().Set("Content-Type", kind)
				fmt.Fprintf(w, `%s{"jsonrpc":"2.0","id":%d,"result":{"protocolVersion":"2025-06-18","content":[{"text":%q}]}`,
					opening, gjson.GetBytes(body, "id").Int(), text)
				if tool == "stall" {
					w.(http.Flusher).Flush()
					<-finish
				}
				fmt.Fprint(w, "}\n\n")
			}))
			t.Cleanup(server.Close)
			endpoint, _ := url.Parse(server.URL)
			c := start(t, Config{Remote: &Remote{URL: endpoint, Transport: new(http.Transport)}})

			var calls sync.WaitGroup
			defer calls.Wait()
			defer close(finish)
			for range maxLargeReads {
				calls.Go(func() { wantText(t, call(c, "stall", ""), large) })
			}
			eventually(t, "every turn to be taken", func() bool { return len(c.turns) == maxLargeReads })
			answered := make(chan struct{})
			calls.Go(func() {
				defer close(answered)
				wantText(t, call(c, "large", ""), large)
			})
			wantText(t, call(c, "small", ""), "small")
			select {
			case <-answered:
				t.Error("a large reply was read out of turn")
			case <-time.After(200 * time.Millisecond):
			}
		})
	}
}
