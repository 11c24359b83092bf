package mcpclient

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
)

var errNoStream = errors.New("the server offers no stream of notifications")

func (l *httpLink) readAnswer(response *http.Response, request *outgoing) (*incoming, error) {
	switch kind := mediaType(response); kind {
	case eventStream:
		return l.readStream(response.Body, request)
	case "application/json":
		return readJSON(response, request)
	default:
		return nil, fmt.Errorf("%w: its content type is %q; check that the URL is an MCP endpoint", errUnreadable, kind)
	}
}

func readJSON(response *http.Response, request *outgoing) (*incoming, error) {
	if response.ContentLength > maxMessage {
		return nil, ErrTooLarge
	}
	body := bytes.NewBuffer(make([]byte, 0, max(response.ContentLength, 0)+bytes.MinRead))
	if _, err := body.ReadFrom(io.LimitReader(response.Body, maxMessage+1)); err != nil {
		return nil, fmt.Errorf("the connection broke while the server answered: %w", err)
	}
	if body.Len() > maxMessage {
		return nil, ErrTooLarge
	}
	answer, err := parseIncoming(bytes.TrimPrefix(body.Bytes(), byteOrderMark))
	switch {
	case err != nil:
		return nil, err
	case answer.answers(request):
		return answer, nil
	case answer.err != nil:
		return nil, fmt.Errorf("the server reported an error for no request in particular: %w", answer.err)
	}
	return nil, errUnreadable
}

// readStream handles events until the answer to request, or the stream's end.
func (l *httpLink) readStream(body io.Reader, request *outgoing) (*incoming, error) {
	events := bufio.NewReaderSize(body, 16<<10)
	for {
		data, err := readEvent(events)
		if errors.Is(err, ErrTooLarge) {
			return nil, err
		} else if err != nil {
			return nil, fmt.Errorf("the stream ended before the server answered: %w", err)
		}
		switch message, err := parseIncoming(data); {
		case err != nil:
			if request.id != 0 && answerID(data, lastEdge(data)) == request.id {
				return nil, err
			}
		case message.method != "":
			l.session.receive(message)
		case message.answers(request):
			return message, nil
		}
	}
}

// listen reads the optional GET stream of revisions before 2026-07-28, until it ends.
func (l *httpLink) listen(ctx context.Context) error {
	request := l.newRequest(ctx, http.MethodGet, l.session.revision.Load())
	request.Header.Set("Accept", eventStream)
	response, err := l.transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	switch status := response.StatusCode; {
	case status == http.StatusOK && mediaType(response) == eventStream:
	case status >= http.StatusInternalServerError, status == http.StatusConflict, status == http.StatusTooManyRequests:
		return &HTTPError{Status: status}
	default:
		return errNoStream
	}
	l.session.stale.raise() // a change may have been announced while no stream was open
	_, err = l.readStream(response.Body, &outgoing{})
	return err
}

func mediaType(response *http.Response) string {
	kind, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	return kind
}
