package observe

import (
	"context"
	"slices"
	"sort"
	"sync"
)

// memoryStore is a working Store for one stack, whose disk can be made to fail.
// The tests of dock/state run the log on the real one.
type memoryStore struct {
	mu      sync.Mutex
	events  []Event
	at      Checkpoint
	commits int
	fault   error
}

func (s *memoryStore) fail(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fault = err
}

func (s *memoryStore) counts() (events, commits int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.events), s.commits
}

func (s *memoryStore) EventCheckpoint(context.Context) (Checkpoint, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.at, nil
}

func (s *memoryStore) AppendEvents(_ context.Context, events []Event, at Checkpoint) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.commits++
	if s.fault == nil {
		s.events, s.at = append(s.events, events...), at
	}
	return s.fault
}

func (s *memoryStore) ReadEvents(_ context.Context, span Span) (Page, error) {
	return Page{Events: s.within(span), Through: span.Through}, nil
}

func (s *memoryStore) NewestEvents(_ context.Context, span Span, n int) (Span, error) {
	if events := s.within(span); len(events) > n {
		span.After = events[len(events)-n].Seq - 1
	}
	return span, nil
}

func (s *memoryStore) within(span Span) []Event {
	s.mu.Lock()
	defer s.mu.Unlock()
	past := func(seq int64) int {
		return sort.Search(len(s.events), func(i int) bool { return s.events[i].Seq > seq })
	}
	return slices.Clone(s.events[past(span.After):past(span.Through)])
}
