package mcpclient

import (
	"context"
	"fmt"
	"maps"
	"math"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"
)

const (
	// progressCeiling is how many timeouts long a call that reports progress may be.
	progressCeiling = 10
	// maxReports bounds the reports that wait for a slow OnProgress.
	maxReports = 256
	// maxReportText bounds the message of each.
	maxReportText = 4 << 10
)

// A flight is a call under way: its deadline, and the progress and questions that move it.
type flight struct {
	Call
	ctx     context.Context // ends at the deadline
	cancel  context.CancelCauseFunc
	timeout time.Duration
	timer   *time.Timer
	rounds  int // how often the call has been continued
	helpers sync.WaitGroup

	// The lock of the session's flights guards these two.
	reports chan func() // made at the first report
	asked   []question

	mu        sync.Mutex
	began     time.Time // moved on by the time that the clock was stopped
	stops     int       // how many questions hold the clock
	stopped   time.Time
	questions int
	answerBy  time.Time // set by the first question
}

// newFlight starts a call's clock. The caller must land the flight.
func newFlight(ctx context.Context, call Call, config *Config) *flight {
	if !config.Elicitation {
		call.Elicit = nil
	}
	f := &flight{Call: call, timeout: config.Timeout, began: time.Now()}
	f.ctx, f.cancel = context.WithCancelCause(ctx)
	f.timer = time.AfterFunc(f.timeout, f.expire)
	return f
}

func (f *flight) elapsed() time.Duration {
	f.mu.Lock()
	defer f.mu.Unlock()
	return time.Since(f.began)
}

func (f *flight) expire() {
	if ceiling := f.timeout * progressCeiling; f.elapsed() >= ceiling {
		f.cancel(fmt.Errorf("no answer within %s, the most that progress allows: %w", ceiling, context.DeadlineExceeded))
	} else {
		f.cancel(fmt.Errorf("no answer within %s: %w", f.timeout, context.DeadlineExceeded))
	}
}

// outlasts reports whether time is left after a pause, for a call that has not been sent.
func (f *flight) outlasts(ctx context.Context, pause time.Duration) bool {
	deadline, bounded := ctx.Deadline()
	return f.elapsed()+pause < f.timeout && (!bounded || pause < time.Until(deadline))
}

// rewind starts the timeout again, unless the clock is stopped. It needs f.mu.
func (f *flight) rewind() {
	if f.stops == 0 {
		f.timer.Reset(min(f.timeout, f.timeout*progressCeiling-time.Since(f.began)))
	}
}

func (f *flight) stopClock() (resume func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.stops++; f.stops == 1 {
		f.timer.Stop()
		f.stopped = time.Now()
	}
	return func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		if f.stops--; f.stops == 0 {
			f.began = f.began.Add(time.Since(f.stopped))
			f.rewind()
		}
	}
}

func (f *flight) advance(progress Progress) {
	f.mu.Lock()
	f.rewind()
	f.mu.Unlock()
	if f.OnProgress != nil {
		f.report(func() { f.OnProgress(progress) })
	}
}

// report queues a call of the caller's code. It never waits, since a link's reader calls it.
func (f *flight) report(tell func()) {
	if f.reports == nil {
		f.reports = make(chan func(), maxReports)
		f.helpers.Go(func() {
			for tell := range f.reports {
				tell()
			}
		})
	}
	select {
	case f.reports <- tell:
	default:
	}
}

func (f *flight) land() {
	f.cancel(nil)
	if f.reports != nil {
		close(f.reports)
	}
	f.helpers.Wait()
	f.timer.Stop()
}

// flights holds a session's calls by their ids, which are also their progress tokens.
type flights struct {
	mu   sync.Mutex
	byID map[int64]*flight
	// abandoned says, by caller, until when the server may still be working on a call that was given up.
	abandoned map[string]time.Time
}

func (t *flights) abandon(f *flight) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	maps.DeleteFunc(t.abandoned, func(_ string, until time.Time) bool { return now.After(until) })
	t.abandoned[f.Caller] = now.Add(f.timeout)
}

// with calls use, under the lock, with the call that a server's message belongs
// to: the one in whose response it came or, if via is 0, the only one that it can be.
func (t *flights) with(via int64, use func(*flight)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	f := t.byID[via]
	if via == 0 {
		f = t.only()
	}
	if f != nil {
		use(f)
	}
}

func (t *flights) only() (only *flight) {
	if len(t.byID) != 1 {
		return nil
	}
	for _, f := range t.byID {
		only = f
	}
	for caller, until := range t.abandoned {
		if caller != only.Caller && time.Now().Before(until) {
			return nil
		}
	}
	return only
}

func (t *flights) add(id int64, f *flight) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.byID[id] = f
}

func (t *flights) remove(id int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.byID, id)
}

// advance handles the params of a progress notification.
func (t *flights) advance(params []byte) {
	p := gjson.ParseBytes(params)
	id := p.Get("progressToken").Int()
	message := p.Get("message").Str
	if len(message) > maxReportText {
		message = "" // not cut, which could leave half of a key unmasked
	}
	report := Progress{Progress: finite(p.Get("progress")), Total: finite(p.Get("total")), Message: strings.Clone(message)}
	t.mu.Lock()
	defer t.mu.Unlock()
	if f := t.byID[id]; f != nil {
		f.advance(report)
	}
}

// finite returns 0 for a number too large to be written as JSON again.
func finite(number gjson.Result) float64 {
	if math.IsInf(number.Num, 0) {
		return 0
	}
	return number.Num
}

// anyUpTo reports whether a call with an id no later than last is under way.
func (t *flights) anyUpTo(last int64) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	for id := range t.byID {
		if id <= last {
			return true
		}
	}
	return false
}
