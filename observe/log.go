package observe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"
)

const (
	// queueLimit is how many events may wait for the store before new ones are lost.
	queueLimit = 100_000
	// queueCeiling leaves room past queueLimit for the ends of calls whose starts were
	// kept. A lost event takes no number, so no number handed out is further than this
	// past the last one stored: skipping as many after a crash means none is reused.
	// Lowering it would break that for a log that an earlier release left unclosed.
	queueCeiling = 2 * queueLimit
	// maxName is the length in bytes at which a name in an event is cut.
	maxName = 256
)

// A Log numbers events and commits them to its store. It is safe for concurrent use.
type Log struct {
	store Store
	log   *slog.Logger

	wake  chan struct{} // the queue is no longer empty
	hurry chan struct{} // commit without waiting for more events
	stop  chan struct{} // closed by Close
	done  chan struct{} // closed when the writer has returned

	open map[int64]Event // starts without an end, by Seq; the writer's own

	mu      sync.Mutex
	last    int64   // the highest number handed out
	queue   []Event // numbered and not yet stored, including those being committed
	lost    int     // events turned away since the last gap
	closing bool
	progress
}

// progress is how far the writer has come.
type progress struct {
	stored  int64         // the highest number stored
	failure error         // why the latest commit failed, if it did
	ended   bool          // no commit will follow
	changed chan struct{} // closed and replaced after each attempt to commit
}

// Open starts a log where the store's last one ended. If that one was not closed, Open
// records a gap and ends the calls it left open as [Unknown], or as [NotSent] if they were
// waiting for approval. So an approval must be stored, by [Log.Commit], before it is acted on.
func Open(store Store, log *slog.Logger) (*Log, error) {
	at, err := store.EventCheckpoint(context.Background())
	if err != nil {
		return nil, fmt.Errorf("opening the event log: %w", err)
	}
	l := &Log{
		store:    store,
		log:      log,
		wake:     make(chan struct{}, 1),
		hurry:    make(chan struct{}, 1),
		stop:     make(chan struct{}),
		done:     make(chan struct{}),
		open:     make(map[int64]Event),
		last:     at.Last,
		progress: progress{stored: at.Last, changed: make(chan struct{})},
	}
	if at.Running {
		log.Warn("the dock did not stop cleanly; its last events may be missing", "openCalls", len(at.Open))
		l.last += queueCeiling
		l.enqueue(Event{Kind: Gap})
		l.abandon(at.Open)
	}
	// Until the store knows that a log is running, a crash would pass for a clean stop.
	if err := l.commit(true); err != nil {
		return nil, fmt.Errorf("opening the event log: %w", err)
	}
	go l.write()
	return l, nil
}

// Record gives the event its number and time, and returns the number. It never waits
// for the store. It returns zero, and keeps nothing, once the log is closed or while the
// store is too far behind; a gap then counts what the store missed.
func (l *Log) Record(e Event) (seq int64) {
	e.Stack, e.Server, e.Tool = clip(e.Stack), clip(e.Server), clip(e.Tool)
	e.Caller, e.Run = clip(e.Caller), clip(e.Run)
	limit := queueLimit
	if e.Kind == CallEnd && e.Call != 0 {
		limit = queueCeiling
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closing {
		return 0
	}
	if len(l.queue) >= limit {
		l.lost++
		return 0
	}
	l.enqueue(e)
	switch len(l.queue) {
	case 1:
		signal(l.wake)
	case fullBatch:
		signal(l.hurry)
	}
	return l.last
}

// Commit is Record for an event that must survive a crash: it waits for the store.
func (l *Log) Commit(ctx context.Context, e Event) error {
	seq := l.Record(e)
	if seq == 0 {
		return errors.New("the event log is closed or too far behind")
	}
	now, err := l.flush(ctx)
	if now.stored >= seq {
		return nil
	}
	return cmp.Or(err, now.failure)
}

// Close ends any call still open, as [Open] would, stores what is queued and ends every
// follower. If it returns an error, the next [Open] records a gap.
func (l *Log) Close() error {
	l.mu.Lock()
	if !l.closing {
		l.closing = true
		close(l.stop)
	}
	l.mu.Unlock()
	<-l.done
	if err := l.snapshot().failure; err != nil {
		return fmt.Errorf("storing the last events: %w", err)
	}
	return nil
}

// enqueue needs l.mu, as does abandon, once the writer has started.
func (l *Log) enqueue(e Event) {
	l.last++
	e.Seq, e.Time = l.last, time.Now()
	l.queue = append(l.queue, e)
}

// abandon ends calls whose outcome nobody will learn.
func (l *Log) abandon(starts []Event) {
	for _, e := range starts {
		e.Kind, e.Call, e.Outcome = CallEnd, e.Seq, cmp.Or(e.Outcome, Unknown)
		l.enqueue(e)
	}
}

func (l *Log) snapshot() progress {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.progress
}

// clip copies the start of an overlong name, so that the queue does not keep it all alive.
func clip(name string) string {
	if len(name) <= maxName {
		return name
	}
	return strings.ToValidUTF8(name[:maxName], "") + "…"
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
