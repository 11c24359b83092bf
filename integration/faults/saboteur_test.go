package faults

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"

	"sleevedock/internal/testkit/mcptest"
	"sleevedock/mcpclient"
)

// A saboteur runs HTTP servers. Each call that arrives draws a card from a
// shuffled deck, which holds every fault once, among blanks.
type saboteur struct {
	ledger  *ledger
	options mcptest.Options
	kinds   map[string]fault

	mu     sync.Mutex
	random *rand.Rand
	deck   []string
}

const (
	blanksPerFault = 4
	sessionExpires = "the session expires"
	whileAnswering = " while answering"
)

// A fault handles the request of one call.
type fault func(exchange)

type exchange struct {
	server *mcptest.Server
	w      http.ResponseWriter
	r      *http.Request
	next   http.Handler
	share  float64 // how much of an answer gets out before a break
}

func (x exchange) serve() { x.next.ServeHTTP(x.w, x.r) }

// act runs the call and keeps the answer back. Legacy SSE answers on its stream all the same.
func (x exchange) act() *httptest.ResponseRecorder {
	answer := httptest.NewRecorder()
	x.next.ServeHTTP(answer, x.r)
	return answer
}

func (x exchange) answerInPart() {
	answer := x.act()
	maps.Copy(x.w.Header(), answer.Header())
	x.w.WriteHeader(answer.Code)
	_, _ = x.w.Write(answer.Body.Next(int(x.share * float64(answer.Body.Len()))))
	_ = http.NewResponseController(x.w).Flush()
}

func status(code int, challenge string) fault {
	return func(x exchange) {
		if challenge != "" {
			x.w.Header().Set("WWW-Authenticate", challenge)
		}
		x.w.Header().Set("Location", x.r.URL.String())
		x.w.WriteHeader(code)
	}
}

func faultsOf(options mcptest.Options) map[string]fault {
	breaks := map[string]fault{
		"the connection is cut":   func(x exchange) { x.server.Drop(x.r.Header) },
		"every connection is cut": func(x exchange) { x.server.DropAll() },
		"the response ends":       func(exchange) {},
	}
	if options.HTTP2 {
		breaks["the stream is reset"] = func(exchange) { panic(http.ErrAbortHandler) }
	}
	if options.LegacySSE {
		delete(breaks, "the response ends") // there it means that the call was accepted
	}
	anyTime := maps.Clone(breaks)
	codes := []int{307, 308, 400, 401, 403, 408, 413, 429, 500, 502, 503, 504}
	if options.Stateless {
		codes = append(codes, 404) // with no session, it is not one of the refusals
	}
	for _, code := range codes {
		anyTime[fmt.Sprint("HTTP ", code)] = status(code, "")
	}

	// The protocol's three refusals come only before acting.
	kinds := map[string]fault{
		"a 401 challenge":    status(401, `Bearer realm="test"`),
		"insufficient scope": status(403, `Bearer error="insufficient_scope"`),
	}
	if !options.Stateless {
		kinds[sessionExpires] = func(x exchange) { x.server.ForgetSessions(); status(404, "")(x) }
		kinds[sessionExpires+" after answering"] = func(x exchange) { x.serve(); x.server.ForgetSessions() }
	}
	for name, fail := range anyTime {
		kinds[name+" before acting"] = fail
		kinds[name+" after acting"] = func(x exchange) { x.act(); fail(x) }
	}
	for name, fail := range breaks {
		kinds[name+whileAnswering] = func(x exchange) { x.answerInPart(); fail(x) }
	}
	return kinds
}

func newSaboteur(l *ledger, options mcptest.Options) *saboteur {
	return &saboteur{ledger: l, options: options, kinds: faultsOf(options), random: rand.New(rand.NewPCG(*seed, 0))}
}

func (s *saboteur) faults() []string { return slices.Sorted(maps.Keys(s.kinds)) }
func (s *saboteur) roundSize() int   { return 250 }

// draw returns the name of a fault, or "" for a blank.
func (s *saboteur) draw() (card string, share float64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.deck) == 0 {
		s.deck = append(s.faults(), make([]string, blanksPerFault*len(s.kinds))...)
		s.random.Shuffle(len(s.deck), func(i, j int) { s.deck[i], s.deck[j] = s.deck[j], s.deck[i] })
	}
	card, s.deck = s.deck[0], s.deck[1:]
	return card, s.random.Float64()
}

func (s *saboteur) serve(r *rig, _ int) (mcpclient.Config, func()) {
	var server *mcptest.Server
	options := s.options
	options.Wrap = wrap(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		s.handle(exchange{server: server, w: w, r: r, next: next})
	})
	server = mcptest.Start(r.t, options)
	addCountTool(server.MCP, s.ledger.ran)
	return r.remote(server), server.Stop
}

func (s *saboteur) handle(x exchange) {
	message := peek(x.r)
	if message.Get("method").Str != "tools/call" {
		x.serve()
		return
	}
	var card string
	card, x.share = s.draw()
	s.ledger.update(int(message.Get("params.arguments.n").Int()), func(e *entry) {
		e.arrivals++
		e.cutShort = strings.HasSuffix(card, whileAnswering)
	})
	if card == "" {
		x.serve()
		return
	}
	s.ledger.inject(card)
	s.kinds[card](x)
}
