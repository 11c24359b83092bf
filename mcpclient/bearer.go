package mcpclient

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	"sleevedock/mcpclient/signin"
)

// signInPause is how often a server that needs a sign-in is tried unasked, in
// case it refused a good token. With no grant, a try sends nothing.
const signInPause = 5 * time.Minute

var errRetry = fmt.Errorf("%w: its sign-in has changed", errSessionLost)

// Retry connects now, as is due after a sign-in or a sign-out. A remote server
// gets a new session, since the old one may be another person's; calls under way finish.
func (c *Client) Retry() {
	c.update(func() {
		if c.session != nil && !c.local() {
			c.session.lose(errRetry)
		}
		if c.status.State == NeedsSignIn {
			c.status.State, c.status.Err = Starting, nil
		}
		c.wake.raise()
	})
}

// askForScopes shows that a call lacked a scope. The session stays, so the other tools still work.
func (c *Client) askForScopes(s *session, err error) {
	refusal, refused := errors.AsType[*HTTPError](err)
	if !refused || refusal.Status != http.StatusForbidden || !errors.Is(err, signin.ErrNeedsSignIn) {
		return
	}
	c.update(func() {
		if s.ctx.Err() == nil {
			c.status.State, c.status.Err = NeedsSignIn, err
		}
	})
}

// roundTrip sends a request once, with the access token if there is an account.
// A link's endpoint never leaves its origin, so neither does the token.
func (l *httpLink) roundTrip(request *http.Request) (*http.Response, error) {
	if l.account == nil {
		return l.transport.RoundTrip(request)
	}
	token, _, err := l.account.Token(request.Context())
	if err != nil {
		if errors.Is(err, signin.ErrNeedsSignIn) {
			l.session.lose(err)
		}
		return nil, &unsentError{cause: err, final: true}
	}
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := l.transport.RoundTrip(request)
	if err == nil && response.StatusCode == http.StatusUnauthorized {
		l.account.Reject(token)
	}
	return response, err
}

// staleToken reports whether a request may fare better with the next token.
func (l *httpLink) staleToken(response *http.Response) bool {
	return l.account != nil && response.StatusCode == http.StatusUnauthorized
}
