package sleeve

import (
	"context"
	"fmt"
	"sync"
	"time"

	"sleevedock/dock/sleeve/model"
	"sleevedock/observe"
)

// Kind says what an [Entry] records.
type Kind string

// The kinds of entry. A call has Started, then Intent if it is to be sent, then Ended.
const (
	Tasked    Kind = "task"
	Replied   Kind = "reply"
	Started   Kind = "start"
	Waiting   Kind = "wait" // for approval
	Intent    Kind = "intent"
	Ended     Kind = "result"
	Compacted Kind = "compaction"
)

// An Entry is one record of a run's journal. It is stored as JSON, and is not masked.
type Entry struct {
	Kind Kind      `json:"kind"`
	Time time.Time `json:"time"`
	// Worked is how much of the run's time limit had been used.
	Worked time.Duration `json:"worked,omitempty"`

	Task string `json:"task,omitempty"`
	// Reply is the model's turn or, in a compaction, its summary.
	Reply model.Reply `json:"reply,omitzero"`
	// Kept is how many of the newest turns a compaction left whole.
	Kept int `json:"kept,omitempty"`

	// Call is a position among the calls of the latest reply.
	Call int `json:"call,omitempty"`
	// Tool and Arguments are those inside a call_tool. With them, an entry can be told on its own.
	Tool      string        `json:"tool,omitempty"`
	Arguments string        `json:"arguments,omitempty"`
	Approval  string        `json:"approval,omitempty"`
	Duration  time.Duration `json:"duration,omitempty"`

	Outcome observe.Outcome `json:"outcome,omitempty"`
	Result  model.Result    `json:"result,omitzero"`
	Cut     Cut             `json:"cut,omitzero"`
}

// A Cut is what the dock left of a long result, in characters.
type Cut struct {
	Kept   int    `json:"kept"`
	Of     int    `json:"of"`
	Handle string `json:"handle,omitempty"` // for read_result
}

func (c Cut) cuts() bool { return c.Kept < c.Of }

// Tokens is what the entry adds to the tokens that its run has used.
func (e Entry) Tokens() int64 { return e.Reply.Usage.Total() }

// A journal saves entries, and only then folds them into its history.
type journal struct {
	save  func(context.Context, Entry) error
	watch stopwatch

	mu sync.Mutex // held while calls run together
	history
}

// record saves e even if the run has been cancelled, since it has happened.
func (j *journal) record(ctx context.Context, e Entry) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	e.Time, e.Worked = time.Now().UTC(), j.watch.elapsed()
	if err := j.save(context.WithoutCancel(ctx), e); err != nil {
		return fmt.Errorf("saving the run's progress: %w", err)
	}
	return j.apply(e)
}
