package mcpclient

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

const (
	// maxSends bounds the offers of one call to a server that keeps turning it away.
	maxSends = 6
	// maxCalls bounds the calls to one server that are under way or waiting.
	maxCalls = 1024
	// resendPause is multiplied by the number of resends so far.
	resendPause = 50 * time.Millisecond
	// noticeTimeout bounds a message that nobody waits for.
	noticeTimeout = 2 * time.Second
)

// ErrBusy is the cause when a call is over the limit on calls in flight.
var ErrBusy = fmt.Errorf("the server already has %d calls in flight, which is the limit; try again when some have ended", maxCalls)

// An unsentError is a link's proof that the server did not act on a message.
// Any other error proves nothing.
type unsentError struct {
	cause error
	final bool // the same message would be refused again
	stale bool // the token was refused, and the next send has a new one
}

func (e *unsentError) Error() string { return e.cause.Error() }
func (e *unsentError) Unwrap() error { return e.cause }

// proofOf looks at err alone. A proof deeper in the chain is about another
// message, such as the failed ping that ended the session.
func proofOf(err error) (*unsentError, bool) {
	proof, ok := err.(*unsentError) //nolint:errorlint // see above
	return proof, ok
}

// Call runs a tool at most once. It waits for a server that is starting, and
// returns by the end of ctx or of the configured Timeout.
func (c *Client) Call(ctx context.Context, call Call) Reply {
	defer c.inFlight.Add(-1)
	if c.inFlight.Add(1) > maxCalls {
		return Reply{Delivery: NotSent, Err: ErrBusy}
	}
	f := newFlight(ctx, call, &c.config)
	defer f.land()
	for {
		answer, failure := c.offer(f)
		switch {
		case failure.Delivery == NotSent && f.rounds > 0: // an earlier round did reach the tool
			return unfinished(fmt.Errorf("the tool stopped to ask for input, and the answer could not be sent: %w", failure.Err))
		case answer == nil:
			return failure
		case answer.err != nil || !answer.needsInput:
			return replyOf(answer)
		}
		// The server says that the call has not finished, and how to continue it.
		if err := f.prepareRound(answer.result); err != nil {
			return unfinished(err)
		}
	}
}

// offer returns the server's answer or, with none, what is known instead.
func (c *Client) offer(f *flight) (answer *incoming, failure Reply) {
	renewed := false
	for resends := 0; ; resends++ {
		answer, err := c.send(f.ctx, f)
		if err == nil {
			return answer, Reply{}
		}
		// This is the only place where a request is ever sent again.
		proof, proven := proofOf(err)
		if !proven {
			return nil, Reply{Delivery: Unknown, Err: err}
		}
		if proof.final || proof.stale && renewed || resends+1 == maxSends || !sleep(f.ctx, time.Duration(resends)*resendPause) {
			return nil, Reply{Delivery: NotSent, Err: proof.cause}
		}
		renewed = renewed || proof.stale
	}
}

// send offers a call to the server once.
func (c *Client) send(ctx context.Context, f *flight) (*incoming, error) {
	for pause := c.holdOff.left(); pause > 0; pause = c.holdOff.left() {
		if !f.outlasts(ctx, pause) || !sleep(ctx, pause) {
			return nil, &unsentError{cause: c.holdOff.err(), final: true}
		}
	}
	s, err := c.acquire(ctx)
	if err != nil {
		return nil, &unsentError{cause: err, final: true}
	}
	defer c.release(s)
	if err := s.vet(ctx); err != nil {
		return nil, &unsentError{cause: err}
	}
	if flaw := s.tools.Load().flaws[f.Tool]; flaw != "" && f.method == "" {
		return nil, &unsentError{cause: errors.New("the tool cannot be called: " + flaw), final: true}
	}
	if f.Admit != nil {
		if err := f.Admit(s.tools.Load().find(f.Tool)); err != nil {
			return nil, &unsentError{cause: err, final: true}
		}
	}
	if f.OnLog != nil {
		s.askForLogs()
	}
	request, err := newCall(s.revision.Load(), s.lastID.Add(1), &f.Call)
	if err != nil {
		return nil, &unsentError{cause: err, final: true}
	}
	s.flights.add(request.id, f)
	defer s.flights.remove(request.id)
	answer, err := s.link.send(ctx, request)
	if err == nil {
		s.hear()
		return answer, nil
	}
	c.askForScopes(s, err)
	if _, unsent := proofOf(err); ctx.Err() == nil {
		s.suspect()
	} else if !unsent {
		s.flights.abandon(f)
		c.cancelRequest(s, request.id)
	}
	s.doubt.raise()
	if refusal, ok := errors.AsType[*HTTPError](err); ok && refusal.answer != nil && refusal.answer.answers(request) {
		return refusal.answer, nil
	}
	return nil, err
}

// cancelRequest tells the server to stop, without keeping the caller waiting.
func (c *Client) cancelRequest(s *session, id int64) {
	if !c.local() && s.revision.Load().stateless() {
		return // closing the response has told it, and with no session an id names nothing
	}
	c.hold(s)
	go func() {
		defer c.release(s)
		ctx, cancel := context.WithTimeout(c.ctx, noticeTimeout)
		defer cancel()
		s.notifyCancelled(ctx, id)
	}()
}

// unfinished ends a call that stopped to ask for input.
func unfinished(cause error) Reply {
	return Reply{Delivery: Answered, Err: &jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: cause.Error()}}
}

func replyOf(answer *incoming) Reply {
	switch {
	case answer.err != nil:
		return Reply{Delivery: Answered, Err: answer.err}
	case answer.result[0] != '{':
		return Reply{Delivery: Unknown, Err: errUnreadable}
	case tooDeep(answer.result):
		return Reply{Delivery: Unknown, Err: ErrTooDeep}
	}
	return Reply{Delivery: Answered, Result: answer.result}
}

// sleep reports whether the pause passed before ctx ended.
func sleep(ctx context.Context, pause time.Duration) bool {
	if pause > 0 {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}
