// Package notify posts a message to a Slack-compatible webhook.
//
// Check the webhook's address with [ParseWebhook], then [Send] each [Message]. The address is a
// key, so no error holds more of it than its host. A message is mostly a model's text, so it is
// bounded, and can neither mention anyone nor disguise a link.
package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
	"unicode"

	"sleevedock/dock/spec"
)

const (
	maxAttempts = 4
	firstDelay  = time.Second
	longestWait = time.Minute
)

// ParseWebhook reads a webhook's address. Its error never quotes the text.
func ParseWebhook(text string) (*url.URL, error) {
	text = strings.TrimSpace(text)
	webhook, err := url.Parse(text)
	switch {
	case err != nil || webhook.Hostname() == "" || strings.ContainsFunc(text, unicode.IsSpace) || webhook.Scheme != "https" && webhook.Scheme != "http":
		return nil, errors.New("it is not an HTTPS address")
	case webhook.Scheme == "http" && !spec.IsPrivateHost(webhook.Hostname()):
		return nil, errors.New("it uses plain HTTP to a host that is not loopback or private")
	case webhook.User != nil:
		return nil, errors.New("it has a user name")
	}
	return webhook, nil
}

// Send posts the message, and tries again while the webhook is down or busy. A post that got no
// answer may so arrive twice, which is better than never. It follows no redirect.
func Send(ctx context.Context, transport http.RoundTripper, webhook *url.URL, message Message) error {
	body, err := json.Marshal(message.payload())
	if err != nil {
		return err
	}
	for attempt := 1; ; attempt++ {
		err := post(ctx, transport, webhook, body)
		down, passing := errors.AsType[*outage](err)
		if !passing || attempt == maxAttempts || down.wait > longestWait {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(max(down.wait, firstDelay<<(attempt-1))):
		}
	}
}

// MayPass reports whether an error of [Send] is worth trying again later.
func MayPass(err error) bool {
	_, passing := errors.AsType[*outage](err)
	return passing
}

// An outage is a failure that may pass.
type outage struct {
	error
	wait time.Duration // what the webhook asked for
}

// post uses the transport with no client, as a client follows redirects and puts the URL in errors.
func post(ctx context.Context, transport http.RoundTripper, webhook *url.URL, body []byte) error {
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, webhook.String(), bytes.NewReader(body))
	if err != nil {
		return errors.New("the webhook's address is not valid")
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := transport.RoundTrip(request)
	switch {
	case err != nil && !connected.Load():
		return &outage{error: fmt.Errorf("connecting to the webhook: %w", err)}
	case err != nil: // which may quote what the server echoed
		return &outage{error: errors.New("the webhook gave no answer, so the message may or may not have arrived")}
	}
	defer response.Body.Close()
	return judge(response, webhook)
}

// slackCode matches the reasons that Slack gives, such as channel_is_archived.
var slackCode = regexp.MustCompile(`^[a-z]+(_[a-z]+)+$`)

func judge(response *http.Response, webhook *url.URL) error {
	status := response.StatusCode
	if status/100 == 2 {
		return nil
	}
	err := fmt.Errorf("the webhook answered %d %s", status, http.StatusText(status))
	if status/100 == 3 {
		return fmt.Errorf("%w, and redirects are not followed", err)
	}
	if status == http.StatusTooManyRequests || status >= http.StatusInternalServerError {
		seconds, _ := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 16)
		return &outage{err, time.Duration(seconds) * time.Second}
	}
	if code, _ := io.ReadAll(io.LimitReader(response.Body, 64)); slackCode.Match(code) && !strings.Contains(webhook.String(), string(code)) {
		return fmt.Errorf("%w (%s)", err, code)
	}
	return err
}
