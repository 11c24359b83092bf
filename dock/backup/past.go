package backup

import (
	"context"
	"log/slog"
	"math"
	"time"

	"sleevedock/dock/api"
	"sleevedock/dock/runs"
	"sleevedock/dock/state"
	"sleevedock/observe"
	"sleevedock/sealing"
)

// clockSkew is how far the clocks of two machines may differ.
const clockSkew = time.Minute

// closePast makes a restored state safe to start from. The original may have gone on after
// the backup, and nothing that it may have done or numbered is to be done or numbered again.
func closePast(ctx context.Context, db *state.DB, identity *sealing.Identity, backedUp time.Time) (cancelled []string, err error) {
	now := time.Now()
	if now.Add(clockSkew).Before(backedUp) {
		return nil, &api.Error{
			Message: "this machine's clock is before " + backedUp.Format(time.RFC3339) + ", when the backup was made",
			Remedy:  "set the clock: a restore goes by it to repeat no scheduled run and no event number",
		}
	}
	// The original may have revoked any of its tokens since.
	if err := db.ExpireTokens(ctx, time.Unix(0, math.MaxInt64)); err != nil {
		return nil, err
	}
	stacks, err := db.Stacks(ctx)
	if err != nil {
		return nil, err
	}
	ledger := &runs.Ledger{
		DB: db, Identity: identity, Log: slog.New(slog.DiscardHandler),
		Masker: func(string) *sealing.Masker { return sealing.NewMasker(nil) },
	}
	for _, stack := range stacks {
		// A schedule catches up on no time before its spec was applied.
		stack.AppliedAt = now
		if err := db.PutStack(ctx, stack); err != nil {
			return nil, err
		}
		// The original may have spent a refresh token since, and an issuer takes a second use for theft.
		if err := db.KeepGrants(ctx, stack.Name, []string{}); err != nil {
			return nil, err
		}
		unfinished, err := db.Unfinished(ctx, stack.Name)
		if err != nil {
			return nil, err
		}
		for _, run := range unfinished {
			if err := ledger.NewQueue(stack.Name, nil, nil).Cancel(ctx, run.ID); err != nil {
				return nil, err
			}
			cancelled = append(cancelled, run.ID)
		}
	}
	return cancelled, skipEvents(ctx, db, now)
}

// skipEvents leaves the log as a crash would, so that the next start records a gap. Numbering
// goes on from the time in microseconds, which no dock's count overtakes: so it is past the
// original's, and past that of any earlier restore. It stays below 2^53, for JSON's sake.
func skipEvents(ctx context.Context, db *state.DB, now time.Time) error {
	at, err := db.EventCheckpoint(ctx)
	if err != nil {
		return err
	}
	at.Last, at.Running = max(at.Last, now.UnixMicro()), true
	for i := range at.Open {
		at.Open[i].Outcome = observe.Unknown // one that was waiting may have been approved since
	}
	return db.AppendEvents(ctx, nil, at)
}
