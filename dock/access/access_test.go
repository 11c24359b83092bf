package access

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"sleevedock/dock/api"
	"sleevedock/dock/config"
	"sleevedock/dock/state"
)

var quiet = slog.New(slog.DiscardHandler)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newTokens(t testing.TB) (*Tokens, *state.DB) {
	db := must(state.Open(filepath.Join(t.TempDir(), "state.db")))
	tokens := must(OpenTokens(t.Context(), db))
	t.Cleanup(func() {
		tokens.Close()
		db.Close()
	})
	return tokens, db
}

func issue(tokens *Tokens, stack, name string, lifetime time.Duration) (string, error) {
	issued, err := tokens.Issue(context.Background(), api.TokenRequest{TokenName: api.TokenName{Stack: stack, Name: name}, Lifetime: lifetime})
	return issued.Secret, err
}

func TestATokenOutlivesANewSpecButNotItsStack(t *testing.T) {
	tokens, db := newTokens(t)
	secret := must(issue(tokens, "a", "ci", time.Hour))
	stored := func(err error) bool {
		reopened := must(OpenTokens(t.Context(), must(db, err)))
		defer reopened.Close()
		return reopened.Check(secret, "a") != nil
	}
	for range 2 {
		if !stored(db.PutStack(t.Context(), state.Stack{Name: "a", Source: []byte("{}")})) {
			t.Fatal("applying a spec dropped the token")
		}
	}
	if stored(db.DeleteStack(t.Context(), "a")) {
		t.Error("the token outlived its stack")
	}
}

func TestExpiryEndsWhatIsOpenAndFreesTheName(t *testing.T) {
	tokens, _ := newTokens(t)
	secret := must(issue(tokens, "a", "ci", 50*time.Millisecond))
	<-tokens.find(named("a", "ci"))[0].Grant.Alive.Done()
	if tokens.Check(secret, "a") != nil {
		t.Error("an expired token passed")
	}
	fresh := must(issue(tokens, "a", "ci", time.Hour))
	if _, err := issue(tokens, "a", "ci", time.Hour); err == nil || tokens.Check(fresh, "a") == nil || len(tokens.List(api.TokenName{}).Tokens) != 1 {
		t.Errorf("a name in use gave %v, and left %v", err, tokens.List(api.TokenName{}))
	}
}

func TestWhoGetsTheMetrics(t *testing.T) {
	tokens, _ := newTokens(t)
	metrics, stack := must(issue(tokens, "", "", time.Hour)), must(issue(tokens, "a", "", time.Hour))
	door := &Door{Tokens: tokens, Metrics: http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})}
	const proxy = "https://dock.example.com"
	for _, c := range []struct {
		url, host, origin, token string
		want                     int
	}{
		{"", "127.0.0.1:1", "", "", 200},
		{"", "LOCALHOST", "http://localhost:6274", "", 200},
		{"", "[::1]:1", "", "", 200},
		{"", "other.example.com", "", "", 403},
		{"", "localhost.example.com", "", "", 403},
		{"", "localhost", "https://other.example.com", "", 403},
		{"", "localhost", "null", "", 403},
		{proxy, "127.0.0.1:1", "", "", 401},
		{proxy, "dock.example.com", "", stack, 401},
		{proxy, "dock.example.com", proxy, metrics, 200},
		{proxy, "dock.example.com", "http://localhost", metrics, 403},
	} {
		listener := must(Listen(config.Listener{Listen: "127.0.0.1:0", URL: c.url}, "", quiet))
		listener.Close()
		r, w := httptest.NewRequest(http.MethodGet, "/metrics", nil), httptest.NewRecorder()
		r.Host, r.Header = c.host, http.Header{"Origin": {c.origin}, "Authorization": {"bearer " + c.token}}
		if door.Server(listener, quiet).Handler.ServeHTTP(w, r); w.Code != c.want {
			t.Errorf("%+v got %d", c, w.Code)
		}
	}
}

func TestBeyondLoopbackThereIsAlwaysTLS(t *testing.T) {
	kept := filepath.Join(t.TempDir(), "tls.pem")
	describe := func(url string) (*Listener, error) {
		l := &Listener{Listener: boundTo{address: &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1), Port: 7444}}}
		return l, l.describe("192.0.2.1", config.Listener{URL: url}, kept, quiet)
	}
	first, second := must(describe("")), must(describe(""))
	if got := first.Address.String(); !strings.HasPrefix(got, "https://192.0.2.1:7444/#pin=") || got != second.Address.String() || first.private {
		t.Errorf("the address is %s, and then %s", got, second.Address)
	}
	if _, err := tls.LoadX509KeyPair(kept, kept); err != nil {
		t.Error(err)
	}
	if _, err := describe("http://localhost:7444"); err == nil {
		t.Error("a plain URL was accepted")
	}
}

type boundTo struct {
	net.Listener
	address net.Addr
}

func (b boundTo) Addr() net.Addr { return b.address }

func TestConnectionStringsAsPeoplePasteThem(t *testing.T) {
	whole := "https://dock_tok_SECRET@dock.example.com:7444/mcp/triage#pin=" + strings.Repeat("A", 43)
	for _, pasted := range []string{whole, "\ufeff" + whole + "\r\n", ` "` + whole + `" `, whole[:40] + "\n" + whole[40:]} {
		if got := must(api.ParseConnection(pasted)); got.Reveal() != whole || strings.Contains(got.String(), "SECRET") {
			t.Errorf("%q gave %s", pasted, got.Reveal())
		}
	}
	for _, damaged := range []string{whole[:len(whole)-1], whole[:30], whole[8:], "http://dock_tok_SECRET@dock.example.com/mcp/triage", "https://dock.example.com/mcp/triage"} {
		if _, err := api.ParseConnection(damaged); err == nil || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%q gave %v", damaged, err)
		}
	}
}

func BenchmarkCheck(b *testing.B) {
	tokens, _ := newTokens(b)
	secret := must(issue(tokens, "a", "", time.Hour))
	for b.Loop() {
		if tokens.Check(secret, "a") == nil {
			b.Fatal("refused")
		}
	}
}
