package mcpclient

import "sync"

// pending matches answers to requests where all of them share one stream.
type pending struct {
	mu      sync.Mutex
	waiting map[int64]chan outcome
}

type outcome struct {
	answer *incoming
	err    error
}

// expect returns where the outcome of a request will arrive. The caller must forget the id.
func (p *pending) expect(id int64) <-chan outcome {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.waiting == nil {
		p.waiting = map[int64]chan outcome{}
	}
	p.waiting[id] = make(chan outcome, 1)
	return p.waiting[id]
}

func (p *pending) forget(id int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.waiting, id)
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
