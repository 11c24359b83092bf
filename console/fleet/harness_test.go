package fleet_test

import (
	"bytes"
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"sleevedock/console/fleet"
	"sleevedock/console/store"
	"sleevedock/dock/link"
	"sleevedock/internal/testkit/docktest"
	"sleevedock/observe"
	"sleevedock/sealing"
)

var eventually = docktest.Eventually

// A console is a fleet and its store, at an address that outlasts a restart.
type console struct {
	*fleet.Fleet
	db       *store.DB
	url, dir string
	serving  atomic.Pointer[fleet.Fleet]
}

func start(t *testing.T) *console {
	t.Parallel()
	c := &console{dir: t.TempDir()}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c.serving.Load().Handler().ServeHTTP(w, r)
	}))
	c.url = server.URL
	c.open(t)
	t.Cleanup(func() {
		c.close(t)
		server.Close()
	})
	return c
}

func (c *console) open(t *testing.T) {
	log, err := os.OpenFile(filepath.Join(c.dir, "log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	check(t, err)
	t.Cleanup(func() { log.Close() })
	c.db, err = store.Open(filepath.Join(c.dir, "console.db"))
	check(t, err)
	c.Fleet = fleet.New(c.db, slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelDebug})))
	c.serving.Store(c.Fleet)
}

func (c *console) close(t *testing.T) {
	c.Close()
	check(t, c.db.Close())
}

func (c *console) restart(t *testing.T) {
	c.close(t)
	c.open(t)
}

func (c *console) pair(t *testing.T, name string) *docktest.Dock {
	return docktest.Pair(t, c.url, c.Fleet, name)
}

func (c *console) code(t *testing.T) string {
	pairing, err := c.NewCode(t.Context())
	check(t, err)
	return pairing.Text
}

func (c *console) dock(t *testing.T, d *docktest.Dock) fleet.Dock {
	t.Helper()
	dock, err := c.Dock(t.Context(), d.ID)
	check(t, err)
	return dock
}

func (c *console) disconnect(t *testing.T, d *docktest.Dock) {
	d.Stop()
	eventually(t, "the dock is offline", func() bool { return !c.dock(t, d).Online })
}

// holds reports whether the store's files or the log hold secret, which may be split across pages.
func (c *console) holds(t *testing.T, secret []byte) bool {
	files, err := filepath.Glob(filepath.Join(c.dir, "*"))
	check(t, err)
	for _, file := range files {
		content, err := os.ReadFile(file)
		check(t, err)
		for at := 0; at+32 <= len(secret); at += 256 {
			if bytes.Contains(content, secret[at:at+32]) {
				return true
			}
		}
	}
	return false
}

func (c *console) setKey(t *testing.T, name, value string, docks ...*docktest.Dock) map[string]sealing.Box {
	boxes := map[string]sealing.Box{}
	for _, d := range docks {
		boxes[d.ID] = seal(t, d, name, value)
	}
	check(t, c.db.QueueKey(t.Context(), name, boxes))
	c.Changed()
	return boxes
}

func seal(t *testing.T, to *docktest.Dock, name, value string) sealing.Box {
	secret, err := sealing.NewSecret(value)
	check(t, err)
	box, err := sealing.Seal(to.Identity.Public(), sealing.Key{Name: name, Value: secret, Destinations: []sealing.Destination{"https://api.example.com"}})
	check(t, err)
	return box
}

func (c *console) awaitStanding(t *testing.T, d *docktest.Dock, name string, want store.Standing) (found store.KeyOnDock) {
	t.Helper()
	eventually(t, name+" is "+string(want), func() bool {
		keys, err := c.db.Keys(t.Context())
		check(t, err)
		for _, key := range keys {
			for _, on := range key.Docks {
				if key.Name == name && on.DockID == d.ID {
					found = on
				}
			}
		}
		return found.Standing == want
	})
	return found
}

// A wire is a bare link as a stopped dock, on which a test sends what it likes.
type wire struct {
	*link.ToConsole
	ended chan error
}

func dial(t *testing.T, d *docktest.Dock) (wire, error) {
	opened, err := link.Dial(t.Context(), &http.Transport{}, d.Link.Pairing.Console, d.Identity, link.Hello{})
	if err != nil {
		return wire{}, err
	}
	w := wire{opened, make(chan error, 1)}
	var serving sync.WaitGroup
	serving.Go(func() { w.ended <- opened.Serve(t.Context(), d.Link.Node, func(link.Desired) {}) })
	t.Cleanup(serving.Wait)
	return w, nil
}

func (c *console) awaitEvent(t *testing.T, d *docktest.Dock, seq int64) {
	t.Helper()
	eventually(t, "the event is stored", func() bool {
		last, err := c.db.LastEvent(context.Background(), d.ID)
		check(t, err)
		return last == seq
	})
}

var someCall = observe.Event{Kind: observe.CallEnd, Stack: "triage", Tool: "shell", Outcome: observe.OK}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
