package runs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"sleevedock/dock/api"
	"sleevedock/dock/repos"
	"sleevedock/dock/sleeve"
	"sleevedock/dock/sleeve/model"
	"sleevedock/dock/state"
)

const (
	// mostAttempts is how often in a row a run may be cut short with no step stored.
	mostAttempts = 20
	// retryAfter spaces the tries at a database that fails, as on a full disk.
	retryAfter = 2 * time.Second
)

var (
	errCancelled = &api.Error{Message: "someone asked for it to stop"}
	errRemoved   = &api.Error{Message: "its stack was removed"}
	errCrashLoop = &api.Error{
		Message: fmt.Sprintf("the dock died %d times in a row before this run could take its next step", mostAttempts),
		Remedy:  "see the dock's log for the cause",
	}
)

// Work carries out a job: it calls [Job.Begin], then [Job.Do].
type Work func(context.Context, *Job) (answer string, err error)

// A Queue works off the runs of one stack, one at a time and oldest first.
type Queue struct {
	ledger *Ledger
	stack  string
	work   Work
	report Report

	wake     chan struct{}
	ended    chan struct{} // wakes the reporter
	stopping chan struct{}
	idle     chan struct{} // closed once the worker has stopped
	worker   sync.WaitGroup

	mu      sync.Mutex
	current *Job
}

// NewQueue returns a stack's queue, not yet started.
func (l *Ledger) NewQueue(stack string, work Work, report Report) *Queue {
	return &Queue{
		ledger: l, stack: stack, work: work, report: report,
		wake: make(chan struct{}, 1), ended: make(chan struct{}, 1), stopping: make(chan struct{}), idle: make(chan struct{}),
	}
}

// Start begins to work. End it with one call of Pause or Remove.
func (q *Queue) Start() {
	q.worker.Go(q.keepReporting)
	q.worker.Go(func() {
		defer close(q.idle)
		for !q.stopped() {
			var retry <-chan time.Time
			job, err := q.take()
			if job != nil {
				q.carryOut(job)
				continue
			}
			if err != nil {
				q.ledger.Log.Error("runs are held up", "stack", q.stack, "error", err)
				retry = time.After(retryAfter)
			}
			select {
			case <-q.stopping:
			case <-q.wake:
			case <-retry:
			}
		}
	})
}

func nudge(sleeper chan<- struct{}) {
	select {
	case sleeper <- struct{}{}:
	default:
	}
}

func (q *Queue) stopped() bool {
	select {
	case <-q.stopping:
		return true
	default:
		return false
	}
}

// take makes the oldest unfinished run the current one.
func (q *Queue) take() (*Job, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	ctx := context.Background()
	places, err := q.ledger.DB.Unfinished(ctx, q.stack)
	if err != nil || len(places) == 0 || q.stopped() {
		return nil, err
	}
	run, err := q.ledger.DB.Run(ctx, places[0].ID)
	if err != nil {
		return nil, err
	}
	job := &Job{queue: q, run: run, over: make(chan struct{})}
	job.ctx, job.cancel = context.WithCancelCause(ctx)
	q.current = job
	return job, nil
}

func (q *Queue) carryOut(job *Job) {
	defer func() {
		job.cancel(nil)
		q.mu.Lock()
		defer q.mu.Unlock()
		q.current = nil
		close(job.over)
	}()
	answer, err := "", error(errCrashLoop)
	if job.run.Attempts < mostAttempts {
		answer, err = q.work(job.ctx, job)
	}
	if err != nil && job.ctx.Err() != nil {
		err = context.Cause(job.ctx)
	}
	if errors.Is(err, sleeve.ErrPaused) {
		job.pause()
		return
	}
	for {
		failure := q.end(job.run.ID, answer, err)
		if failure == nil {
			break
		}
		q.ledger.Log.Error("runs are held up", "stack", q.stack, "error", failure)
		select {
		case <-q.stopping:
			return
		case <-time.After(retryAfter):
		}
	}
}

// end stores what came of a run.
func (q *Queue) end(id, answer string, failure error) error {
	result, end := api.RunDone, ending{Answer: answer}
	if failure != nil {
		result, end = api.RunFailed, ending{Error: &api.Error{Message: failure.Error()}}
		end.KeyRejected = errors.Is(failure, model.ErrKeyRejected) || errors.Is(failure, repos.ErrKeyRejected)
		if known, ok := errors.AsType[*api.Error](failure); ok {
			end.Error.Remedy = known.Remedy
		}
		if errors.Is(failure, errCancelled) || errors.Is(failure, errRemoved) || errors.Is(failure, state.ErrNoStack) {
			result = api.RunCancelled
		}
	}
	sealed, err := q.ledger.seal(endingOf(id), end.masked(q.ledger.Masker(q.stack)))
	if err == nil {
		err = q.ledger.DB.EndRun(context.Background(), id, string(result), sealed, time.Now())
	}
	if err == nil {
		q.ledger.Log.Info("run ended", "stack", q.stack, "run", id, "state", result)
		q.ledger.announce()
		nudge(q.ended)
		if run, err := q.ledger.Get(context.Background(), id); err == nil && q.ledger.OnEnd != nil {
			q.ledger.OnEnd(run)
		}
	}
	return err
}

// Cancel ends one of the stack's runs, and its calls in flight. It returns once that is stored.
func (q *Queue) Cancel(ctx context.Context, id string) error {
	for {
		job, err := q.cancelUnlessCurrent(ctx, id)
		if job == nil {
			return err
		}
		job.cancel(errCancelled)
		select {
		case <-job.over: // it may have paused instead, so look again
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (q *Queue) cancelUnlessCurrent(ctx context.Context, id string) (current *Job, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.current != nil && q.current.run.ID == id {
		return q.current, nil
	}
	run, err := q.ledger.stored(ctx, id)
	if err != nil || !run.EndedAt.IsZero() {
		return nil, err
	}
	return nil, q.end(id, "", errCancelled)
}

// Waits says what, apart from an approval, holds up one of the stack's runs.
func (q *Queue) Waits(ctx context.Context, id string) []api.RunWait {
	q.mu.Lock()
	defer q.mu.Unlock()
	if job := q.current; job != nil && job.run.ID == id && job.waitingFor != "" {
		return []api.RunWait{{Reason: job.waitingFor}}
	}
	places, _ := q.ledger.DB.Unfinished(ctx, q.stack) // a watcher meets this error in its own reads
	if ahead := slices.IndexFunc(places, func(p state.Place) bool { return p.ID == id }); ahead > 0 {
		return []api.RunWait{{Ahead: ahead}}
	}
	return nil
}

// Pause stops the queue until the dock's next start. The current run's calls in
// flight get up to drain to finish.
func (q *Queue) Pause(drain time.Duration) {
	if job, looping := q.stop(); job != nil {
		q.ledger.Log.Info("run pauses until the next start", "stack", q.stack, "run", job.run.ID)
		if !looping {
			drain = 0
		}
		defer time.AfterFunc(drain, func() { job.cancel(sleeve.ErrPaused) }).Stop()
	}
	q.worker.Wait()
}

// Remove stops the queue of a stack that the database has deleted, and cancels the current run.
func (q *Queue) Remove() {
	if job, _ := q.stop(); job != nil {
		job.cancel(errRemoved)
	}
	q.worker.Wait()
}

func (q *Queue) stop() (current *Job, looping bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	close(q.stopping)
	return q.current, q.current != nil && q.current.looping
}
