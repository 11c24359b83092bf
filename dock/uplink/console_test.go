package uplink

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"sleevedock/dock/link"
	"sleevedock/dock/state"
	"sleevedock/observe"
	"sleevedock/sandbox/egress"
	"sleevedock/sealing"
)

const code = "7KQ1-M9VD-04TB"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// A console is the least that serves one dock. A handler in front takes its place.
type console struct {
	*httptest.Server
	front   atomic.Pointer[http.HandlerFunc]
	refusal atomic.Pointer[link.Refusal]
	left    atomic.Bool
	links   chan *link.ToDock
	key     link.ConsoleKey

	mu       sync.Mutex
	statuses []link.Status
	events   []observe.Event
	batches  int
	breakAt  int // the batch that is stored and then not acknowledged
}

func startConsole(t *testing.T, start func(http.Handler) *httptest.Server) *console {
	c := &console{links: make(chan *link.ToDock, 100), key: link.NewConsoleKey()}
	c.Server = start(c)
	t.Cleanup(c.Close)
	return c
}

func (c *console) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if front := c.front.Load(); front != nil {
		(*front)(w, r)
		return
	}
	arrival, err := link.Accept(w, r, c.key)
	switch refusal := c.refusal.Load(); {
	case err != nil:
	case refusal != nil:
		arrival.Refuse(r.Context(), *refusal)
	case arrival.Code == code || arrival.Leaving:
		c.left.Store(arrival.Leaving)
		_ = arrival.Confirm(r.Context(), "d1")
	case arrival.Code != "":
		arrival.Refuse(r.Context(), link.BadCode)
	default:
		welcome := link.Welcome{DockID: "d1"}
		if events := c.stored(); len(events) > 0 {
			welcome.LastEvent = events[len(events)-1].Seq
		}
		if dock, err := arrival.Welcome(r.Context(), welcome); err == nil {
			c.links <- dock
			_ = dock.Serve(r.Context(), c)
		}
	}
}

func (c *console) Status(_ context.Context, status link.Status) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.statuses = append(c.statuses, status)
	return nil
}

func (c *console) Events(_ context.Context, events []observe.Event) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.events = append(c.events, events...)
	if c.batches++; c.batches == c.breakAt {
		return errors.New("the console stops")
	}
	return nil
}

func (c *console) stored() []observe.Event {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.events)
}

func (c *console) reported() []link.Status {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.statuses)
}

// A node reports the stacks that it was last given. Each of its failures fails one call.
type node struct {
	link.Answerer
	changed           chan struct{}
	failures, revoked atomic.Int32
	desired           atomic.Pointer[link.Desired]
	approvals         atomic.Int32
}

func (n *node) attempt() error {
	if n.failures.Add(-1) >= 0 {
		return errors.New("the disk is full")
	}
	return nil
}

func (n *node) Converge(_ context.Context, desired link.Desired) error {
	err := n.attempt()
	if err == nil {
		n.desired.Store(&desired)
	}
	return err
}

func (n *node) Status(context.Context) (status link.Status) {
	if desired := n.desired.Load(); desired != nil {
		for _, stack := range desired.Stacks {
			status.Stacks = append(status.Stacks, link.StackStatus{Name: stack.Name, Version: stack.Version, Approvals: int(n.approvals.Load())})
		}
	}
	return status
}

func (n *node) Changed() <-chan struct{} { return n.changed }

func (n *node) Revoked(context.Context) error {
	err := n.attempt()
	if err == nil {
		n.revoked.Add(1)
	}
	return err
}

// newLink returns an unpaired link, with a real identity, dialer and event log.
func newLink(t *testing.T, network egress.Config) (*Link, *node) {
	t.Helper()
	home, n := t.TempDir(), &node{changed: make(chan struct{}, 1)}
	l := &Link{Node: n, Log: slog.New(slog.DiscardHandler)}
	db, err := state.Open(filepath.Join(home, "state.db"))
	must(t, err)
	t.Cleanup(func() { _ = db.Close() })
	l.Events, err = observe.Open(db, l.Log)
	must(t, err)
	t.Cleanup(func() { _ = l.Events.Close() })
	l.Identity, err = sealing.OpenIdentity(filepath.Join(home, "identity"))
	must(t, err)
	l.Dialer, err = egress.NewDialer(network)
	must(t, err)
	return l, n
}

func pair(t *testing.T, l *Link, url, code string) (err error) {
	l.Pairing, err = Pair(t.Context(), l.Dialer, l.Identity, l.Events, url, code, "test")
	return err
}

func paired(t *testing.T) (*console, *Link, *node) {
	t.Helper()
	c := startConsole(t, httptest.NewServer)
	l, n := newLink(t, egress.Config{})
	must(t, pair(t, l, c.URL, code))
	return c, l, n
}

// run runs the link until the test ends, and returns a channel that closes when Run has returned.
func run(t *testing.T, l *Link) <-chan struct{} {
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		l.Run(t.Context())
	}()
	t.Cleanup(func() { <-ended })
	return ended
}
