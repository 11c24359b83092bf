package uplink

import (
	"context"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sleevedock/dock/link"
	"sleevedock/observe"
	"sleevedock/sandbox/egress"
)

func TestASelfSignedConsoleNeedsItsPin(t *testing.T) {
	c := startConsole(t, func(handler http.Handler) *httptest.Server {
		server := httptest.NewUnstartedServer(handler)
		server.EnableHTTP2 = true
		server.StartTLS()
		return server
	})
	l, _ := newLink(t, egress.Config{})
	if err := pair(t, l, c.URL, code); err == nil || !strings.Contains(err.Error(), "#pin") {
		t.Errorf("no pin gave %v", err)
	}
	other, err := link.NewAddress(c.URL, &x509.Certificate{RawSubjectPublicKeyInfo: []byte("another key")})
	must(t, err)
	if err := pair(t, l, other.String(), code); !errors.Is(err, link.ErrWrongPin) {
		t.Errorf("another pin gave %v", err)
	}
	pinned, err := link.NewAddress(c.URL, c.Certificate())
	must(t, err)
	if err := pair(t, l, pinned.String(), "0000-0000-0000"); !errors.Is(err, link.BadCode) {
		t.Errorf("a wrong code gave %v", err)
	}
	must(t, pair(t, l, pinned.String(), "7kql m9vd o4tb"))

	stored, err := json.Marshal(l.Pairing)
	must(t, err)
	l.Pairing = Pairing{}
	must(t, json.Unmarshal(stored, &l.Pairing))
	must(t, l.Leave(t.Context()))
	if !c.left.Load() {
		t.Error("the console was not told that the dock left")
	}
}

func TestTheDocksOwnCAIsTrusted(t *testing.T) {
	c := startConsole(t, httptest.NewTLSServer)
	ca := filepath.Join(t.TempDir(), "ca.pem")
	must(t, os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Certificate().Raw}), 0o600))
	l, _ := newLink(t, egress.Config{CAFile: ca})
	must(t, pair(t, l, c.URL, code))
}

func TestNothingButTheConsolesOwnWordRevokes(t *testing.T) {
	status := func(code int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/elsewhere")
			http.Error(w, `{"kind":"refusal","body":"revoked"}`, code)
		}
	}
	other := &console{key: link.NewConsoleKey()}
	other.refusal.Store(new(link.Revoked))
	for cause, front := range map[string]http.HandlerFunc{
		"HTTP 401": status(401), "HTTP 403": status(403), "HTTP 404": status(404), "HTTP 410": status(410),
		"HTTP 302": status(302), "HTTP 200": status(200), "not the one": other.ServeHTTP, "no record": nil,
	} {
		t.Run(cause, func(t *testing.T) {
			t.Parallel()
			c, l, n := paired(t)
			c.refusal.Store(new(link.UnknownDock))
			if front != nil {
				c.front.Store(&front)
			}
			run(t, l)
			eventually(t, "the state names the cause", func() bool {
				_, _, err := l.State()
				return err != nil && strings.Contains(err.Error(), cause)
			})
			c.refusal.Store(nil)
			c.front.Store(nil)
			eventually(t, "the link is back", func() bool {
				connected, _, err := l.State()
				return connected && err == nil
			})
			if n.revoked.Load() != 0 {
				t.Error("the dock acted as if it was revoked")
			}
		})
	}
}

func TestRevoking(t *testing.T) {
	for when, revoke := range map[string]func(*console){
		"linked": func(c *console) { go func() { (<-c.links).Revoke(t.Context()) }() },
		"away":   func(c *console) { c.refusal.Store(new(link.Revoked)) },
	} {
		t.Run(when, func(t *testing.T) {
			c, l, n := paired(t)
			n.failures.Store(1)
			revoke(c)
			<-run(t, l)
			if _, _, err := l.State(); !errors.Is(err, link.Revoked) || n.revoked.Load() != 1 {
				t.Errorf("the node was revoked %d times, and the state is %v", n.revoked.Load(), err)
			}
		})
	}
}

