package ledger

import (
	"context"
	"slices"
)

// Work makes something and returns its record. It removes what it made if it fails.
type Work[T any] func(ctx context.Context, progress func(line string)) (T, error)

// A job is work under way, and the callers that wait for it. The ledger's lock guards watchers and
// latest. Nobody joins a job that has lost its last watcher.
type job[T any] struct {
	cancel   context.CancelFunc
	watchers []*watcher
	latest   string

	done   chan struct{}
	record T
	err    error
}

type watcher struct {
	// lines holds the newest progress line not yet shown, so a slow caller never holds up the work.
	lines chan string
}

// Once gives the record under key, doing the work first if there is none. The key must be fit for
// a file name. Concurrent callers share one run, and its progress, which may be nil, is called on
// each caller's own goroutine. The run goes on while anybody waits for it; the last caller to give
// up cancels it and waits for it to end. A failure is not remembered.
func (l *Ledger[T]) Once(ctx context.Context, key string, progress func(line string), work Work[T]) (T, error) {
	var none T
	for {
		l.mu.Lock()
		if record, ok := l.records[key]; ok {
			l.mu.Unlock()
			return record, nil
		}
		j, running := l.running[key]
		if running && len(j.watchers) == 0 {
			l.mu.Unlock()
			select {
			case <-j.done:
				continue
			case <-ctx.Done():
				return none, ctx.Err()
			}
		}
		if !running {
			j = l.start(ctx, key, work)
		}
		w := &watcher{lines: make(chan string, 1)}
		if j.latest != "" {
			w.lines <- j.latest
		}
		j.watchers = append(j.watchers, w)
		l.mu.Unlock()
		return l.watch(ctx, j, w, progress)
	}
}

// start is called with the lock held.
func (l *Ledger[T]) start(ctx context.Context, key string, work Work[T]) *job[T] {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	j := &job[T]{cancel: cancel, done: make(chan struct{})}
	l.running[key] = j
	go func() {
		defer close(j.done)
		defer cancel()
		j.record, j.err = work(ctx, func(line string) { l.announce(j, line) })
		if j.err == nil {
			j.err = l.write(key, j.record)
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		if j.err == nil {
			l.records[key] = j.record
		}
		delete(l.running, key)
	}()
	return j
}

func (l *Ledger[T]) announce(j *job[T], line string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	j.latest = line
	for _, w := range j.watchers {
		select {
		case <-w.lines:
		default:
		}
		w.lines <- line
	}
}

func (l *Ledger[T]) watch(ctx context.Context, j *job[T], w *watcher, progress func(string)) (T, error) {
	for {
		select {
		case line := <-w.lines:
			if progress != nil {
				progress(line)
			}
		case <-j.done:
			return j.record, j.err
		case <-ctx.Done():
			l.leave(j, w)
			var none T
			return none, ctx.Err()
		}
	}
}

func (l *Ledger[T]) leave(j *job[T], w *watcher) {
	l.mu.Lock()
	j.watchers = slices.DeleteFunc(j.watchers, func(other *watcher) bool { return other == w })
	last := len(j.watchers) == 0
	l.mu.Unlock()
	if last {
		j.cancel()
		<-j.done
	}
}
