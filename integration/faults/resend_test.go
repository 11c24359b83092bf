package faults

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"sleevedock/internal/testkit/mcptest"
	"sleevedock/observe"
)

// Each case is one in which net/http or the MCP SDK would send a call again by itself.
func TestNoLibraryResendsACall(t *testing.T) {
	askForInput := func(x exchange, id string) {
		x.w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(x.w, `{"jsonrpc":"2.0","id":%s,"result":{"resultType":"input_required","requestState":"again"}}`, id)
	}
	for name, test := range map[string]struct {
		options mcptest.Options
		fail    func(x exchange, id string)
		want    observe.Outcome
		cause   string
	}{
		"a reset with PROTOCOL_ERROR": {
			remotes["http2"], func(exchange, string) { panic(http.ErrAbortHandler) }, observe.Unknown, "PROTOCOL_ERROR",
		},
		"a reused connection that drops": {
			remotes["http1"], func(x exchange, _ string) { x.server.Drop(x.r.Header) }, observe.Unknown, "the connection broke",
		},
		"307":                 {remotes["http1"], func(x exchange, _ string) { status(307, "")(x) }, observe.Unknown, "307"},
		"308":                 {remotes["http1"], func(x exchange, _ string) { status(308, "")(x) }, observe.Unknown, "308"},
		"a bare 401":          {remotes["http1"], func(x exchange, _ string) { status(401, "")(x) }, observe.Unknown, "401"},
		"a 403":               {remotes["http1"], func(x exchange, _ string) { status(403, "Bearer")(x) }, observe.Unknown, "403"},
		"a request for input": {remotes["stateless http1"], askForInput, observe.ToolError, "input"},
	} {
		t.Run(name, func(t *testing.T) {
			var server *mcptest.Server
			var arrivals atomic.Int32
			test.options.Wrap = wrap(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				message := peek(r)
				// Only the first arrival fails, or a client that resends would never stop.
				if message.Get("params.name").Str != "blob" || arrivals.Add(1) > 1 {
					next.ServeHTTP(w, r)
					return
				}
				next.ServeHTTP(httptest.NewRecorder(), r)
				test.fail(exchange{server: server, w: w, r: r}, message.Get("id").Raw)
			})
			server = mcptest.Start(t, test.options)
			r := newRig(t)
			s := r.stack(r.remote(server))
			s.want("echo", `{"text":"before"}`, observe.OK, "before")
			s.want("blob", `{"size":1}`, test.want, test.cause)
			s.want("echo", `{"text":"after"}`, observe.OK, "after")
			if arrivals.Load() != 1 || server.Runs("blob") != 1 {
				t.Errorf("the call arrived %d times and ran %d times", arrivals.Load(), server.Runs("blob"))
			}
		})
	}
}

func TestACallerThatRetriesAtOnceIsStopped(t *testing.T) {
	r, server := newRig(t), mcptest.Start(t, mcptest.Options{})
	s := r.stack(r.remote(server))
	s.want("drop", `{"text":"pay"}`, observe.Unknown, "Check whether it took effect")
	s.want("drop", `{"text":"pay"}`, observe.Denied, "did not run")
	if runs := server.Runs("drop"); runs != 1 {
		t.Errorf("it ran %d times", runs)
	}
}