func TestDesiredStateComesDownAndChangesGoUp(t *testing.T) {
	c, l, n := paired(t)
	run(t, l)
	dock := <-c.links
	reports := func(want link.StackStatus) func() bool {
		return func() bool {
			all := c.reported()
			if len(all) == 0 || len(all[len(all)-1].Stacks) == 0 {
				return false
			}
			got := all[len(all)-1].Stacks[0]
			return got.Name == want.Name && got.Version == want.Version && got.Approvals == want.Approvals
		}
	}
	n.failures.Store(1)
	desired := link.Desired{Stacks: []link.Stack{{Name: "triage", Version: 3}}}
	must(t, dock.SendDesired(t.Context(), desired))
	eventually(t, "a second attempt is reported", reports(link.StackStatus{Name: "triage", Version: 3}))

	n.approvals.Store(2)
	n.changed <- struct{}{}
	eventually(t, "the change is reported", reports(link.StackStatus{Name: "triage", Version: 3, Approvals: 2}))

	before := len(c.reported())
	for range 6 {
		n.changed <- struct{}{}
	}
	if extra := len(c.reported()) - before; extra > 1 {
		t.Errorf("an unchanged status was sent %d times", extra)
	}
	before = len(c.reported())
	must(t, dock.SendDesired(t.Context(), desired))
	eventually(t, "the same state is answered", func() bool { return len(c.reported()) > before })
}

func TestEventsSincePairingArriveOnceAndInOrder(t *testing.T) {
	c := startConsole(t, httptest.NewServer)
	c.breakAt = 3
	l, _ := newLink(t, egress.Config{})
	record := func(count int) (last int64) {
		for range count {
			last = l.Events.Record(observe.Event{Kind: observe.EgressRefused, Stack: "triage"})
		}
		return last
	}
	private := record(5)
	must(t, pair(t, l, c.URL, code))
	record(2000)
	run(t, l)
	<-c.links
	last := record(2000)
	eventually(t, "all have arrived", func() bool { return len(c.stored()) >= int(last-private) })
	for i, event := range c.stored() {
		if want := private + 1 + int64(i); event.Seq != want {
			t.Fatalf("event %d came in the place of %d", event.Seq, want)
		}
	}
	if len(c.links) != 1 {
		t.Errorf("the dock reconnected %d times, want once", len(c.links))
	}
}

// expiring is a store whose retention has removed events 1 to 9.
type expiring struct{}

func (expiring) NewestEvents(_ context.Context, span observe.Span, _ int) (observe.Span, error) {
	return span, nil
}

func (expiring) EventCheckpoint(context.Context) (observe.Checkpoint, error) {
	return observe.Checkpoint{Last: 10}, nil
}

func (expiring) AppendEvents(context.Context, []observe.Event, observe.Checkpoint) error { return nil }

func (expiring) ReadEvents(_ context.Context, span observe.Span) (observe.Page, error) {
	return observe.Page{Events: []observe.Event{{Seq: 10, Kind: observe.CallEnd}}, Through: span.Through, Expired: 9}, nil
}

func TestExpiredEventsAreReportedAsAGap(t *testing.T) {
	for _, after := range []int64{0, 4} {
		c, l, _ := paired(t)
		events, err := observe.Open(expiring{}, l.Log)
		must(t, err)
		t.Cleanup(func() { _ = events.Close() })
		l.Events, l.Pairing.AfterEvent = events, after
		run(t, l)
		eventually(t, "both have arrived", func() bool { return len(c.stored()) >= 2 })
		if got := c.stored(); got[0].Kind != observe.Gap || got[0].Seq != 9 || got[1].Seq != 10 {
			t.Errorf("after %d the console got %+v", after, got)
		}
	}
}
