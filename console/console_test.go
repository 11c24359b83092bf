package console

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"sleevedock/console/store"
	"sleevedock/dock/link"
	"sleevedock/internal/certificate"
	"sleevedock/internal/testkit/docktest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// run serves a console until stop is called or the test ends.
func run(t *testing.T, config Config) (c *Console, stop func()) {
	t.Helper()
	config.Dir, config.Listen = cmp.Or(config.Dir, t.TempDir()), "127.0.0.1:0"
	config.Log = slog.New(slog.NewTextHandler(t.Output(), nil))
	c, err := Open(config)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		if err := c.Serve(ctx); err != nil {
			t.Error(err)
		}
	}()
	stop = func() { cancel(); <-ended }
	t.Cleanup(stop)
	return c, stop
}

func start(t *testing.T, config Config) *Console {
	c, _ := run(t, config)
	return c
}

// join adds a member. The first must be an owner.
func join(t *testing.T, c *Console, role store.Role) store.Member {
	signup := store.Signup{Name: role.String(), Email: rand.Text() + "@example.com"}
	issued := must(c.Store.OwnerLink(t.Context()))
	if issued.Kind != store.LinkFirstOwner {
		issued = must(c.Store.Invite(t.Context(), store.CommandLine, signup.Email, role))
	}
	return must(c.Store.UseLink(t.Context(), issued.Token, signup))
}

func session(t *testing.T, c *Console, member store.Member) http.Header {
	return cookie(c, must(c.Store.NewSession(t.Context(), member)))
}

func cookie(c *Console, token string) http.Header {
	return http.Header{"Cookie": {"dock" + c.url.Port() + "-session=" + token}}
}

func bearer(key string) http.Header { return http.Header{"Authorization": {"Bearer " + key}} }

type answer struct {
	Status     string
	StatusCode int
	Header     http.Header
	text       string
}

func ask(t *testing.T, c *Console, method, path string, header http.Header) answer {
	t.Helper()
	request := must(http.NewRequestWithContext(t.Context(), method, "http://"+c.Addr().String()+path, nil))
	if header != nil {
		request.Header = header
	}
	reply, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	return answer{reply.Status, reply.StatusCode, reply.Header, string(must(io.ReadAll(reply.Body)))}
}

func TestUnsafeOrUnclearSettingsAreRefused(t *testing.T) {
	for _, c := range []struct {
		config Config
		want   string
	}{
		{Config{Listen: ":0"}, "in the clear"},
		{Config{Listen: "0.0.0.0:0", URL: "http://localhost:7700"}, "in the clear"},
		{Config{Listen: "7700"}, "HOST:PORT"},
		{Config{URL: "http://console.example"}, "needs TLS"},
		{Config{URL: "https://localhost"}, "needs TLS"},
		{Config{BehindProxy: true}, "needs --url"},
		{Config{BehindProxy: true, URL: "http://console.example"}, "https://"},
		{Config{BehindProxy: true, URL: "https://example.com/console"}, "no path"},
		{Config{BehindProxy: true, URL: "console.example"}, "a scheme"},
		{Config{CertFile: "cert.pem"}, "go together"},
		{Config{CertFile: "absent.pem", KeyFile: "absent.pem"}, "absent.pem"},
		{Config{SelfSigned: true, BehindProxy: true}, "neither"},
	} {
		c.config.Dir, c.config.Listen = t.TempDir(), cmp.Or(c.config.Listen, "127.0.0.1:0")
		if _, err := Open(c.config); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v, want %q", c.config, err, c.want)
		}
	}
}

func TestAFolderIsPrivateAndHoldsOneConsole(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "console")
	if err := os.Mkdir(dir, 0o750); err != nil {
		t.Fatal(err)
	}
	first, stop := run(t, Config{Dir: dir})
	if mode := must(os.Stat(dir)).Mode().Perm(); mode != 0o700 {
		t.Errorf("the folder's mode is %v", mode)
	}
	if _, err := Open(Config{Dir: dir, Listen: "127.0.0.1:0"}); err == nil || !strings.Contains(err.Error(), first.URL()) {
		t.Errorf("a second console: %v", err)
	}
	owner := join(t, first, store.Owner)
	stop()
	if first.Healthy(t.Context()) == nil {
		t.Error("a stopped console is healthy")
	}
	must(start(t, Config{Dir: dir}).Store.MemberByID(t.Context(), owner.ID))
}

