// Package signin is an OAuth client for a program that has no browser.
//
// A person consents once, in a browser anywhere, and the address where that
// browser ends up is brought back:
//
//	account := signin.New(config)
//	consentURL, _, err := account.Begin(ctx, redirectURI)
//	err = account.Finish(ctx, finalURL)
//
// From then on [Account.Token] gives an access token, and renews it. Many
// issuers revoke a grant whose refresh token is used twice, so a stored grant
// must have one Account at a time.
package signin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"
)

// ErrNeedsSignIn is wrapped by every error that only a person's consent can mend.
var ErrNeedsSignIn = errors.New("the server needs a sign-in")

// Config describes a server that wants an access token, and where its grant is kept.
type Config struct {
	Resource *url.URL // the MCP server
	Scopes   []string // with none, those that the server names

	// ClientID names the user's own client. Without it the client is
	// ClientMetadataURL where the issuer takes that, or else registers itself.
	ClientID, ClientSecret, ClientMetadataURL string
	// Issuer, if set, is the only authorization server that is accepted.
	Issuer string
	// ClientCredentials signs in as the client itself, with no person.
	ClientCredentials bool

	// Transport is asked before each request, to whatever origin discovery leads.
	Transport func(*url.URL) (http.RoundTripper, error)
	// Load and Save keep the grant, which holds secrets. Nil is no grant.
	// What Save is given must be durable when it returns.
	Load func(context.Context) ([]byte, error)
	Save func(context.Context, []byte) error
	// OnToken, which may be nil, sees every token before it is used. It must not call the Account.
	OnToken func(token string)
}

// An Account is one server's sign-in. It is safe for concurrent use.
type Account struct {
	config Config
	// usable is the saved grant whose access token is given out, if there is one.
	usable atomic.Pointer[grant]
	// rejected is the last access token that the server turned away.
	rejected atomic.Pointer[string]

	// turn is held by whoever reads, changes or spends the grant.
	turn    chan struct{}
	unsaved *grant    // issued, but Save failed; storage has a spent refresh token
	failure error     // of the last renewal
	retryAt time.Time // until when failure stands for another try

	mu       sync.Mutex
	consents []*consent // oldest first
	wanted   []string   // scopes that the server has found lacking
}

// New returns an Account. It reads and sends nothing until it is used.
func New(config Config) *Account {
	return &Account{config: config, turn: make(chan struct{}, 1)}
}

// Token returns an access token, and when to ask again: a little before it
// expires, or the zero time if the issuer named no end.
func (a *Account) Token(ctx context.Context) (token string, expires time.Time, err error) {
	g := a.usable.Load()
	if !a.fresh(g) {
		if g, err = a.inTurn(ctx, a.renew); err != nil {
			return "", time.Time{}, err
		}
	}
	return g.Access, g.Renew, nil
}

// Reject reports that the server answered token with a 401, so that Token gets
// another. However many callers report one token, it is replaced once.
func (a *Account) Reject(token string) {
	for {
		last := a.rejected.Load()
		if g := a.usable.Load(); g == nil || g.Access != token || a.rejected.CompareAndSwap(last, &token) {
			return
		}
	}
}

// Refusal explains a 401 to a token that was just renewed, or a 403 for
// insufficient scope. The next sign-in also asks for the scopes that a 403 names.
func (a *Account) Refusal(response *http.Response) error {
	reason := errors.New("it refuses a token that was just renewed")
	if response.StatusCode == http.StatusForbidden {
		scopes := challengeOf(response).scopes
		reason = fmt.Errorf("the token lacks a scope, and the server asks for %.200q", scopes)
		a.mu.Lock()
		a.wanted = union(a.wanted, scopes)
		a.wanted = a.wanted[:min(len(a.wanted), maxScopes)]
		a.mu.Unlock()
	}
	if a.config.ClientCredentials {
		return fmt.Errorf("check the client's scopes and its rights at the server: %w", reason)
	}
	return fmt.Errorf("%w: %w", ErrNeedsSignIn, reason)
}

// SignOut forgets the grant, and revokes it where the issuer offers that. The
// grant is forgotten even if the issuer cannot be told, and the error says so.
func (a *Account) SignOut(ctx context.Context) error {
	_, err := a.inTurn(ctx, func(ctx context.Context) (*grant, error) {
		g, _ := a.load(ctx) // one that cannot be read is deleted all the same
		if err := a.forget(ctx); err != nil {
			return nil, err
		}
		a.mu.Lock()
		a.consents, a.wanted = nil, nil
		a.mu.Unlock()
		if err := a.revoke(ctx, g); err != nil {
			return nil, fmt.Errorf("the sign-in is deleted here but not revoked, so revoke it in the provider's settings: %w", err)
		}
		return nil, nil
	})
	return err
}

// Wait returns when no renewal is under way. Call it before closing the storage, or giving it to
// another Account. It tries once more to save a grant that could not be, since the stored one is spent.
func (a *Account) Wait() {
	a.turn <- struct{}{}
	defer func() { <-a.turn }()
	if a.unsaved != nil {
		_ = a.keep(context.Background(), a.unsaved) // the caller whose renewal it was has had the error
	}
}

// inTurn runs work alone, and to its end even if the caller leaves: a refresh
// token that was sent is spent, and only the answer holds the next one.
func (a *Account) inTurn(ctx context.Context, work func(context.Context) (*grant, error)) (*grant, error) {
	select {
	case a.turn <- struct{}{}:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	var g *grant
	done := make(chan error, 1)
	go func() {
		defer func() { <-a.turn }()
		var err error
		g, err = work(context.WithoutCancel(ctx))
		done <- err
	}()
	select {
	case err := <-done:
		return g, err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}
