package runs

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"sleevedock/dock/api"
	"sleevedock/dock/state"
)

// Scheduled is the trigger of the runs that a stack's schedule starts.
const Scheduled = state.Scheduled

const (
	mostUnfinished = 100
	longestKey     = 256
)

// A Request is a task for a stack's sleeve.
type Request struct {
	Task    string
	Trigger string // who asks: "cli", [Scheduled] ...
	// Key makes the request safe to repeat: a trigger has one run for each key.
	Key       string
	Continues string // a run whose conversation this one carries on
	// SkipIfBusy stores the run as skipped while another of its trigger is unfinished.
	SkipIfBusy bool
}

func (r Request) check() error {
	switch {
	case strings.TrimSpace(r.Task) == "":
		return &api.Error{Message: "the task is empty", Remedy: "say what the sleeve should do"}
	case len(r.Task) > api.LargestTask:
		return &api.Error{Message: fmt.Sprintf("the task is over %d MiB", api.LargestTask>>20), Remedy: "put the material in the workspace with `dock cp`, and name it in the task"}
	case !utf8.ValidString(r.Task):
		return &api.Error{Message: "the task is not UTF-8 text", Remedy: "save it as UTF-8"}
	case len(r.Key) > longestKey:
		return &api.Error{Message: fmt.Sprintf("the idempotency key is over %d bytes", longestKey), Remedy: "use a shorter one"}
	}
	return nil
}

// Submit stores a run at the end of the queue, with its task masked. A paused
// queue takes runs too, for the dock's next start.
func (q *Queue) Submit(ctx context.Context, request Request) (api.Run, error) {
	if err := request.check(); err != nil {
		return api.Run{}, err
	}
	masker := q.ledger.Masker(q.stack)
	request.Task = masker.Mask(request.Task)

	q.mu.Lock()
	defer q.mu.Unlock()
	stored, err := q.ledger.DB.RunWithKey(ctx, q.stack, request.Trigger, request.Key)
	if errors.Is(err, state.ErrNoRun) {
		stored, err = q.add(ctx, request)
	}
	if err != nil {
		return api.Run{}, err
	}
	run := q.ledger.describe(stored, masker)
	if run.Task != masker.Mask(request.Task) || run.Continues != request.Continues {
		return api.Run{}, &api.Error{Message: "the idempotency key belongs to run " + run.ID + ", which has another task", Remedy: "give each task a key of its own"}
	}
	return run, nil
}

// add stores a new run. The caller holds q.mu.
func (q *Queue) add(ctx context.Context, request Request) (run state.Run, err error) {
	if err := q.checkContinues(ctx, request.Continues); err != nil {
		return run, err
	}
	ahead, err := q.ledger.DB.Unfinished(ctx, q.stack)
	if err != nil {
		return run, err
	}
	run = state.Run{
		ID: strings.ToLower(rand.Text()[:10]), Stack: q.stack, State: string(api.RunQueued), CreatedAt: time.Now().UTC(),
		Trigger: request.Trigger, Key: request.Key, Continues: request.Continues,
	}
	if run.Task, err = q.ledger.seal(taskOf(run.ID), request.Task); err != nil {
		return run, err
	}
	busy := slices.IndexFunc(ahead, func(p state.Place) bool { return p.Trigger == request.Trigger })
	switch {
	case request.SkipIfBusy && busy >= 0:
		run.State, run.EndedAt = string(api.RunSkipped), run.CreatedAt
		why := &api.Error{Message: "run " + ahead[busy].ID + " was not finished yet"}
		if run.Ending, err = q.ledger.seal(endingOf(run.ID), ending{Error: why}); err != nil {
			return run, err
		}
	// A skipping trigger holds one place at most, so a flood of others cannot shut it out.
	case !request.SkipIfBusy && len(ahead) >= mostUnfinished:
		return run, &api.Error{
			Message: fmt.Sprintf("stack %s already has %d unfinished runs", q.stack, len(ahead)),
			Remedy:  "wait for some to end, or cancel them with `dock runs cancel`",
		}
	}
	// Once stored it must be announced, even if its caller has left.
	if err := q.ledger.DB.AddRun(context.WithoutCancel(ctx), run); err != nil {
		return run, err
	}
	nudge(q.wake)
	return run, nil
}

func (q *Queue) checkContinues(ctx context.Context, id string) error {
	if id == "" {
		return nil
	}
	earlier, err := q.ledger.stored(ctx, id)
	if err == nil && earlier.Stack != q.stack {
		return &api.Error{Message: "run " + id + " belongs to stack " + earlier.Stack, Remedy: "continue it there"}
	}
	return err
}
