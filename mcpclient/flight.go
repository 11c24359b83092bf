package mcpclient

import (
	"context"
	"fmt"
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

// A flight is a call under way: its deadline, and the progress that moves it.
type flight struct {
	Call
	timeout time.Duration
	began   time.Time
	timer   *time.Timer
	cancel  context.CancelCauseFunc

	reports  chan Progress // made at the first report
	reporter sync.WaitGroup
}

// newFlight returns a context that ends at the deadline. The caller must land the flight.
func newFlight(ctx context.Context, call Call, timeout time.Duration) (context.Context, *flight) {
	f := &flight{Call: call, timeout: timeout, began: time.Now()}
	ctx, f.cancel = context.WithCancelCause(ctx)
	f.timer = time.AfterFunc(timeout, f.expire)
	return ctx, f
}

func (f *flight) expire() {
	if ceiling := f.timeout * progressCeiling; time.Since(f.began) >= ceiling {
		f.cancel(fmt.Errorf("no answer within %s, the most that progress allows: %w", ceiling, context.DeadlineExceeded))
	} else {
		f.cancel(fmt.Errorf("no answer within %s: %w", f.timeout, context.DeadlineExceeded))
	}
}

// outlasts reports whether time is left after a pause, for a call that has not been sent.
func (f *flight) outlasts(ctx context.Context, pause time.Duration) bool {
	deadline, bounded := ctx.Deadline()
	return time.Since(f.began)+pause < f.timeout && (!bounded || pause < time.Until(deadline))
}

// advance never waits, since a link's reader calls it.
func (f *flight) advance(report Progress) {
	f.timer.Reset(min(f.timeout, f.timeout*progressCeiling-time.Since(f.began)))
	if f.OnProgress == nil {
		return
	}
	if f.reports == nil {
		f.reports = make(chan Progress, maxReports)
		f.reporter.Go(func() {
			for report := range f.reports {
				f.OnProgress(report)
			}
		})
	}
	select {
	case f.reports <- report:
	default:
	}
}

func (f *flight) land() {
	f.timer.Stop()
	f.cancel(nil)
	if f.reports != nil {
		close(f.reports)
		f.reporter.Wait()
	}
}

// flights holds a session's calls by their ids, which are also their progress tokens.
type flights struct {
	mu   sync.Mutex
	byID map[int64]*flight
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
