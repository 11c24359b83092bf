package observe

import "context"

// A Store holds a log's events. One goroutine appends while any number read.
//
// A read that names a stack covers that stack's events and those of no stack, such as
// gaps. One that names none covers every event.
type Store interface {
	// EventCheckpoint returns what was last appended, or the zero value.
	EventCheckpoint(ctx context.Context) (Checkpoint, error)
	// AppendEvents stores the events and the checkpoint, both or neither, durably. It
	// skips events that it already has, so that a commit in doubt can be tried again.
	AppendEvents(ctx context.Context, events []Event, at Checkpoint) error
	// ReadEvents returns the first events of a span: as many as suit one read.
	ReadEvents(ctx context.Context, span Span) (Page, error)
	// NewestEvents narrows a span to its newest n events.
	NewestEvents(ctx context.Context, span Span, n int) (Span, error)
}

// A Checkpoint is all that a log needs to carry on, so that it never reads its history.
type Checkpoint struct {
	Last    int64   // the highest number stored
	Running bool    // false once the log has been closed
	Open    []Event // the starts of calls that have not ended, in order
}

// A Span selects the events with After < Seq <= Through.
type Span struct {
	Stack          string
	After, Through int64
}

// A Page is the start of a [Span].
type Page struct {
	Events  []Event
	Through int64 // the rest of the span comes after this number
	Expired int64 // the highest number that the store's retention has removed
}
