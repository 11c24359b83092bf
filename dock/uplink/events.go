package uplink

import (
	"context"
	"sync"

	"sleevedock/dock/link"
	"sleevedock/observe"
)

// sendEvents sends what the console lacks, and then each new event, until the link ends.
func (l *Link) sendEvents(ctx context.Context, console *link.ToConsole) error {
	var reader sync.WaitGroup
	defer reader.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	queue := make(chan observe.Event, link.EventBatch)
	after := max(l.Pairing.AfterEvent, console.Welcome.LastEvent)
	if newest, err := newestEvent(ctx, l.Events); err == nil && newest < console.Welcome.LastEvent {
		l.Log.Warn("the dock's state was rolled back, so the console will not get its next events; use `dock restore` to go back to a copy",
			"events", console.Welcome.LastEvent-newest)
	}
	// A log that cannot be read is no reason to drop the link, which can still deliver a fix.
	reader.Go(func() {
		l.persist(ctx, "reading events for the console", func(ctx context.Context) error { return l.follow(ctx, &after, queue) })
	})
	for {
		select {
		case first := <-queue:
			batch := []observe.Event{first}
			for len(queue) > 0 && len(batch) < link.EventBatch {
				batch = append(batch, <-queue)
			}
			if err := console.SendEvents(ctx, batch); err != nil {
				return err
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// follow queues the log's events, and moves after past each.
func (l *Link) follow(ctx context.Context, after *int64, queue chan<- observe.Event) error {
	put := func(event observe.Event) {
		select {
		case queue <- event:
			*after = event.Seq
		case <-ctx.Done():
		}
	}
	for event, err := range l.Events.Events(ctx, observe.Query{After: *after, Follow: true}) {
		if err != nil {
			return err
		}
		// The log reports no gap to a reader that starts from nothing.
		if *after == 0 && event.Seq > 1 && event.Kind != observe.Gap {
			put(observe.Event{Seq: event.Seq - 1, Time: event.Time, Kind: observe.Gap})
		}
		if put(event); ctx.Err() != nil {
			return ctx.Err()
		}
	}
	return nil
}

func newestEvent(ctx context.Context, events *observe.Log) (seq int64, err error) {
	for event, err := range events.Events(ctx, observe.Query{Last: 1}) {
		if err != nil {
			return 0, err
		}
		seq = event.Seq
	}
	return seq, nil
}
