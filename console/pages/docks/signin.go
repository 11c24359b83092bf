package docks

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"sync"
	"time"

	"sleevedock/console/web"
	"sleevedock/dock/link"
)

const (
	// callbackPath is part of the redirect URI that teams register with their issuers.
	callbackPath    = "/oauth/callback"
	consentLifetime = 10 * time.Minute
)

// consents are the sign-ins whose browsers are away at an issuer. They live only in memory.
type consents struct {
	mu   sync.Mutex
	away map[consentKey]consent
}

// A consentKey holds the member, so nobody can finish or spoil another's sign-in.
type consentKey struct{ member, state string }

type consent struct {
	target
	expires time.Time
}

// add replaces any sign-in that the member had begun to the same server.
func (c *consents) add(key consentKey, to target) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	maps.DeleteFunc(c.away, func(other consentKey, begun consent) bool {
		return now.After(begun.expires) || other.member == key.member && begun.DockID == to.DockID && begun.ServerName == to.ServerName
	})
	c.away[key] = consent{to, now.Add(consentLifetime)}
}

func (c *consents) take(key consentKey) (target, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	begun, ok := c.away[key]
	delete(c.away, key)
	return begun.target, ok && time.Now().Before(begun.expires)
}

func (s section) beginSignIn(r *web.Request) error {
	to, err := s.target(r)
	if err != nil {
		return err
	}
	begun, err := s.docks.BeginSignIn(r.Context(), to.DockID, link.BeginSignInRequest{ServerName: to.ServerName, RedirectURI: r.Link(callbackPath)})
	if err != nil {
		return to.failed(r, "The sign-in did not begin", err)
	}
	issuer, err := url.Parse(begun.URL)
	if err != nil || issuer.Scheme != "https" && issuer.Scheme != "http" || issuer.Hostname() == "" || issuer.User != nil || begun.State == "" {
		return to.failed(r, "The sign-in did not begin", &link.Fault{
			Message: "the dock gave no http or https address to sign in at", Remedy: "check the server's `url` and `oauth` settings",
		})
	}
	if err := r.Audit("began server sign-in", fmt.Sprintf("%s, at %.255s", to, issuer.Host)); err != nil {
		return err
	}
	s.consents.add(consentKey{r.Member.ID, begun.State}, to)
	// The content security policy's form-action stops a form's redirect to another site, but not a refresh.
	r.Writer.Header().Set("Refresh", "0; url="+issuer.String())
	return r.Render(pages, "consent.html", "Sign in to "+to.Server, struct {
		target
		Issuer *url.URL
	}{to, issuer})
}

// finishSignIn passes on the issuer's whole answer, a refusal too, for the dock to judge.
func (s section) finishSignIn(r *web.Request) error {
	to, ok := s.consents.take(consentKey{r.Member.ID, r.FormValue("state")})
	if !ok {
		return web.Refuse(http.StatusBadRequest,
			"This sign-in is used, has expired or was begun by someone else. Press Sign in again on the spec's or the dock's page.")
	}
	answer := link.FinishSignInRequest{ServerName: to.ServerName, URL: r.Link(callbackPath + "?" + r.URL.RawQuery)}
	if _, err := s.docks.FinishSignIn(r.Context(), to.DockID, answer); err != nil {
		return to.failed(r, "The sign-in did not finish", err)
	}
	if err := r.Audit("signed in to server", to.String()); err != nil {
		return err
	}
	return r.Redirect(to.Back, fmt.Sprintf("Signed in to %s. The tokens stay on %s.", to.Server, to.DockName))
}

func (s section) signOut(r *web.Request) error {
	to, err := s.target(r)
	if err != nil {
		return err
	}
	// Audited first, as a dock forgets its tokens even when it then fails to revoke them.
	if err := r.Audit("asked to sign out of server", to.String()); err != nil {
		return err
	}
	if _, err := s.docks.SignOut(r.Context(), to.DockID, to.ServerName); err != nil {
		return to.failed(r, "The sign-out did not finish", err)
	}
	return r.Redirect(to.Back, "Signed out of "+to.Server+".")
}
