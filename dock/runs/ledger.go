// Package runs keeps a dock's runs on disk, so that they outlive it.
//
// A dock has one [Ledger], which seals what it stores and masks what it hands
// out. Each stack has a [Queue], which works off its runs one at a time:
//
//	queue := ledger.NewQueue("triage", work, report)
//	queue.Start() // first resumes the run that was under way
//	run, err := queue.Submit(ctx, runs.Request{Task: task, Trigger: "cli"})
//	err = ledger.Watch(ctx, api.WatchRequest{Run: run.ID, Follow: true}, nil, print)
//	queue.Pause(drain)
//
// The database is the queue, so a start after a crash is like any other.
package runs

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"sleevedock/dock/api"
	"sleevedock/dock/sleeve"
	"sleevedock/dock/state"
	"sleevedock/sealing"
)

const (
	// A run is kept for keptFor after its end, if it is among its stack's keptRuns newest.
	keptFor     = 30 * 24 * time.Hour
	keptRuns    = 5000
	expireEvery = time.Hour

	listedTaskChars = 200
)

// A Ledger is all the runs of a dock. It is safe for concurrent use.
type Ledger struct {
	DB       *state.DB
	Identity *sealing.Identity
	Masker   func(stack string) *sealing.Masker // as it is now, also for a removed stack
	Log      *slog.Logger
	OnEnd    func(api.Run) // may be nil; told once of each run that a queue ends

	mu      sync.Mutex
	changed chan struct{}
}

// An ending is what came of a run.
type ending struct {
	Answer      string     `json:"answer,omitempty"`
	Error       *api.Error `json:"error,omitempty"`
	KeyRejected bool       `json:"keyRejected,omitempty"`
}

func (e ending) masked(masker *sealing.Masker) ending {
	if e.Error != nil {
		e.Error = &api.Error{Message: masker.Mask(e.Error.Message), Remedy: masker.Mask(e.Error.Remedy)}
	}
	e.Answer = masker.Mask(e.Answer)
	return e
}

// The places that a run's records are sealed for.
func taskOf(run string) string              { return "run/" + run + "/task" }
func endingOf(run string) string            { return "run/" + run + "/ending" }
func entryOf(run string, number int) string { return fmt.Sprintf("run/%s/journal/%d", run, number) }

func (l *Ledger) seal(place string, value any) (sealing.Record, error) {
	// This encoder leaves a call's arguments as the model wrote them.
	var plain strings.Builder
	if err := api.NewEncoder(&plain).Encode(value); err != nil {
		return nil, fmt.Errorf("encoding %s: %w", place, err)
	}
	return l.Identity.SealRecord(place, []byte(plain.String())), nil
}

func (l *Ledger) open(place string, sealed sealing.Record, value any) error {
	plain, err := l.Identity.OpenRecord(place, sealed)
	if err == nil {
		err = json.Unmarshal(plain, value)
	}
	if err != nil {
		return fmt.Errorf("the stored %s cannot be read: %w", place, err)
	}
	return nil
}

func (l *Ledger) stored(ctx context.Context, id string) (state.Run, error) {
	run, err := l.DB.Run(ctx, id)
	if errors.Is(err, state.ErrNoRun) {
		return run, &api.Error{Message: fmt.Sprintf("there is no run %q", id), Remedy: "see `dock runs`; a run is kept for 30 days"}
	}
	return run, err
}

// Get returns one run.
func (l *Ledger) Get(ctx context.Context, id string) (api.Run, error) {
	run, err := l.stored(ctx, id)
	if err != nil {
		return api.Run{}, err
	}
	return l.describe(run, l.Masker(run.Stack)), nil
}

// describe shows a run whose records cannot be read too, with that as its error.
func (l *Ledger) describe(run state.Run, masker *sealing.Masker) api.Run {
	var task string
	var end ending
	err := l.open(taskOf(run.ID), run.Task, &task)
	switch {
	case len(run.Ending) > 0:
		err = errors.Join(err, l.open(endingOf(run.ID), run.Ending, &end))
	case !run.EndedAt.IsZero():
		end.Error = errRemoved // the database ended it, which can seal nothing
	}
	if err != nil {
		end.Error = &api.Error{Message: err.Error()}
	}
	end = end.masked(masker)
	return api.Run{
		ID: run.ID, Stack: run.Stack, State: api.RunState(run.State), Trigger: run.Trigger, Continues: run.Continues,
		CreatedAt: run.CreatedAt, StartedAt: run.StartedAt, EndedAt: run.EndedAt, Tokens: run.Tokens,
		Task: masker.Mask(task), Answer: end.Answer, Error: end.Error,
	}
}

// List returns the newest runs.
func (l *Ledger) List(ctx context.Context, query api.RunsQuery) (api.RunList, error) {
	list := api.RunList{Runs: []api.Run{}}
	ids, err := l.DB.NewestRuns(ctx, query.Stack, query.Last)
	if err != nil {
		return list, err
	}
	maskers := map[string]*sealing.Masker{}
	for _, id := range ids {
		stored, err := l.DB.Run(ctx, id)
		if errors.Is(err, state.ErrNoRun) {
			continue // it has just expired
		} else if err != nil {
			return list, err
		}
		if maskers[stored.Stack] == nil {
			maskers[stored.Stack] = l.Masker(stored.Stack)
		}
		run := l.describe(stored, maskers[stored.Stack])
		run.Task, run.Answer = fmt.Sprintf("%.*s", listedTaskChars, run.Task), ""
		list.Runs = append(list.Runs, run)
	}
	return list, nil
}

// journal returns a run's entries from the one numbered from.
func (l *Ledger) journal(ctx context.Context, run string, from int) ([]sleeve.Entry, error) {
	sealed, err := l.DB.Journal(ctx, run, from)
	if err != nil {
		return nil, err
	}
	entries := make([]sleeve.Entry, len(sealed))
	for i := range sealed {
		if err := l.open(entryOf(run, from+i), sealed[i], &entries[i]); err != nil {
			return nil, err
		}
	}
	return entries, nil
}

// Expire deletes runs as they pass their retention, until ctx ends.
func (l *Ledger) Expire(ctx context.Context) {
	for {
		if err := l.DB.ExpireRuns(ctx, time.Now().Add(-keptFor), keptRuns); err != nil && ctx.Err() == nil {
			l.Log.Warn("old runs are still stored", "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(expireEvery):
		}
	}
}

// nextChange is closed when any run changes. Take it before reading the run.
func (l *Ledger) nextChange() <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.changed == nil {
		l.changed = make(chan struct{})
	}
	return l.changed
}

func (l *Ledger) announce() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.changed != nil {
		close(l.changed)
		l.changed = nil
	}
}
