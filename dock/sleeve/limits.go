package sleeve

import (
	"fmt"
	"sync"
	"time"
)

// A LimitError ends a run that has used up something it is allowed.
type LimitError struct {
	Setting string // of the spec: run.turns, run.tokens, run.time or dailyTokens
	Err     error
}

func (e *LimitError) Error() string { return e.Err.Error() }
func (e *LimitError) Unwrap() error { return e.Err }

func reached(setting, limit string) *LimitError {
	return &LimitError{Setting: setting, Err: fmt.Errorf("the run reached its limit of %s: continue it, give it a smaller task, or raise %s in the spec", limit, setting)}
}

func (l *loop) outOfTime() *LimitError { return reached("run.time", l.Limits.Time.String()) }

func (l *loop) timeLeft() time.Duration { return l.Limits.Time - l.watch.elapsed() }

// mayAsk says why the model cannot be sent another request.
func (l *loop) mayAsk() error {
	switch {
	case l.replies >= l.Limits.Turns:
		return reached("run.turns", fmt.Sprintf("%d turns", l.Limits.Turns))
	case l.tokens >= l.Limits.Tokens:
		return reached("run.tokens", fmt.Sprintf("%d tokens", l.Limits.Tokens))
	case l.Budget == nil:
		return nil
	}
	if err := l.Budget(); err != nil {
		return &LimitError{Setting: "dailyTokens", Err: err}
	}
	return nil
}

// A stopwatch adds up the time in which the model or any tool is at work, and so
// leaves out waits for approval.
type stopwatch struct {
	mu      sync.Mutex
	total   time.Duration
	working int
	since   time.Time
}

func (s *stopwatch) start() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.working++; s.working == 1 {
		s.since = time.Now()
	}
}

func (s *stopwatch) stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.working--; s.working == 0 {
		s.total += time.Since(s.since)
	}
}

func (s *stopwatch) elapsed() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.working > 0 {
		return s.total + time.Since(s.since)
	}
	return s.total
}
