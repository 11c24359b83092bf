package mcpclient

import (
	"context"
	"fmt"
	"sync"
)

// pending matches answers to requests where all of them share one stream.
type pending struct {
	mu      sync.Mutex
	waiting map[int64]chan outcome

	gone  chan struct{} // closed once no answer can come, and cause is set
	cause error
}

type outcome struct {
	answer *incoming
	err    error
}

func newPending() *pending {
	return &pending{waiting: map[int64]chan outcome{}, gone: make(chan struct{})}
}

func (p *pending) end(cause error) {
	p.cause = cause
	close(p.gone)
}

// exchange sends a message with transmit and, if it is a request, awaits the answer.
func (p *pending) exchange(ctx context.Context, message *outgoing, transmit func() error) (*incoming, error) {
	if message.id == 0 {
		return nil, transmit()
	}
	settled := make(chan outcome, 1)
	p.mu.Lock()
	p.waiting[message.id] = settled
	p.mu.Unlock()

	err := transmit()
	if err == nil {
		select {
		case o := <-settled:
			return o.answer, o.err
		case <-ctx.Done():
			err = context.Cause(ctx)
		case <-p.gone:
			err = p.cause
		}
	}
	p.settle(message.id, outcome{err: err}) // unless the answer came first
	o := <-settled
	return o.answer, o.err
}

// settle reports whether the request was still awaited.
func (p *pending) settle(id int64, o outcome) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	waiter, ok := p.waiting[id]
	if ok {
		waiter <- o
		delete(p.waiting, id)
	}
	return ok
}

// dispatch handles one line or event of the stream. It reports false for text
// that concerns no request, such as a line of the server's log.
func (p *pending) dispatch(s *session, data []byte) bool {
	handled := true
	err := eachMessage(data, func(message *incoming) {
		switch {
		case message.method != "":
			s.receive(message, 0)
		case message.id == nil:
			handled = false
		default:
			p.settle(message.number(), outcome{answer: message})
		}
	})
	if err != nil {
		return p.settle(answerID(data, lastEdge(data)), outcome{err: err})
	}
	return handled
}

// tooLarge fails the request that a message over the limit seems to answer.
func (p *pending) tooLarge(s *session, start, tail []byte) {
	if !p.settle(answerID(start, tail), outcome{err: ErrTooLarge}) {
		s.output.note(fmt.Sprintf("dropped output of over %d MiB in one piece", maxMessage>>20))
	}
}
