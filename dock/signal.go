package dock

import "sync"

// A signal wakes everyone who waits for the next change. Take next before
// looking at the state, so that no change falls between the two.
type signal struct {
	parent *signal // raised along with it

	mu      sync.Mutex
	waiting chan struct{}
}

func (s *signal) next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waiting == nil {
		s.waiting = make(chan struct{})
	}
	return s.waiting
}

func (s *signal) raise() {
	if s.parent != nil {
		s.parent.raise()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waiting != nil {
		close(s.waiting)
		s.waiting = nil
	}
}
