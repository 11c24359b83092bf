package mcpclient

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"
)

const (
	// maxResumes bounds the attempts in a row that bring no new event.
	maxResumes = 6
	// resumePause doubles with each of them.
	resumePause = 100 * time.Millisecond
)

var errNoStream = errors.New("the server offers no stream")

// resume asks for the rest of a stream that was cut. The request is not sent
// again, and nothing that happens here proves that it did not run.
func (l *httpLink) resume(ctx context.Context, request *outgoing, at *cursor) (*incoming, error) {
	pause := at.retry
	for fruitless := 0; sleep(ctx, pause); {
		before := at.lastID
		response, err := l.get(ctx, before)
		if err == nil {
			var answer *incoming
			answer, err = l.readStream(ctx, response.Body, request, at)
			response.Body.Close()
			if !errors.Is(err, errCut) {
				return answer, err
			}
			// A server that sets retry may close the stream at will, and expects to be polled.
			if at.lastID != before || at.retry > 0 {
				fruitless, pause = 0, max(at.retry, resumePause)
				continue
			}
		}
		pause = max(at.retry, resumePause<<fruitless, retryAfter(err))
		if fruitless++; fruitless == maxResumes || errors.Is(err, errNoStream) {
			return nil, fmt.Errorf("the stream was cut, and could not be resumed: %w", err)
		}
	}
	return nil, context.Cause(ctx)
}

// listen reads the optional stream of revisions before 2026-07-28, until it
// ends. It raises tried once the stream is open or refused.
func (l *httpLink) listen(ctx context.Context, at *cursor, tried signal) error {
	response, err := l.get(ctx, at.lastID)
	if errors.Is(err, errNoStream) && at.lastID != "" {
		at.lastID = ""
		response, err = l.get(ctx, "")
	}
	if err != nil {
		tried.raise()
		return err
	}
	defer response.Body.Close()
	if at.lastID == "" {
		l.session.missedChanges()
	}
	tried.raise()
	if _, err = l.readStream(ctx, response.Body, &outgoing{}, at); errors.Is(err, ErrTooLarge) {
		at.lastID = "" // or the same event would come again
	}
	l.session.suspect() // a restart ends the stream and the session alike
	return err
}

// get opens a stream of events, from the one after lastID if that is set. The
// error is errNoStream where asking again would not help.
func (l *httpLink) get(ctx context.Context, lastID string) (*http.Response, error) {
	renewed := false
	for redirects := 0; ; redirects++ {
		request := l.newRequest(ctx, http.MethodGet, l.session.revision.Load())
		request.Header.Set("Accept", eventStream)
		if lastID != "" {
			request.Header.Set("Last-Event-ID", lastID)
		}
		response, err := l.roundTrip(request)
		if err != nil {
			return nil, fmt.Errorf("reaching the server: %w", err)
		}
		status := response.StatusCode
		if status == http.StatusOK && mediaType(response) == eventStream {
			return response, nil
		}
		response.Body.Close()
		switch {
		case status >= http.StatusInternalServerError, status == http.StatusConflict, status == http.StatusTooManyRequests:
			return nil, newHTTPError(response)
		case l.staleToken(response) && !renewed:
			renewed = true
		case l.staleToken(response):
			return nil, fmt.Errorf("%w: %w", errNoStream, l.account.Refusal(response))
		// Only a stream that opens a session may move the endpoint, which calls share.
		case request.Header.Get(versionHeader) != "" || redirects >= maxRedirects || !l.follow(request.URL, response):
			return nil, fmt.Errorf("%w: %w", errNoStream, newHTTPError(response))
		}
	}
}
