package mcpclient

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"time"
)

// maxRefusal bounds what is read of an error's body.
const maxRefusal = 64 << 10

var errSessionLost = errors.New("the server no longer knows the session")

// An HTTPError is a response whose status is not a success. It wraps the
// JSON-RPC error in the body, if there is one. Any other body is left out,
// since error pages often quote the URL.
type HTTPError struct {
	Status int
	// RetryAfter is how long a 429 or a 503 asked to be left alone, up to ten minutes.
	RetryAfter time.Duration

	rpc    error
	answer *incoming // set where the status is the protocol's way to carry an error
}

func newHTTPError(response *http.Response) *HTTPError {
	e := &HTTPError{Status: response.StatusCode}
	if e.Status == http.StatusTooManyRequests || e.Status == http.StatusServiceUnavailable {
		e.RetryAfter = parseRetryAfter(response.Header.Get("Retry-After"))
	}
	return e
}

func (e *HTTPError) Error() string {
	text := strings.TrimSpace(fmt.Sprintf("the server answered HTTP %d %s", e.Status, http.StatusText(e.Status)))
	switch {
	case e.rpc != nil:
		return text + ": " + e.rpc.Error()
	case isRedirect(e.Status):
		return text + "; redirects are followed only within the origin, and never for a tool call"
	}
	return text
}

func (e *HTTPError) Unwrap() error { return e.rpc }

var insufficientScope = regexp.MustCompile(`(?i)(?:^|[\s,])error\s*=\s*"?insufficient_scope\b`)

// refusal turns a failed response into an error. Three refusals prove that the
// server did not act: a 404 to a request that named a session, a 401 challenge,
// and a 403 for insufficient scope.
func (l *httpLink) refusal(response *http.Response, hadSession bool) error {
	refusal := newHTTPError(response)
	l.session.holdOff.heed(refusal)
	challenge := strings.Join(response.Header.Values("WWW-Authenticate"), ",")
	challenged := refusal.Status == http.StatusUnauthorized && challenge != ""
	lacksScope := refusal.Status == http.StatusForbidden && insufficientScope.MatchString(challenge)
	switch {
	case l.account != nil && (challenged || lacksScope):
		cause := fmt.Errorf("%w (%w)", l.account.Refusal(response), refusal)
		return &unsentError{cause: cause, stale: challenged, final: lacksScope}
	case hadSession && (challenged || refusal.Status == http.StatusNotFound):
		lost := fmt.Errorf("%w: %w", errSessionLost, refusal)
		l.session.lose(lost)
		return &unsentError{cause: lost}
	case challenged, lacksScope:
		return &unsentError{cause: refusal, final: true}
	}

	body, _ := io.ReadAll(io.LimitReader(response.Body, maxRefusal)) // the status says enough without it
	if message, err := parseIncoming(body); err == nil && message.err != nil {
		refusal.rpc = message.err
		if refusal.Status == http.StatusBadRequest || refusal.Status == http.StatusNotFound {
			refusal.answer = message
		}
	}
	return refusal
}

func isRedirect(status int) bool { return status/100 == 3 }
