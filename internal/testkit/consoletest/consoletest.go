// Package consoletest runs a real console on loopback for a test, and visits it.
//
//	c := consoletest.Start(t)
//	page := c.As(t, store.Architect).Post("/mcp", url.Values{"name": {"time"}})
//	page.Want(http.StatusOK, "time")
//
// [Console.Browser] does the same with Chromium. The package imports every page, so a page's
// own tests use it from their _test package.
package consoletest

import (
	"context"
	"log/slog"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"sleevedock/console"
	"sleevedock/console/fleet"
	"sleevedock/console/store"
)

// Password is that of every member made here.
const Password = "a test's own password"

var passwordHash = sync.OnceValues(func() (store.PasswordHash, error) {
	return store.HashPassword(context.Background(), Password)
})

var names = map[store.Role]string{store.Viewer: "Test Viewer", store.Architect: "Test Architect", store.Owner: "Test Owner"}

// A Console serves until its test ends.
type Console struct {
	URL   string
	Dir   string // its state folder
	Store *store.DB
	Fleet *fleet.Fleet
	Real  *console.Console

	mu      sync.Mutex
	members map[store.Role]store.Member
}

// Start starts a console that has no members yet.
func Start(t testing.TB) *Console {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "console")
	opened, err := console.Open(console.Config{Dir: dir, Listen: "127.0.0.1:0", Log: slog.New(slog.NewTextHandler(t.Output(), nil))})
	check(t, err)
	ctx, stop := context.WithCancel(context.Background())
	served := make(chan error, 1)
	go func() { served <- opened.Serve(ctx) }()
	t.Cleanup(func() {
		stop()
		if err := <-served; err != nil {
			t.Errorf("serving the console: %v", err)
		}
	})
	return &Console{URL: opened.URL(), Dir: dir, Store: opened.Store, Fleet: opened.Fleet, Real: opened, members: map[store.Role]store.Member{}}
}

// Member returns the member who stands for a role, such as owner@example.com, adding them at
// first use.
func (c *Console) Member(t testing.TB, role store.Role) store.Member {
	t.Helper()
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, ok := c.members[role]; !ok {
		c.members[role] = c.AddMember(t, names[role], strings.ToLower(role.String())+"@example.com", role)
	}
	return c.members[role]
}

// AddMember adds a member whose password is [Password].
func (c *Console) AddMember(t testing.TB, name, email string, role store.Role) store.Member {
	t.Helper()
	hash, err := passwordHash()
	check(t, err)
	invitation, err := c.Store.Invite(t.Context(), store.CommandLine, email, role)
	check(t, err)
	member, err := c.Store.UseLink(t.Context(), invitation.Token, store.Signup{Name: name, Password: hash})
	check(t, err)
	return member
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