func TestThePinOutlastsARestartAndFitsNoOtherConsole(t *testing.T) {
	config := Config{Dir: t.TempDir(), SelfSigned: true}
	first, stop := run(t, config)
	pasted, _, err := first.PairingCode(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	docktest.Pair(t, pasted, first.Fleet, "attic").Stop()
	stop()
	reach := func(c *Console) error {
		client := must(link.ParseAddress(strings.Replace(pasted, first.URL(), c.URL(), 1))).Client(&http.Transport{DisableKeepAlives: true})
		reply, err := client.Do(must(http.NewRequestWithContext(t.Context(), http.MethodGet, c.URL()+"/healthz", nil)))
		if err != nil {
			return err
		}
		reply.Body.Close()
		return c.Healthy(t.Context())
	}
	if err := reach(start(t, config)); err != nil {
		t.Error(err)
	}
	if err := reach(start(t, Config{SelfSigned: true})); !errors.Is(err, link.ErrWrongPin) {
		t.Errorf("another console: %v", err)
	}
}

func TestARenewedCertificateIsServedAndADamagedOneIsNot(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pair.pem")
	renew := func() error {
		made := filepath.Join(t.TempDir(), "made.pem")
		_, err := certificate.SelfSigned(made, "localhost", nil)
		return errors.Join(err, os.Rename(made, path))
	}
	if err := renew(); err != nil {
		t.Fatal(err)
	}
	c := start(t, Config{CertFile: path, KeyFile: path})
	if strings.Contains(c.Fleet.URL(), "pin") {
		t.Errorf("a certificate that may be renewed is pinned: %s", c.Fleet.URL())
	}
	old := c.secure.Current().Leaf
	if err := errors.Join(os.WriteFile(path, []byte("half"), 0o600), c.Healthy(t.Context())); err != nil {
		t.Fatal(err)
	}
	later := time.Now().Add(time.Second) // whatever the file system's clock can tell apart
	if err := errors.Join(renew(), os.Chtimes(path, later, later), c.Healthy(t.Context())); err != nil {
		t.Fatal(err)
	}
	if c.secure.Current().Leaf.Equal(old) {
		t.Error("the old certificate is still served")
	}
}

func TestBehindAProxy(t *testing.T) {
	c := start(t, Config{BehindProxy: true, URL: "https://Console.example:443/"})
	if c.URL() != "https://console.example" {
		t.Error(c.URL())
	}
	got := ask(t, c, "POST", "/signout", http.Header{"Origin": {"https://console.example"}})
	if got.StatusCode != http.StatusSeeOther || !strings.Contains(got.Header.Get("Set-Cookie"), "Secure") || got.Header.Get("Strict-Transport-Security") == "" {
		t.Errorf("%+v", got)
	}

	request := httptest.NewRequest(http.MethodGet, "/", nil)
	request.Header["X-Forwarded-For"] = []string{"192.0.2.7", "192.0.2.8, 2001:db8::9"}
	var client string
	forwarded(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { client = r.RemoteAddr })).ServeHTTP(nil, request)
	if client != "[2001:db8::9]:0" {
		t.Errorf("the client is taken to be %s", client)
	}
}

func TestResetLinkBesideARunningConsole(t *testing.T) {
	dir := t.TempDir()
	if _, err := ResetLink(t.Context(), dir, "a@example.com"); err == nil || len(must(os.ReadDir(dir))) > 0 {
		t.Errorf("with no console there: %v", err)
	}
	c := start(t, Config{Dir: dir})
	owner := join(t, c, store.Owner)
	before := session(t, c, owner)
	if _, err := ResetLink(t.Context(), dir, "a@example.com"); err == nil || !strings.Contains(err.Error(), "no member") {
		t.Errorf("for a stranger: %v", err)
	}
	path, found := strings.CutPrefix(must(ResetLink(t.Context(), dir, owner.Email)), c.URL())
	if got := ask(t, c, "GET", path, nil); !found || got.StatusCode != http.StatusOK {
		t.Errorf("%s got %s", path, got.Status)
	}
	if got := ask(t, c, "GET", "/", before); got.StatusCode != http.StatusSeeOther {
		t.Errorf("the old session got %s", got.Status)
	}
}
