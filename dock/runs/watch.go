package runs

import (
	"context"
	"slices"
	"time"

	"sleevedock/dock/api"
	"sleevedock/dock/sleeve"
	"sleevedock/sealing"
)

// lookEvery is how soon a watcher learns of a wait, which is not stored.
const lookEvery = 250 * time.Millisecond

// Watch sends a run's transcript and then the run: as it stands or, with
// Follow, at its end. Meanwhile it asks waits, unless that is nil, what holds
// the run up, and sends what is new.
func (l *Ledger) Watch(ctx context.Context, request api.WatchRequest, waits func(stack string) []api.RunWait, send func(api.RunProgress) error) error {
	w := watcher{Ledger: l, run: request.Run, skip: request.After, send: send}
	for {
		changed := l.nextChange()
		// Read before the journal, so that an ended run's transcript is whole.
		run, err := l.stored(ctx, request.Run)
		if err != nil {
			return err
		}
		masker := l.Masker(run.Stack)
		if err := w.sendLines(ctx, masker); err != nil {
			return err
		}
		if run.EndedAt.IsZero() && waits != nil {
			if err := w.sendWaits(waits(run.Stack), masker); err != nil {
				return err
			}
		}
		if !request.Follow || !run.EndedAt.IsZero() {
			return send(api.RunProgress{Run: new(l.describe(run, masker))})
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-changed:
		case <-time.After(lookEvery):
		}
	}
}

// A watcher knows what one client has been sent.
type watcher struct {
	*Ledger
	run     string
	send    func(api.RunProgress) error
	entries int // read so far
	skip    int // lines that the client already has
	told    []api.RunWait
}

func (w *watcher) sendLines(ctx context.Context, masker *sealing.Masker) error {
	entries, err := w.journal(ctx, w.run, w.entries)
	if err != nil {
		return err
	}
	w.entries += len(entries)
	for _, line := range sleeve.Transcript(entries) {
		if w.skip > 0 {
			w.skip--
			continue
		}
		shown := api.RunLine{
			Time: line.Time, Kind: string(line.Kind), Outcome: line.Outcome, Duration: line.Duration,
			Tool: masker.Mask(line.Tool), Text: masker.Mask(line.Text),
		}
		if err := w.send(api.RunProgress{Line: &shown}); err != nil {
			return err
		}
	}
	return nil
}

func (w *watcher) sendWaits(waits []api.RunWait, masker *sealing.Masker) error {
	for _, wait := range waits {
		if slices.Contains(w.told, wait) {
			continue
		}
		wait.Reason = masker.Mask(wait.Reason)
		if err := w.send(api.RunProgress{Wait: &wait}); err != nil {
			return err
		}
	}
	w.told = waits
	return nil
}
