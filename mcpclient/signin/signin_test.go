package signin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"sleevedock/internal/testkit/issuertest"
)

type fixture struct {
	*issuertest.Issuer
	config  Config
	stored  []byte
	saveErr error
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	f := &fixture{Issuer: issuertest.Start(t)}
	resource, _ := url.Parse(f.MCP)
	f.config = Config{
		Resource: resource, Scopes: []string{"read", "write"},
		Transport: func(u *url.URL) (http.RoundTripper, error) {
			if u.Hostname() != "127.0.0.1" {
				t.Errorf("a request to %s got past the guard", u)
				return nil, errors.ErrUnsupported
			}
			return &http.Transport{}, nil
		},
		Load: func(context.Context) ([]byte, error) { return f.stored, nil },
		Save: func(_ context.Context, grant []byte) error {
			if f.saveErr == nil {
				f.stored = grant
			}
			return f.saveErr
		},
	}
	return f
}

func (f *fixture) consent(t *testing.T, a *Account) *url.URL {
	t.Helper()
	consentURL, _, err := a.Begin(t.Context(), "http://127.0.0.1/back")
	wantErr(t, err, nil)
	return f.Consent(t, consentURL)
}

func (f *fixture) signIn(t *testing.T) *Account {
	t.Helper()
	a := New(f.config)
	wantErr(t, a.Finish(t.Context(), f.consent(t, a)), nil)
	return a
}

// token returns a's token, which must work.
func (f *fixture) token(t *testing.T, a *Account) string {
	t.Helper()
	token, _, err := a.Token(t.Context())
	if err != nil || !f.Valid(token) {
		t.Fatalf("token %q: %v", token, err)
	}
	return token
}

// answer replaces what either origin says at a path.
func (f *fixture) answer(path string, handle http.HandlerFunc) {
	f.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path == path {
			handle(w, r)
		}
		return r.URL.Path == path
	})
}

func reply(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

func tokenErr(ctx context.Context, a *Account) error {
	_, _, err := a.Token(ctx)
	return err
}

func wantErr(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got the error %v, want %v", got, want)
	}
}

func wantMessage(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v, want one with %q", err, want)
	}
}

func TestAStateWorksOnceAndExpires(t *testing.T) {
	f := newFixture(t)
	a := New(f.config)
	final := f.consent(t, a)
	wantErr(t, a.Finish(t.Context(), &url.URL{RawQuery: "code=x"}), ErrUnknownState)
	wantErr(t, a.Finish(t.Context(), final), nil)
	wantErr(t, a.Finish(t.Context(), final), ErrUnknownState)

	final = f.consent(t, a)
	a.consents[0].expires = time.Now()
	wantErr(t, a.Finish(t.Context(), final), ErrUnknownState)
	f.token(t, a)
}

func TestABadFinalURLSavesNothing(t *testing.T) {
	f := newFixture(t)
	a := New(f.config)
	for want, edit := range map[string]func(url.Values){
		`names the issuer ""`:      func(q url.Values) { q.Del("iss") },
		`names the issuer "other"`: func(q url.Values) { q.Set("iss", "other") },
		`"access_denied": "\x1b"`:  func(q url.Values) { q.Set("error", "access_denied"); q.Set("error_description", "\x1b") },
		"holds no code":            func(q url.Values) { q.Del("code") },
	} {
		query := f.consent(t, a).Query()
		edit(query)
		wantMessage(t, a.Finish(t.Context(), &url.URL{RawQuery: query.Encode()}), want)
		wantErr(t, tokenErr(t.Context(), a), ErrNeedsSignIn)
	}
}

