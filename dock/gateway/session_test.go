package gateway

import (
	"net/http"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

var ping = request("ping", `{}`)

func TestSessionBelongsToItsGrant(t *testing.T) {
	r := newRig(t)
	p := r.session("a")
	stranger := r.peer("b").with(sessionHeader, p.header.Get(sessionHeader))
	stranger.expect(ping, 404)
	equal(t, stranger.open(http.MethodGet, "").StatusCode, 404)
	equal(t, stranger.open(http.MethodDelete, "").StatusCode, 404)
	p.expect(ping, 200)

	stream := events(t, p.open(http.MethodGet, ""))
	equal(t, p.open(http.MethodDelete, "").StatusCode, 204)
	equal(t, stream().Exists(), false)
	p.expect(ping, 404)
	p.expect(initialize(oldRevision), 200, `"serverInfo"`) // as a client mends it, with the old id still set
}

func TestClientsThatWalkAway(t *testing.T) {
	r := newRig(t)
	listening, oldest, recent := r.session("a"), r.session("a"), r.session("a")
	listening.open(http.MethodGet, "")
	other := r.session("b")

	before := runtime.NumGoroutine()
	for range 500 {
		r.session("a")
	}
	eventually(t, "sessions have no goroutines", func() bool { return runtime.NumGoroutine() < before+20 })
	recent.expect(ping, 200)
	for range maxSessions - 500 {
		r.session("a")
	}
	sessions, _ := r.held()
	equal(t, sessions, maxSessions+1)
	oldest.expect(ping, 404)
	for _, kept := range []*peer{listening, recent, other} {
		kept.expect(ping, 200)
	}
}

func TestIdleSessionsExpire(t *testing.T) {
	r := newRig(t, func(g *Gateway) { g.sessionIdle = time.Second })
	listening := r.session("a")
	listening.open(http.MethodGet, "")
	idle := r.session("a")
	idle.expect(request("resources/subscribe", `{"uri":"`+note+`"}`), 200, `"result"`)
	equal(t, r.subscribed.Load(), 1)
	eventually(t, "its subscription ends", func() bool { return r.subscribed.Load() == 0 })
	idle.expect(ping, 404)
	listening.expect(ping, 200)
}

func TestNoticesWaitForAStreamAndGoToSubscribersOnly(t *testing.T) {
	r := newRig(t)
	subscriber, bystander := r.session("a"), r.session("a")
	for range 2 {
		subscriber.expect(request("resources/subscribe", `{"uri":"`+note+`"}`), 200, `"result"`)
	}
	bystander.expect(request("resources/unsubscribe", `{"uri":"`+note+`"}`), 200, `"result"`)
	replaced := events(t, subscriber.open(http.MethodGet, ""))
	next := events(t, subscriber.open(http.MethodGet, ""))
	equal(t, replaced().Exists(), false)

	check(t, r.server.MCP.ResourceUpdated(t.Context(), &mcp.ResourceUpdatedNotificationParams{URI: note}))
	equal(t, next().Get("params.uri").Str, note)
	r.server.Add("fresh")
	equal(t, next().Get("method").Str, "notifications/tools/list_changed")
	equal(t, events(t, bystander.open(http.MethodGet, ""))().Get("method").Str, "notifications/tools/list_changed")

	subscriber.expect(request("resources/unsubscribe", `{"uri":"`+note+`"}`), 200, `"result"`)
	eventually(t, "the server is told", func() bool { return r.subscribed.Load() == 0 })
}

func TestEndOfAGrantEndsEverything(t *testing.T) {
	r := newRig(t)
	p, other := r.session("builtins"), r.session("a")
	stream := events(t, p.open(http.MethodGet, ""))
	listening := events(t, r.peer("builtins").modern(methodListen, "").open(http.MethodPost,
		request(methodListen, `{"notifications":{"toolsListChanged":true},`+modernMeta("{}")+`}`)))
	equal(t, listening().Get("method").Str, "notifications/subscriptions/acknowledged")
	answers := make(chan string, 1)
	go func() {
		_, answer := p.post(request("tools/call", `{"name":"hang"}`))
		answers <- answer
	}()
	eventually(t, "the call runs", func() bool { return r.sleeve.Runs("hang") == 1 })

	r.end("builtins")
	equal(t, stream().Exists(), false)
	equal(t, listening().Get("result.resultType").Str, "complete")
	if answer := receive(t, answers); !strings.Contains(answer, "unknown") {
		t.Errorf("the call ended with %s", answer)
	}
	eventually(t, "the server is told", func() bool { return r.sleeve.Cancelled() == 1 })
	p.expect(ping, 503)
	other.expect(ping, 200)
	eventually(t, "nothing of it is kept", func() bool { sessions, open := r.held(); return sessions == 1 && open == 0 })

	r.gateway.Close()
	other.expect(ping, 503)
}
