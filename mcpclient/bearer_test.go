package mcpclient

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"sleevedock/internal/testkit/issuertest"
	"sleevedock/mcpclient/signin"
)

// hosted is a server behind an issuer, and the grant that a dock stores for it.
type hosted struct {
	*issuertest.Issuer
	stored  []byte
	account *signin.Account
}

// connect starts as a dock does, with nothing but what is stored.
func (h *hosted) connect(t *testing.T) *Client {
	address, _ := url.Parse(h.MCP)
	h.account = signin.New(signin.Config{
		Resource: address, Scopes: []string{"read"},
		Transport: func(*url.URL) (http.RoundTripper, error) { return &http.Transport{}, nil },
		Load:      func(context.Context) ([]byte, error) { return h.stored, nil },
		Save:      func(_ context.Context, grant []byte) error { h.stored = grant; return nil },
	})
	c := Start(Config{Remote: &Remote{URL: address, Transport: &http.Transport{}, Account: h.account}})
	t.Cleanup(func() { c.Close(context.Background()) })
	<-c.Attempted()
	return c
}

func (h *hosted) signIn(t *testing.T, c *Client) (scope string) {
	t.Helper()
	consentURL, _, err := h.account.Begin(t.Context(), "http://127.0.0.1/back")
	if err == nil {
		err = h.account.Finish(t.Context(), h.Consent(t, consentURL))
	}
	if err != nil {
		t.Fatal(err)
	}
	c.Retry()
	wantText(t, call(c, "echo", `{"text":"in"}`), "in")
	asked, _ := url.Parse(consentURL)
	return asked.Query().Get("scope")
}

func tenCalls(t *testing.T, c *Client) {
	t.Helper()
	var replies [10]Reply
	var callers sync.WaitGroup
	for i := range replies {
		callers.Go(func() { replies[i] = call(c, "echo", `{"text":"hi"}`) })
	}
	callers.Wait()
	for _, reply := range replies {
		wantText(t, reply, "hi")
	}
}

func wantSignIn(t *testing.T, c *Client, reply Reply) {
	t.Helper()
	wantFailure(t, reply, NotSent)
	if !errors.Is(reply.Err, signin.ErrNeedsSignIn) {
		t.Errorf("the call ended with %v", reply.Err)
	}
	eventually(t, "needs_sign_in", func() bool { return c.Status().State == NeedsSignIn })
}

func TestTenCallsAtExpiryShareOneRefresh(t *testing.T) {
	for name, lifetime := range map[string]time.Duration{"by the clock": 2 * time.Second, "by a 401": time.Hour} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := &hosted{Issuer: issuertest.Start(t)}
			h.SetLifetime(lifetime)
			c := h.connect(t)
			h.signIn(t, c)
			h.SetLifetime(time.Hour)
			before := h.Counts()
			if lifetime < time.Hour {
				time.Sleep(lifetime)
			} else {
				h.Expire()
			}
			tenCalls(t, c)
			wantCount(t, "refreshes", h.Counts().Refreshes-before.Refreshes, 1)

			c.Close(t.Context())
			c = h.connect(t)
			tenCalls(t, c)
			wantCount(t, "refreshes after a restart", h.Counts().Refreshes-before.Refreshes, 1)

			c.Close(t.Context())
			h.Expire()
			tenCalls(t, h.connect(t))
			wantCount(t, "refreshes after a restart at expiry", h.Counts().Refreshes-before.Refreshes, 2)
			wantCount(t, "reused refresh tokens", h.Counts().Reuses, 0)
			wantCount(t, "calls that ran", h.Counts().Calls-before.Calls, 30)
		})
	}
}

func TestALostGrantWaitsForAPerson(t *testing.T) {
	t.Parallel()
	h := &hosted{Issuer: issuertest.Start(t)}
	c := h.connect(t)
	wantSignIn(t, c, call(c, "echo", `{}`))
	wantCount(t, "requests before a sign-in", h.Counts().Requests, 0)

	h.signIn(t, c)
	h.Revoke()
	for range 5 {
		wantSignIn(t, c, call(c, "echo", `{}`))
	}
	wantCount(t, "refreshes", h.Counts().Refreshes, 1)

	h.signIn(t, c)
	if err := h.account.SignOut(t.Context()); err != nil {
		t.Fatal(err)
	}
	c.Retry()
	wantSignIn(t, c, call(c, "echo", `{}`))
	wantCount(t, "revocations", h.Counts().Revocations, 1)
}

func TestAMissingScopeAsksForTheUnion(t *testing.T) {
	t.Parallel()
	h := &hosted{Issuer: issuertest.Start(t)}
	c := h.connect(t)
	h.signIn(t, c)
	wantSignIn(t, c, call(c, "write", `{}`))
	wantText(t, call(c, "echo", `{"text":"still"}`), "still")
	if scope := h.signIn(t, c); scope != "read write" {
		t.Errorf("asked for %q", scope)
	}
	wantText(t, call(c, "write", `{"text":"done"}`), "done")
	if status := c.Status(); status.State != Ready || h.Counts().Refreshes != 0 {
		t.Errorf("%+v after %+v", status, h.Counts())
	}
}

func TestA401IsResentOnceAndOnlyWithAChallenge(t *testing.T) {
	for challenge, want := range map[string]struct {
		delivery Delivery
		sends    int
	}{"Bearer": {NotSent, 2}, "": {Unknown, 1}} {
		h := &hosted{Issuer: issuertest.Start(t)}
		c := h.connect(t)
		h.signIn(t, c)
		sent := make(chan struct{}, maxSends)
		h.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
			if r.ContentLength < 5000 {
				return false
			}
			sent <- struct{}{}
			w.Header().Set("WWW-Authenticate", challenge)
			w.WriteHeader(http.StatusUnauthorized)
			return true
		})
		wantFailure(t, call(c, "echo", `{"text":"`+strings.Repeat("x", 5000)+`"}`), want.delivery)
		wantCount(t, "sends", len(sent), want.sends)
	}
}

func TestTheTokenStaysAtItsOrigin(t *testing.T) {
	t.Parallel()
	h := &hosted{Issuer: issuertest.Start(t)}
	c := h.connect(t)
	h.signIn(t, c)
	c.Close(t.Context())
	elsewhere := issuertest.Start(t)
	h.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		http.Redirect(w, r, elsewhere.MCP, http.StatusTemporaryRedirect)
		return true
	})
	wantFailure(t, call(h.connect(t), "echo", `{}`), NotSent)
	wantCount(t, "requests elsewhere", elsewhere.Counts().Requests, 0)
}

func TestALocalServerThatNeedsASignInStartsOnRetry(t *testing.T) {
	launches := make(chan struct{}, 10)
	c := Start(Config{Launch: func(context.Context) (Process, error) {
		launches <- struct{}{}
		return nil, signin.ErrNeedsSignIn
	}})
	defer c.Close(t.Context())
	for want := 1; want <= 2; want++ {
		wantSignIn(t, c, call(c, "echo", `{}`))
		wantSignIn(t, c, call(c, "echo", `{}`))
		wantCount(t, "launches", len(launches), want)
		c.Retry()
	}
}