func TestUnsafeMetadataIsRefused(t *testing.T) {
	f := newFixture(t)
	const resourcePath, issuerPath = resourceMetadataPath + "/mcp", issuerMetadataPath
	for want, c := range map[string]struct{ path, body string }{
		"for another server": {resourcePath, fmt.Sprintf(`{"resource":%q}`, strings.TrimSuffix(f.MCP, "p"))},
		"names no issuer":    {resourcePath, fmt.Sprintf(`{"resource":%q}`, f.MCP)},
		"too large":          {resourcePath, strings.Repeat(" ", maxAnswer) + "{}"},
		"does not match":     {issuerPath, `{"issuer":"http://127.0.0.1/other"}`},
		"PKCE":               {issuerPath, fmt.Sprintf(`{"issuer":%q,"code_challenge_methods_supported":["plain"]}`, f.URL)},
		"not an HTTPS":       {issuerPath, fmt.Sprintf(`{"issuer":%q,"code_challenge_methods_supported":["S256"],"authorization_endpoint":"file://localhost/x"}`, f.URL)},
	} {
		f.answer(c.path, reply(http.StatusOK, c.body))
		_, _, err := New(f.config).Begin(t.Context(), "http://127.0.0.1/back")
		wantMessage(t, err, want)
	}
	f.Intercept(nil)
	f.config.Issuer = f.URL + "/other"
	_, err := Discover(t.Context(), f.config)
	wantMessage(t, err, "not the configured")
}

func TestAddresses(t *testing.T) {
	config := Config{Resource: &url.URL{Scheme: "https", Host: "mcp.test"}, Issuer: "http://127.0.0.1:1"}
	for address, allowed := range map[string]bool{
		"https://issuer.test/token": true, "http://127.0.0.1:1/token": true,
		"http://issuer.test/token": false, "http://127.0.0.1:2/token": false, "https://localhost/token": false, "https://u@issuer.test": false,
	} {
		if err := config.checkAddress(address); (err == nil) != allowed {
			t.Errorf("%s: %v", address, err)
		}
	}
}

func TestAFailingIssuerLosesNoGrant(t *testing.T) {
	f := newFixture(t)
	a := f.signIn(t)
	for _, fail := range []http.HandlerFunc{
		reply(http.StatusBadGateway, `{"error":"invalid_grant"}`),
		func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		func(w http.ResponseWriter, r *http.Request) { // followed, this would succeed
			f.Intercept(nil)
			http.Redirect(w, r, "/token", http.StatusTemporaryRedirect)
		},
	} {
		a.Reject(f.token(t, a))
		f.answer("/token", fail)
		failure := tokenErr(t.Context(), a)
		if failure == nil || errors.Is(failure, ErrNeedsSignIn) {
			t.Fatalf("got the error %v", failure)
		}
		f.Intercept(nil)
		a.retryAt = time.Now().Add(time.Hour)
		wantErr(t, tokenErr(t.Context(), a), failure)
		a.retryAt = time.Time{}
	}
	a.Reject(f.token(t, a))
	f.Revoke()
	wantErr(t, tokenErr(t.Context(), a), ErrNeedsSignIn)
	if f.stored != nil {
		t.Error("a revoked grant is still stored")
	}
}

func TestATokenIsUsedToItsEndWhileTheIssuerFails(t *testing.T) {
	f := newFixture(t)
	a := f.signIn(t)
	due := *a.usable.Load()
	due.Renew = time.Now()
	wantErr(t, a.keep(t.Context(), &due), nil)
	f.answer("/token", reply(http.StatusServiceUnavailable, ""))
	f.token(t, a)
}

func TestARefreshOutlivesItsCaller(t *testing.T) {
	f := newFixture(t)
	a := f.signIn(t)
	old := f.token(t, a)
	a.Reject(old)
	ctx, leave := context.WithCancel(t.Context())
	left := make(chan struct{})
	f.Intercept(func(http.ResponseWriter, *http.Request) bool { leave(); <-left; return false })
	wantErr(t, tokenErr(ctx, a), context.Canceled)
	close(left)
	a.Wait()
	if f.token(t, New(f.config)) == old || f.Counts().Refreshes != 1 {
		t.Errorf("the refresh was not saved: %+v", f.Counts())
	}
}

