package signin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/oauth2"
)

const (
	// maxLead bounds how long before its end a token is renewed.
	maxLead = 5 * time.Minute
	// retryPause is how long an issuer that failed is left alone.
	retryPause = 2 * time.Second
	// maxScopes bounds the scopes that a server's refusals can add.
	maxScopes = 200
)

// A grant is what a sign-in yields, and is stored as JSON. It is not changed once it is in use.
type grant struct {
	Terms  terms
	Scopes []string // as asked of the issuer
	Client client

	Access, Refresh string
	Renew, Expires  time.Time // zero where the issuer named no end
}

// terms are what a person consented to. Under other terms a grant is not used.
type terms struct {
	URL, Scopes, ClientID, Issuer string
	ClientCredentials             bool
}

func (c *Config) terms() terms {
	return terms{c.Resource.String(), fmt.Sprint(union(c.Scopes)), c.ClientID, c.Issuer, c.ClientCredentials}
}

// union returns each scope once, sorted.
func union(lists ...[]string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))
}

// with returns g holding a token that was just issued, to be renewed in the last fifth of its life.
func (g grant) with(token *oauth2.Token) *grant {
	g.Access, g.Refresh = token.AccessToken, token.RefreshToken
	g.Renew, g.Expires = token.Expiry.Round(0), token.Expiry.Round(0) // by the wall clock, which runs on through a suspend
	if !g.Expires.IsZero() && (g.Refresh != "" || g.Terms.ClientCredentials) {
		g.Renew = g.Expires.Add(-min(time.Until(g.Expires)/5, maxLead))
	}
	return &g
}

func (a *Account) fresh(g *grant) bool { return g != nil && a.goodUntil(g, g.Renew) }

func (a *Account) goodUntil(g *grant, end time.Time) bool {
	rejected := a.rejected.Load()
	return (rejected == nil || *rejected != g.Access) && (end.IsZero() || time.Now().Before(end))
}

// renew returns a grant whose access token can be used. The caller has the turn.
func (a *Account) renew(ctx context.Context) (*grant, error) {
	if g := a.usable.Load(); a.fresh(g) {
		return g, nil // renewed while this caller waited
	}
	if a.unsaved != nil {
		if err := a.keep(ctx, a.unsaved); err != nil {
			return nil, err
		}
	}
	g, err := a.load(ctx)
	if err != nil {
		return nil, err
	}
	if g != nil && g.Terms == a.config.terms() && a.fresh(g) {
		a.usable.Store(g)
		return g, nil
	}
	if time.Now().Before(a.retryAt) {
		return a.makeDo(g)
	}
	next, err := a.replace(ctx, g)
	switch {
	case err == nil:
		return next, a.keep(ctx, next)
	case errors.Is(err, ErrNeedsSignIn):
		return nil, err
	}
	a.failure, a.retryAt = err, time.Now().Add(retryPause)
	return a.makeDo(g)
}

// makeDo uses what is left of a token's life while the issuer fails.
func (a *Account) makeDo(g *grant) (*grant, error) {
	if g == nil || g.Terms != a.config.terms() || !a.goodUntil(g, g.Expires) {
		return nil, a.failure
	}
	lasting := *g
	lasting.Renew = slices.MinFunc([]time.Time{a.retryAt, g.Expires}, time.Time.Compare)
	a.usable.Store(&lasting)
	return &lasting, nil
}

// replace asks the issuer for the grant that follows g, which may be nil.
func (a *Account) replace(ctx context.Context, g *grant) (*grant, error) {
	switch {
	case a.config.ClientCredentials:
		return a.signInAsClient(ctx, g)
	case g == nil:
		return nil, ErrNeedsSignIn
	case g.Terms != a.config.terms():
		return nil, fmt.Errorf("%w: its URL, scopes or client have changed since the last one", ErrNeedsSignIn)
	case g.Refresh == "":
		return nil, fmt.Errorf("%w: its token has ended, and the issuer gave no way to renew it", ErrNeedsSignIn)
	}
	next, err := a.refresh(ctx, g)
	if refusal, ok := errors.AsType[*issuerError](err); ok && refusal.endsGrant(g) {
		return nil, errors.Join(fmt.Errorf("%w: the last one has expired or was revoked: %w", ErrNeedsSignIn, err), a.forget(ctx))
	}
	return next, err
}

// load returns the newest grant, whatever its terms, or nil.
func (a *Account) load(ctx context.Context) (*grant, error) {
	if a.unsaved != nil {
		return a.unsaved, nil
	}
	data, err := a.config.Load(ctx)
	if err != nil {
		return nil, fmt.Errorf("reading the sign-in: %w", err)
	}
	if len(data) == 0 {
		return nil, nil
	}
	g := new(grant)
	if json.Unmarshal(data, g) != nil {
		return nil, fmt.Errorf("%w: the stored one cannot be read", ErrNeedsSignIn)
	}
	a.announce(g)
	return g, nil
}

// keep saves g, and only then lets it be used.
func (a *Account) keep(ctx context.Context, g *grant) error {
	a.announce(g)
	a.usable.Store(nil)
	a.rejected.Store(nil) // an issuer may give the same token again
	a.unsaved, a.retryAt = g, time.Time{}
	data, err := json.Marshal(g)
	if err == nil {
		err = a.config.Save(ctx, data)
	}
	if err != nil {
		return fmt.Errorf("saving the sign-in: %w", err)
	}
	a.unsaved = nil
	a.usable.Store(g)
	return nil
}

func (a *Account) forget(ctx context.Context) error {
	if err := a.config.Save(ctx, nil); err != nil {
		return fmt.Errorf("deleting the sign-in: %w", err)
	}
	a.usable.Store(nil)
	a.unsaved, a.retryAt = nil, time.Time{}
	return nil
}

func (a *Account) announce(g *grant) {
	for _, token := range []string{g.Refresh, g.Access} {
		if token != "" && a.config.OnToken != nil {
			a.config.OnToken(token)
		}
	}
}
