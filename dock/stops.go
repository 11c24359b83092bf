package dock

import (
	"fmt"
	"time"
)

const (
	// steadyAfter is how long a program must run for its stop to be a first one.
	steadyAfter = time.Minute
	// A stop stays in status this long after the server is back, or a quick restart would hide it.
	stopShownFor = 10 * time.Minute
	crashLoop    = 3
)

// A stoppedError is the end of a server's program.
type stoppedError struct {
	cause     error // nil after exit status 0
	lastWords string
	at        time.Time
	inARow    int
}

func (e *stoppedError) Unwrap() error { return e.cause }

func (e *stoppedError) Error() string {
	text := "exit status 0"
	if e.cause != nil {
		text = e.cause.Error()
	}
	if e.inARow >= crashLoop {
		text = fmt.Sprintf("crash loop, %d stops in a row: %s", e.inARow, text)
	}
	if e.lastWords != "" {
		text += "; its last output:\n" + e.lastWords
	}
	return text
}

// recordStop notes the end of a program that was started at began.
func (s *server) recordStop(cause error, began time.Time, lastWords string) *stoppedError {
	stop := &stoppedError{cause: cause, lastWords: lastWords, at: time.Now(), inARow: 1}
	if before := s.lastStop.Load(); before != nil && stop.at.Sub(began) < steadyAfter {
		stop.inARow += before.inARow
	}
	s.lastStop.Store(stop)
	return stop
}

func (s *server) recentStop() *stoppedError {
	if stop := s.lastStop.Load(); stop != nil && time.Since(stop.at) < stopShownFor {
		return stop
	}
	return nil
}
