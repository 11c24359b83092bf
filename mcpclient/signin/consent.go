package signin

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	"golang.org/x/oauth2"
)

const (
	// consentLife is how long a person has between Begin and Finish.
	consentLife = 10 * time.Minute
	// maxConsents bounds the sign-ins under way; one more ends the oldest.
	maxConsents = 16
)

// ErrUnknownState is the cause when a final URL belongs to no sign-in under way.
var ErrUnknownState = errors.New("this address belongs to no sign-in under way: it was used already, or is over ten minutes old; start again")

// A consent is a sign-in that waits for its person.
type consent struct {
	state, verifier, redirectURI string
	expires                      time.Time
	namesIssuer                  bool  // the issuer has promised an iss in its response
	grant                        grant // without tokens
}

// Begin starts a sign-in, and returns the page where a person consents. Their
// browser then goes to redirectURI, with state in the query.
func (a *Account) Begin(ctx context.Context, redirectURI string) (consentURL, state string, err error) {
	if a.config.ClientCredentials {
		return "", "", errors.New("the server uses client credentials, so nobody has to sign in")
	}
	found, err := Discover(ctx, a.config)
	if err != nil {
		return "", "", err
	}
	if !slices.Contains(found.server.CodeChallengeMethodsSupported, "S256") {
		return "", "", fmt.Errorf("the issuer %q does not offer PKCE with S256, without which a sign-in is not safe; use a key instead", found.Issuer)
	}
	if err := a.config.checkAddress(found.server.AuthorizationEndpoint); err != nil {
		return "", "", fmt.Errorf("the issuer's consent page: %w", err)
	}
	last, _ := a.inTurn(ctx, a.load) // a sign-in is the remedy for a grant that cannot be read
	c := &consent{
		state: rand.Text(), verifier: oauth2.GenerateVerifier(), redirectURI: redirectURI, expires: time.Now().Add(consentLife),
		namesIssuer: found.server.AuthorizationResponseIssParameterSupported,
		grant:       grant{Terms: a.config.terms(), Scopes: a.scopesToAsk(found, last)},
	}
	if c.grant.Client, err = a.config.chooseClient(ctx, found, last, redirectURI); err != nil {
		return "", "", err
	}
	a.mu.Lock()
	a.consents = append(a.consents[max(0, len(a.consents)+1-maxConsents):], c)
	a.mu.Unlock()

	page := oauth2.Config{
		ClientID: c.grant.Client.ID, RedirectURL: redirectURI, Scopes: c.grant.Scopes,
		Endpoint: oauth2.Endpoint{AuthURL: found.server.AuthorizationEndpoint},
	}
	return page.AuthCodeURL(c.state, oauth2.S256ChallengeOption(c.verifier), oauth2.SetAuthURLParam("resource", found.resource)), c.state, nil
}

// scopesToAsk keeps what was granted under the same terms, so that one step up does not undo another.
func (a *Account) scopesToAsk(found Metadata, last *grant) []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	scopes := union(found.scopes(a.config.Scopes), a.wanted)
	if last != nil && last.Terms == a.config.terms() && last.Client.Issuer == found.Issuer {
		scopes = union(scopes, last.Scopes)
	}
	// Some issuers give a refresh token only for this scope. Alone, it would displace their default scopes.
	if len(scopes) > 0 && slices.Contains(found.server.ScopesSupported, "offline_access") {
		scopes = union(scopes, []string{"offline_access"})
	}
	return scopes
}

// Finish ends a sign-in with the address where the person's browser arrived,
// and saves the grant. An address works once.
func (a *Account) Finish(ctx context.Context, finalURL *url.URL) error {
	query := finalURL.Query()
	c := a.takeConsent(query.Get("state"))
	switch {
	case c == nil:
		return ErrUnknownState
	case (c.namesIssuer || query.Has("iss")) && query.Get("iss") != c.grant.Client.Issuer:
		return fmt.Errorf("the answer names the issuer %.200q, but the sign-in began at %q", query.Get("iss"), c.grant.Client.Issuer)
	case query.Has("error"):
		return &issuerError{code: query.Get("error"), description: query.Get("error_description")}
	case query.Get("code") == "":
		return errors.New("the address holds no code; start again, and copy the whole address that the browser ends at")
	}
	_, err := a.inTurn(ctx, func(ctx context.Context) (*grant, error) {
		g, err := a.requestToken(ctx, &c.grant, url.Values{
			"grant_type": {"authorization_code"}, "code": {query.Get("code")},
			"code_verifier": {c.verifier}, "redirect_uri": {c.redirectURI},
		})
		if err != nil {
			return nil, err
		}
		a.mu.Lock()
		a.wanted = nil
		a.mu.Unlock()
		return g, a.keep(ctx, g)
	})
	return err
}

func (a *Account) takeConsent(state string) *consent {
	a.mu.Lock()
	defer a.mu.Unlock()
	for i, c := range a.consents {
		if subtle.ConstantTimeCompare([]byte(c.state), []byte(state)) == 1 && time.Now().Before(c.expires) {
			a.consents = slices.Delete(a.consents, i, i+1)
			return c
		}
	}
	return nil
}
