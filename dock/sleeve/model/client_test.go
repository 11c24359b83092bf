package model

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"sleevedock/internal/testkit/modeltest"
)

// A line gives every request the same stream or, with no status, no connection.
type line struct {
	status   int
	stream   string
	requests int
}

func (l *line) RoundTrip(r *http.Request) (*http.Response, error) {
	if l.requests++; l.status == 0 {
		return nil, errors.New("connection refused")
	}
	return &http.Response{
		StatusCode: l.status, Request: r, Header: http.Header{"Content-Type": {"text/event-stream"}},
		Body: io.NopCloser(strings.NewReader(l.stream)),
	}, nil
}

func TestHowLongAFaultThatStaysIsWaitedFor(t *testing.T) {
	const overloaded = "event: error\n" + `data: {"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}` + "\n\n"
	underWay := answered(Reply{Parts: []Part{{Text: "Hm."}}})
	for name, c := range map[string]struct {
		line         line
		conversation *Conversation
		want         string
		within       time.Duration
	}{
		"a stream that breaks":    {line{status: 200}, task, "broke off 6 times", time.Minute},
		"a wrong address":         {line{}, task, "check model.baseURL", 4 * time.Minute},
		"an outage during a run":  {line{}, underWay, "deadline exceeded", time.Hour},
		"an overload":             {line{status: 529}, task, "deadline exceeded", time.Hour},
		"an overload in a stream": {line{status: 200, stream: overloaded}, task, "deadline exceeded", time.Hour},
	} {
		for _, api := range modeltest.APIs {
			t.Run(name+"/"+string(api), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
					defer cancel()
					e, line, began := endpointAt(api, "http://localhost"), c.line, time.Now()
					e.Transport = &line
					_, err := open(t, e).Reply(ctx, c.conversation, nil)
					if err == nil || !strings.Contains(err.Error(), c.want) || time.Since(began) > c.within || line.requests < maxBreaks {
						t.Errorf("after %v and %d requests: %v", time.Since(began), line.requests, err)
					}
				})
			})
		}
	}
}
