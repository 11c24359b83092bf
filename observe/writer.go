package observe

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"
)

const (
	// batchDelay is how long an event waits for others to share its commit. It leaves
	// the disk half of the 100 ms of events that a crash may lose.
	batchDelay = 50 * time.Millisecond
	// fullBatch is how many events are worth a commit without that wait.
	fullBatch = 4096
	// retryDelay is the wait after a commit fails.
	retryDelay = time.Second
)

// write commits the queue until the log is closed. An empty queue runs no timer.
func (l *Log) write() {
	defer close(l.done)
	for {
		var due <-chan time.Time
		var hurry <-chan struct{}
		if delay, waiting := l.nextCommit(); waiting {
			due, hurry = time.After(delay), l.hurry
		}
		select {
		case <-l.wake:
			continue
		case <-l.stop:
			l.finish()
			return
		case <-hurry:
		case <-due:
		}
		before := l.snapshot().failure
		switch err := l.commit(true); {
		case err != nil && before == nil:
			l.log.Error("events cannot be stored, and will be lost if this lasts; check the disk and its free space", "error", err)
		case err == nil && before != nil:
			l.log.Info("events are being stored again")
		}
	}
}

func (l *Log) nextCommit() (delay time.Duration, waiting bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.failure != nil:
		return retryDelay, true
	case len(l.queue) > 0:
		return batchDelay - time.Since(l.queue[0].Time), true
	}
	return 0, false
}

// finish makes the last commit. Record adds nothing by now.
func (l *Log) finish() {
	l.mu.Lock()
	l.admitLoss()
	l.abandon(l.track(l.queue))
	l.mu.Unlock()
	_ = l.commit(false) // Close reports it
}

// commit stores the queue. What it cannot store stays queued.
func (l *Log) commit(running bool) error {
	l.mu.Lock()
	batch, last := l.queue, l.last // Record only appends, so batch is stable
	l.mu.Unlock()

	err := l.store.AppendEvents(context.Background(), batch, Checkpoint{Last: last, Running: running, Open: l.track(batch)})

	l.mu.Lock()
	defer l.mu.Unlock()
	if err == nil {
		l.stored = last
		l.dequeue(len(batch))
		l.admitLoss()
	}
	l.failure, l.ended = err, !running
	close(l.changed)
	l.changed = make(chan struct{})
	return err
}

// track returns the calls that are open after the batch. Seeing a batch again, as after
// a failed commit, changes nothing.
func (l *Log) track(batch []Event) []Event {
	for i := range batch {
		switch e := &batch[i]; e.Kind {
		case CallStart:
			l.open[e.Seq] = *e
		case ApprovalWait:
			l.foresee(e.Call, NotSent)
		case ApprovalEnd:
			if e.Reason == string(Approved) {
				l.foresee(e.Call, Unknown)
			}
		case CallEnd:
			delete(l.open, e.Call)
		}
	}
	return slices.SortedFunc(maps.Values(l.open), func(a, b Event) int { return cmp.Compare(a.Seq, b.Seq) })
}

// foresee sets the outcome that an open call gets if it is abandoned.
func (l *Log) foresee(call int64, outcome Outcome) {
	if start, open := l.open[call]; open {
		start.Outcome = outcome
		l.open[call] = start
	}
}

// dequeue drops the first n events, and gives back the memory that a backlog took.
func (l *Log) dequeue(n int) {
	if cap(l.queue) > 2*fullBatch {
		l.queue = append([]Event(nil), l.queue[n:]...)
		return
	}
	l.queue = slices.Delete(l.queue, 0, n)
}

// admitLoss queues a gap for the events that Record turned away.
func (l *Log) admitLoss() {
	if l.lost > 0 {
		l.enqueue(Event{Kind: Gap, Lost: l.lost})
		l.lost = 0
	}
}
