package mcpclient

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"
)

// maxHoldOff caps a pause that a server asks for, so that one bad header cannot end its service.
const maxHoldOff = 10 * time.Minute

var errHeldOff = errors.New("the server asked for a pause")

// A holdOff is the time before which a server wants no request. It outlives sessions.
type holdOff struct{ latest atomic.Pointer[askedPause] }

type askedPause struct {
	until time.Time
	cause error
}

// heed takes note of the Retry-After in err, if there is one.
func (h *holdOff) heed(err error) {
	if pause := retryAfter(err); pause > h.left() {
		h.latest.Store(&askedPause{until: time.Now().Add(pause), cause: err})
	}
}

func (h *holdOff) left() time.Duration {
	if pause := h.latest.Load(); pause != nil {
		return max(time.Until(pause.until), 0)
	}
	return 0
}

// err explains a request that is not made because time is left.
func (h *holdOff) err() error {
	pause := h.latest.Load()
	return fmt.Errorf("%w until %s: %w", errHeldOff, pause.until.UTC().Format("15:04:05 MST"), pause.cause)
}

func retryAfter(err error) time.Duration {
	if refusal, ok := errors.AsType[*HTTPError](err); ok {
		return refusal.RetryAfter
	}
	return 0
}

func parseRetryAfter(value string) time.Duration {
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return min(time.Duration(seconds)*time.Second, maxHoldOff)
	}
	if date, err := http.ParseTime(value); err == nil {
		return min(max(time.Until(date), 0), maxHoldOff)
	}
	return 0
}
