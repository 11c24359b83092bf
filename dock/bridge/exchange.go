package bridge

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/tidwall/gjson"

	"sleevedock/dock/api"
)

// largestAnswer is above anything that a dock sends.
const largestAnswer = 256 << 20

// Like [api.ErrNotRunning], these prove that a request was not acted on.
var (
	errSessionLost = errors.New("the dock has forgotten the session")
	errNoAnswer    = errors.New("the dock does not answer") // to what had to come before the request
)

// knock finds out, at no risk, whether the dock takes requests from the bridge.
func knock(ctx context.Context, dock api.Endpoint, limit time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	response, err := dock.Do(ctx, http.MethodOptions, newHeader(), bytes.NewReader(nil))
	if _, explained := errors.AsType[*api.Error](err); explained {
		return err
	} else if err != nil {
		return errNoAnswer
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusInternalServerError { // a proxy's word for a dock that is away
		return errNoAnswer
	}
	return nil
}

// exchange makes one HTTP request, and hands over each message of the response.
// [api.ErrInterrupted] means that the dock may have acted on it.
func (b *bridge) exchange(ctx context.Context, method string, header http.Header, body []byte, opened func(http.Header), receive func(message)) error {
	response, err := b.dock.Do(ctx, method, header, bytes.NewReader(body))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	status := response.StatusCode
	if status == http.StatusNotFound && header.Get(sessionHeader) != "" {
		return errSessionLost
	}
	if status == http.StatusOK && opened != nil {
		opened(response.Header)
	}
	err = readMessages(response, func(raw []byte) {
		if gjson.ValidBytes(raw) && gjson.GetBytes(raw, "jsonrpc").Exists() {
			receive(parse(raw))
		}
	})
	switch {
	case err != nil || status >= http.StatusInternalServerError:
		return api.ErrInterrupted
	case status >= http.StatusMultipleChoices:
		return fmt.Errorf("the dock answered %s", response.Status)
	}
	return nil
}

func readMessages(response *http.Response, each func([]byte)) error {
	if !strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
		body, err := io.ReadAll(io.LimitReader(response.Body, largestAnswer))
		if err == nil {
			each(bytes.TrimSpace(body))
		}
		return err
	}
	lines := bufio.NewScanner(response.Body)
	lines.Buffer(nil, largestAnswer)
	var data []byte
	for lines.Scan() {
		if part, isData := bytes.CutPrefix(lines.Bytes(), []byte("data:")); isData {
			data = append(data, part...)
		} else if len(lines.Bytes()) == 0 && data != nil {
			each(bytes.TrimSpace(data))
			data = nil
		}
	}
	return lines.Err()
}

// ask sends a request once, and calls answer as soon as that is there. What the dock says before it goes to the client.
func (b *bridge) ask(ctx context.Context, s *session, header http.Header, request message, opened func(http.Header), answer func(message)) error {
	answered := false
	err := b.exchange(ctx, http.MethodPost, header, request.raw, opened, func(m message) {
		switch {
		case m.method != "":
			b.pass(s, m)
		case !answered:
			answered = true
			answer(m.answering(request))
		}
	})
	if answered {
		return nil
	}
	if err == nil {
		err = api.ErrInterrupted
	}
	return err
}

// persist tries until the dock has taken a request, or has been away for longer than patience.
func (b *bridge) persist(ctx context.Context, patience time.Duration, repeatable bool, try func() error) error {
	var pauses backoff.BackOff
	for err := try(); ; {
		unsent := errors.Is(err, api.ErrNotRunning) || errors.Is(err, errSessionLost) || errors.Is(err, errNoAnswer)
		if !unsent && (!repeatable || !errors.Is(err, api.ErrInterrupted)) {
			return err
		}
		if pauses == nil {
			pauses = newPauses(patience)
		}
		pause := pauses.NextBackOff()
		if pause == backoff.Stop || !b.sleep(ctx, pause) {
			return err
		}
		// Were the request itself to poll a dock that is stopping, the end would catch it and leave its outcome unknown.
		if err = knock(ctx, b.dock, handshakeTime); err == nil {
			err = try()
		}
	}
}

func newPauses(limit time.Duration) backoff.BackOff {
	return backoff.NewExponentialBackOff(backoff.WithInitialInterval(10*time.Millisecond), backoff.WithMaxInterval(time.Second), backoff.WithMaxElapsedTime(limit))
}

// sleep reports whether to go on. Nothing waits for the dock once the client has left.
func (b *bridge) sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-time.After(pause):
		return true
	case <-ctx.Done():
	case <-b.reading.Done():
	}
	return false
}

// keepOpen runs a stream again each time that it ends, until that is told to stop.
func (b *bridge) keepOpen(ctx context.Context, stream func() (stop bool, err error)) {
	pauses, reported := newPauses(0), ""
	for {
		began := time.Now()
		stop, err := stream()
		if stop || ctx.Err() != nil {
			return
		}
		if time.Since(began) > time.Second {
			pauses.Reset()
			reported = ""
		}
		if err != nil && !errors.Is(err, errSessionLost) && err.Error() != reported {
			reported = err.Error()
			b.log.Warn("waiting for the dock", "cause", explain(err))
		}
		if !b.sleep(ctx, pauses.NextBackOff()) {
			return
		}
	}
}
