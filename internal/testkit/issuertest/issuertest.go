// Package issuertest runs an OAuth issuer on loopback, and an MCP server that wants its tokens.
//
//	issuer := issuertest.Start(t)
//	// Sign in to issuer.MCP, which yields consentURL.
//	finalURL := issuer.Consent(t, consentURL) // or click the page's one button in a browser
//	issuer.Expire()                           // the next call needs a refresh
//
// The issuer is strict. It wants PKCE and the resource parameter, replaces a
// refresh token at each use, and revokes the grant if an old one comes back.
// The server's tools are echo (text), whoami, which shows the token, and write,
// which needs the scope "write".
package issuertest

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"
	"testing"
	"time"
)

// The client that is registered beforehand. It may use any redirect URI, and client credentials.
const (
	ClientID     = "own-client"
	ClientSecret = "own-client-secret"
)

// An Issuer is the authorization server, with the MCP server at another origin.
type Issuer struct {
	URL string // the issuer's identifier
	MCP string // the MCP server's endpoint

	mu       sync.Mutex
	lifetime time.Duration
	before   func(http.ResponseWriter, *http.Request) bool
	counts   Counts
	clients  map[string][]string // redirect URIs by client ID
	codes    map[string]url.Values
	access   map[string]accessToken
	refresh  map[string]*grant
}

// Counts is what an Issuer has seen.
type Counts struct {
	Refreshes   int // requests, granted or not
	Reuses      int // of a spent refresh token
	Revocations int // that a client asked for
	Requests    int // to the MCP endpoint, with any token or none
	Calls       int // of tools, that ran
}

type grant struct {
	client, scope string
	refresh       string // the one refresh token that works
	revoked       bool
}

type accessToken struct {
	*grant
	expires time.Time
}

// Start runs an Issuer until the test ends. Its access tokens last an hour.
func Start(t testing.TB) *Issuer {
	i := &Issuer{
		lifetime: time.Hour, clients: map[string][]string{}, codes: map[string]url.Values{},
		access: map[string]accessToken{}, refresh: map[string]*grant{},
	}
	issuer, server := httptest.NewUnstartedServer(nil), httptest.NewUnstartedServer(nil)
	i.URL, i.MCP = "http://"+issuer.Listener.Addr().String(), "http://"+server.Listener.Addr().String()+"/mcp"
	issuer.Config.Handler, server.Config.Handler = i.intercepted(i.issuerRoutes()), i.intercepted(i.serverRoutes())
	for _, s := range []*httptest.Server{issuer, server} {
		s.Start()
		t.Cleanup(func() {
			s.Listener.Close()
			s.CloseClientConnections()
			s.Close()
		})
	}
	return i
}

// Consent presses the button on the consent page, and returns where the browser is sent.
func (i *Issuer) Consent(t testing.TB, consentURL string) *url.URL {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, consentURL, nil)
	if err != nil {
		t.Fatal(err)
	}
	response, err := new(http.Transport).RoundTrip(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	final, err := response.Location()
	if err != nil {
		t.Fatalf("the issuer answered %s to %s", response.Status, consentURL)
	}
	return final
}

// Counts returns the counts so far.
func (i *Issuer) Counts() Counts {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.counts
}

// SetLifetime sets how long new access tokens last, in whole seconds.
func (i *Issuer) SetLifetime(lifetime time.Duration) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.lifetime = lifetime
}

// Expire ends every access token now. Refresh tokens still work.
func (i *Issuer) Expire() {
	i.mu.Lock()
	defer i.mu.Unlock()
	clear(i.access)
}

// Revoke ends every grant, as a person can in a provider's settings.
func (i *Issuer) Revoke() {
	i.mu.Lock()
	defer i.mu.Unlock()
	clear(i.access)
	clear(i.refresh)
}

// Valid reports whether token is an access token that works now.
func (i *Issuer) Valid(token string) bool {
	_, valid := i.scopeOf(token)
	return valid
}

func (i *Issuer) scopeOf(token string) (scope string, valid bool) {
	i.mu.Lock()
	defer i.mu.Unlock()
	found, ok := i.access[token]
	if !ok || found.revoked || time.Now().After(found.expires) {
		return "", false
	}
	return found.scope, true
}

// Intercept shows before each request to either origin. It returns true if it has answered. Nil ends that.
func (i *Issuer) Intercept(before func(http.ResponseWriter, *http.Request) (answered bool)) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.before = before
}

func (i *Issuer) intercepted(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		i.mu.Lock()
		before := i.before
		i.mu.Unlock()
		if before == nil || !before(w, r) {
			next.ServeHTTP(w, r)
		}
	})
}