func TestATokenIsSavedAndAnnouncedBeforeUse(t *testing.T) {
	f := newFixture(t)
	announced := map[string]bool{}
	f.config.OnToken = func(token string) { announced[token] = true }
	a := f.signIn(t)
	a.Reject(f.token(t, a))
	f.saveErr = errors.New("the disk is full")
	wantErr(t, tokenErr(t.Context(), a), f.saveErr)
	wantErr(t, tokenErr(t.Context(), a), f.saveErr)
	f.saveErr = nil
	if token := f.token(t, a); !announced[token] || token != f.token(t, New(f.config)) || f.Counts().Refreshes != 1 {
		t.Errorf("announced %v after %+v", announced, f.Counts())
	}
}

func TestAGrantThatCouldNotBeSavedIsHandedOver(t *testing.T) {
	f := newFixture(t)
	a := f.signIn(t)
	a.Reject(f.token(t, a))
	f.saveErr = errors.New("the disk is full")
	wantErr(t, tokenErr(t.Context(), a), f.saveErr)
	f.saveErr = nil
	a.Wait()

	next := New(f.config)
	next.Reject(f.token(t, next))
	f.token(t, next)
	if counts := f.Counts(); counts.Refreshes != 2 || counts.Reuses != 0 {
		t.Errorf("got %+v", counts)
	}
}

func TestNewTermsAskAgain(t *testing.T) {
	f := newFixture(t)
	f.signIn(t)
	for _, edit := range []func(*Config){
		func(c *Config) { c.Scopes = []string{"read"} },
		func(c *Config) { c.Resource = c.Resource.JoinPath("other") },
		func(c *Config) { c.ClientID = issuertest.ClientID },
	} {
		config := f.config
		edit(&config)
		wantErr(t, tokenErr(t.Context(), New(config)), ErrNeedsSignIn)
	}
	f.config.Scopes = []string{"write", "read"}
	f.token(t, New(f.config))
}

func TestOwnClientAndSignOut(t *testing.T) {
	f := newFixture(t)
	f.config.ClientID, f.config.ClientSecret = issuertest.ClientID, issuertest.ClientSecret
	a := f.signIn(t)
	token := f.token(t, a)
	if strings.Contains(string(f.stored), issuertest.ClientSecret) {
		t.Error("the user's secret is copied into the grant")
	}
	wantErr(t, a.SignOut(t.Context()), nil)
	if f.Valid(token) {
		t.Error("the token still works")
	}

	a = f.signIn(t)
	f.answer("/revoke", reply(http.StatusBadGateway, ""))
	wantMessage(t, a.SignOut(t.Context()), "not revoked")
	wantErr(t, tokenErr(t.Context(), a), ErrNeedsSignIn)
}

func TestClientCredentials(t *testing.T) {
	f := newFixture(t)
	f.config.ClientCredentials, f.config.ClientID, f.config.ClientSecret = true, issuertest.ClientID, "mistyped"
	wantMessage(t, tokenErr(t.Context(), New(f.config)), "invalid_client")

	f.config.ClientSecret = issuertest.ClientSecret
	a := New(f.config)
	first := f.token(t, a)
	f.Expire()
	a.Reject(first)
	f.token(t, a)
}

func TestAServerCannotMoveTheUsersClientToAnotherIssuer(t *testing.T) {
	f := newFixture(t)
	f.config.ClientCredentials, f.config.ClientID, f.config.ClientSecret = true, issuertest.ClientID, issuertest.ClientSecret
	a := New(f.config)
	a.Reject(f.token(t, a))
	f.answer(resourceMetadataPath+"/mcp", reply(http.StatusOK, fmt.Sprintf(`{"resource":%q,"authorization_servers":[%q]}`, f.MCP, issuertest.Start(t).URL)))
	wantMessage(t, tokenErr(t.Context(), a), "the client belongs to the issuer")
}
