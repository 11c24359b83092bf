package runs

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"sleevedock/dock/api"
	"sleevedock/dock/sleeve"
	"sleevedock/dock/state"
)

// A Job is one attempt at a run: its first, or one after a restart.
type Job struct {
	queue  *Queue
	run    state.Run
	ctx    context.Context
	cancel context.CancelCauseFunc
	over   chan struct{}

	counted bool // as an attempt without progress
	past    []sleeve.Entry
	entries int

	// Guarded by queue.mu.
	looping    bool
	waitingFor string
}

// Spec is the source of the spec that the run started with, or nil for a new run.
func (j *Job) Spec() []byte { return j.run.Spec }

// Begin stores that the run is under way with this spec. It reports whether
// the run resumes, which is when an earlier attempt has stored a step.
func (j *Job) Begin(ctx context.Context, spec []byte) (resumes bool, err error) {
	ledger := j.queue.ledger
	if err := ledger.DB.BeginRun(ctx, j.run.ID, spec, time.Now()); err != nil {
		return false, err
	}
	j.counted = true
	j.past, err = ledger.journal(ctx, j.run.ID, 0)
	j.entries = len(j.past)
	ledger.Log.Info("run is under way", "stack", j.run.Stack, "run", j.run.ID, "resumed", j.entries > 0)
	return j.entries > 0, err
}

// Waiting tells watchers why nothing happens, until the run's next step.
func (j *Job) Waiting(reason string) {
	j.queue.mu.Lock()
	defer j.queue.mu.Unlock()
	j.waitingFor = reason
}

// Do completes loop with the run's task, journals and budget, and runs it.
// The model reads note after the task. A dailyTokens of zero is no limit.
func (j *Job) Do(ctx context.Context, loop sleeve.Run, note string, dailyTokens int64) (answer string, err error) {
	ledger := j.queue.ledger
	if err := ledger.open(taskOf(j.run.ID), j.run.Task, &loop.Task); err != nil {
		return "", err
	}
	// A key may have been set while the run was queued.
	loop.Task = ledger.Masker(j.run.Stack).Mask(loop.Task)
	if note != "" {
		loop.Task = strings.TrimSpace(loop.Task) + "\n\n" + note
	}
	if loop.Earlier, err = j.earlier(ctx); err != nil {
		return "", err
	}
	loop.ID, loop.Past, loop.Save, loop.Pause = j.run.ID, j.past, j.save, j.queue.stopping
	loop.Budget = func() error { return j.checkBudget(ctx, dailyTokens) }

	j.queue.mu.Lock()
	j.looping, j.waitingFor = true, ""
	j.queue.mu.Unlock()
	return loop.Do(ctx)
}

// earlier joins the journals of the runs that this one continues, oldest first.
func (j *Job) earlier(ctx context.Context) ([]sleeve.Entry, error) {
	var journals [][]sleeve.Entry
	for id := j.run.Continues; id != ""; {
		run, err := j.queue.ledger.stored(ctx, id)
		if err != nil {
			return nil, err
		}
		journal, err := j.queue.ledger.journal(ctx, id, 0)
		if err != nil {
			return nil, err
		}
		if len(journal) == 0 { // it ended before its first step, so its task is all there is
			journal = []sleeve.Entry{{Kind: sleeve.Tasked}}
			if err := j.queue.ledger.open(taskOf(id), run.Task, &journal[0].Task); err != nil {
				return nil, err
			}
			journal[0].Task = j.queue.ledger.Masker(run.Stack).Mask(journal[0].Task)
		}
		journals, id = append(journals, journal), run.Continues
	}
	slices.Reverse(journals)
	return slices.Concat(journals...), nil
}

func (j *Job) save(ctx context.Context, entry sleeve.Entry) error {
	ledger := j.queue.ledger
	sealed, err := ledger.seal(entryOf(j.run.ID, j.entries), entry)
	if err != nil {
		return err
	}
	stored := state.JournalEntry{Run: j.run.ID, Number: j.entries, Sealed: sealed, Tokens: entry.Tokens(), At: time.Now()}
	if err := ledger.DB.AppendJournal(ctx, stored); err != nil {
		return err
	}
	j.entries, j.counted = j.entries+1, false
	j.Waiting("")
	ledger.announce()
	return nil
}

func (j *Job) checkBudget(ctx context.Context, dailyTokens int64) error {
	used, err := j.queue.ledger.DB.TokensOn(context.WithoutCancel(ctx), j.run.Stack, time.Now())
	if err == nil && dailyTokens > 0 && used >= dailyTokens {
		return &api.Error{
			Message: fmt.Sprintf("stack %s has used %d of its %d tokens for today", j.run.Stack, used, dailyTokens),
			Remedy:  "wait until 00:00 UTC, or raise dailyTokens in its spec",
		}
	}
	return err
}

// pause keeps an orderly stop from counting as a crash.
func (j *Job) pause() {
	ledger := j.queue.ledger
	if !j.counted {
		return
	}
	if err := ledger.DB.PauseRun(context.Background(), j.run.ID); err != nil {
		ledger.Log.Warn("the pause will count as a crash", "run", j.run.ID, "error", err)
	}
}
