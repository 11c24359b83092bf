package runs

import (
	"context"
	"time"

	"sleevedock/dock/api"
)

const (
	reportEvery = 10 * time.Second
	// reportFor is how long after a run's end a report that fails is made again.
	reportFor = 24 * time.Hour
)

// Report tells of a run's end, within a bounded time. After an error it is asked
// again, and after a crash too, so it may hear of a run twice.
type Report func(run api.Run, keyRejected bool) error

// keepReporting reports each run's end in order. What is left when the queue stops waits for the next start.
func (q *Queue) keepReporting() {
	for last := false; ; {
		ended, retry := q.ended, (<-chan time.Time)(nil)
		if err := q.reportAll(context.Background()); err != nil {
			q.ledger.Log.Warn("a run's end is yet to be reported", "stack", q.stack, "error", err)
			if q.stopped() {
				return
			}
			ended, retry = nil, time.After(reportEvery)
		}
		if last {
			return
		}
		select {
		case <-ended:
		case <-retry:
		case <-q.idle:
			last = true
		}
	}
}

func (q *Queue) reportAll(ctx context.Context) error {
	ids, err := q.ledger.DB.Unreported(ctx, q.stack)
	if err != nil {
		return err
	}
	for _, id := range ids {
		stored, err := q.ledger.DB.Run(ctx, id)
		if err != nil {
			return err
		}
		var end ending
		_ = q.ledger.open(endingOf(id), stored.Ending, &end) // describe gives this error as the run's
		err = q.report(q.ledger.describe(stored, q.ledger.Masker(q.stack)), end.KeyRejected)
		if err != nil && time.Since(stored.EndedAt) < reportFor {
			return err
		}
		if err := q.ledger.DB.MarkReported(ctx, id); err != nil || q.stopped() {
			return err
		}
	}
	return nil
}
