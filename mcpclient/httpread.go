package mcpclient

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
)

func (l *httpLink) readAnswer(ctx context.Context, response *http.Response, request *outgoing) (*incoming, error) {
	switch kind := mediaType(response); kind {
	case eventStream:
		var at cursor
		answer, err := l.readStream(ctx, response.Body, request, &at)
		if errors.Is(err, errCut) && at.lastID != "" && !request.revision.stateless() {
			return l.resume(ctx, request, &at)
		}
		return answer, err
	case "application/json":
		return l.readJSON(ctx, response, request)
	default:
		return nil, fmt.Errorf("%w: its content type is %q; check that the URL is an MCP endpoint", errUnreadable, kind)
	}
}

func (l *httpLink) readJSON(ctx context.Context, response *http.Response, request *outgoing) (*incoming, error) {
	if response.ContentLength > maxMessage {
		return nil, ErrTooLarge
	}
	source := &intake{ctx: ctx, from: response.Body, turns: l.session.turns}
	defer source.endMessage()
	if err := source.admit(response.ContentLength); err != nil {
		return nil, err
	}
	body := bytes.NewBuffer(make([]byte, 0, max(response.ContentLength, 0)+bytes.MinRead))
	if _, err := body.ReadFrom(io.LimitReader(source, maxMessage+1)); err != nil {
		return nil, fmt.Errorf("the connection broke while the server answered: %w", err)
	}
	if body.Len() > maxMessage {
		return nil, ErrTooLarge
	}
	data := bytes.TrimPrefix(body.Bytes(), byteOrderMark)
	if answer, err := l.dispatch(data, request); answer != nil || err != nil {
		return answer, err
	}
	if stray, err := parseIncoming(data); err == nil && stray.err != nil {
		return nil, fmt.Errorf("the server reported an error for no request in particular: %w", stray.err)
	}
	return nil, errUnreadable
}

// dispatch passes on what the server says unasked, and returns the answer to request if data holds it.
func (l *httpLink) dispatch(data []byte, request *outgoing) (answer *incoming, err error) {
	err = eachMessage(data, func(message *incoming) {
		if message.method != "" {
			l.session.receive(message, request.id)
		} else if message.answers(request) {
			answer = message
		}
	})
	return answer, err
}

var errCut = errors.New("the stream ended before the server answered")

// readStream handles events until the answer to request, or the stream's end.
func (l *httpLink) readStream(ctx context.Context, body io.Reader, request *outgoing, at *cursor) (*incoming, error) {
	source := &intake{ctx: ctx, from: body, turns: l.session.turns}
	events := newEventReader(source, at)
	defer events.release()
	for {
		e, err := events.next(maxMessage)
		source.endMessage()
		switch {
		case errors.Is(err, ErrTooLarge):
			return nil, err
		case err != nil:
			return nil, fmt.Errorf("%w: %w", errCut, err)
		case e.name == "endpoint" && request.call == nil:
			return nil, errLegacy
		case e.name != "":
			continue
		}
		answer, err := l.dispatch(e.data, request)
		if answer != nil || err != nil && request.id != 0 && answerID(e.data, lastEdge(e.data)) == request.id {
			return answer, err
		}
	}
}

func mediaType(response *http.Response) string {
	kind, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	return kind
}
