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
	// resendPause is multiplied by the number of resends so far.
	resendPause = 50 * time.Millisecond
	// noticeTimeout bounds a message that nobody waits for.
	noticeTimeout = 2 * time.Second
)

// An unsentError is a link's proof that the server did not act on a message.
// Any other error proves nothing.
type unsentError struct {
	cause error
	final bool // the same message would be refused again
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
	ctx, cancel := context.WithTimeoutCause(ctx, c.config.Timeout, c.timedOut)
	defer cancel()
	for resends := 0; ; resends++ {
		answer, err := c.send(ctx, call)
		if err == nil {
			return replyOf(answer)
		}
		// This is the only place where a call is ever sent again.
		proof, proven := proofOf(err)
		if !proven {
			return Reply{Delivery: Unknown, Err: err}
		}
		if proof.final || resends+1 == maxSends || !sleep(ctx, time.Duration(resends)*resendPause) {
			return Reply{Delivery: NotSent, Err: proof.cause}
		}
	}
}

// send offers a call to the server once.
func (c *Client) send(ctx context.Context, call Call) (*incoming, error) {
	s, err := c.acquire(ctx)
	if err != nil {
		return nil, &unsentError{cause: err, final: true}
	}
	defer c.release(s)
	request, err := s.toolCall(call)
	if err != nil {
		return nil, &unsentError{cause: err, final: true}
	}
	answer, err := s.link.send(ctx, request)
	if err == nil {
		return answer, nil
	}
	s.doubt.raise()
	if _, unsent := proofOf(err); !unsent && ctx.Err() != nil {
		c.cancelRequest(s, request.id)
	}
	if refusal, ok := errors.AsType[*HTTPError](err); ok && refusal.answer != nil && refusal.answer.answers(request) {
		return refusal.answer, nil
	}
	return nil, err
}

// cancelRequest tells the server to stop, without keeping the caller waiting.
func (c *Client) cancelRequest(s *session, id int64) {
	c.hold(s)
	go func() {
		defer c.release(s)
		ctx, cancel := context.WithTimeout(c.ctx, noticeTimeout)
		defer cancel()
		// The outcome is unknown whether or not this arrives.
		_ = s.notify(ctx, "notifications/cancelled", fmt.Appendf(nil, `{"requestId":%d}`, id))
	}()
}

func replyOf(answer *incoming) Reply {
	switch {
	case answer.err != nil:
		return Reply{Delivery: Answered, Err: answer.err}
	case answer.needsInput:
		return Reply{Delivery: Answered, Err: &jsonrpc.Error{
			Code:    jsonrpc.CodeInvalidRequest,
			Message: "the tool stopped to ask for input, which the dock cannot give",
		}}
	case answer.result[0] != '{':
		return Reply{Delivery: Unknown, Err: errUnreadable}
	}
	return Reply{Delivery: Answered, Result: answer.result}
}

// sleep reports whether the pause passed before ctx ended.
func sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-time.After(pause):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
