package api

import (
	"context"
	"iter"
	"net/http"
	"time"

	"sleevedock/observe"
)

// LargestTask is the size limit of a task, in bytes.
const LargestTask = 1 << 20

// A RunState is where a run is in its life.
type RunState string

const (
	RunQueued    RunState = "queued"
	RunRunning   RunState = "running"
	RunDone      RunState = "done"
	RunFailed    RunState = "failed"
	RunCancelled RunState = "cancelled"
	RunSkipped   RunState = "skipped" // it came due while the one before was unfinished
)

// Ended reports whether the run is over for good.
func (s RunState) Ended() bool { return s != RunQueued && s != RunRunning }

// A Run is one task given to a sleeve. All its text is masked.
type Run struct {
	ID        string    `json:"id"`
	Stack     string    `json:"stack"`
	State     RunState  `json:"state"`
	Trigger   string    `json:"trigger"`
	Continues string    `json:"continues,omitempty"`
	CreatedAt time.Time `json:"createdAt"`
	StartedAt time.Time `json:"startedAt,omitzero"`
	EndedAt   time.Time `json:"endedAt,omitzero"`
	Tokens    int64     `json:"tokens"`
	Task      string    `json:"task"`
	Answer    string    `json:"answer,omitempty"`
	Error     *Error    `json:"error,omitempty"` // why it ended without an answer
}

// RunRequest starts a run. A request that repeats a Key gets the first one's run.
type RunRequest struct {
	Task      string `json:"task"`
	Key       string `json:"key,omitempty"`
	Continues string `json:"continues,omitempty"`
}

// RunsQuery selects the Last runs of a stack, or with no Stack of all.
type RunsQuery struct {
	Stack string `json:"stack"`
	Last  int    `json:"last"`
}

// RunList is runs, newest first, without their answers and with the start of their tasks.
type RunList struct {
	Runs []Run `json:"runs"`
}

// WatchRequest asks for a run's transcript, less its first After lines.
type WatchRequest struct {
	Run    string `json:"run"`
	After  int    `json:"after"`
	Follow bool   `json:"follow"`
}

// RunProgress holds one of its fields. A Run comes last.
type RunProgress struct {
	Line *RunLine `json:"line,omitempty"`
	Wait *RunWait `json:"wait,omitempty"`
	Run  *Run     `json:"run,omitempty"`
}

// A RunLine is one masked step of a transcript. Kind is task, text, call, result or note.
type RunLine struct {
	Time     time.Time       `json:"time"`
	Kind     string          `json:"kind"`
	Tool     string          `json:"tool,omitempty"`
	Outcome  observe.Outcome `json:"outcome,omitempty"`
	Duration time.Duration   `json:"duration,omitempty"`
	Text     string          `json:"text"`
}

// A RunWait is what holds a run up: the runs Ahead of it, the Approval of a call
// of Tool, or another Reason.
type RunWait struct {
	Ahead    int    `json:"ahead,omitempty"`
	Approval string `json:"approval,omitempty"`
	Tool     string `json:"tool,omitempty"`
	Reason   string `json:"reason,omitempty"`
}

// StartRun stores a task in a stack's queue.
func (c *Client) StartRun(ctx context.Context, stack string, request RunRequest) (Run, error) {
	return exchange[Run](ctx, c, http.MethodPost, about("/stack/runs", stack), request)
}

// Runs lists runs, also those of removed stacks.
func (c *Client) Runs(ctx context.Context, query RunsQuery) (RunList, error) {
	return exchange[RunList](ctx, c, http.MethodGet, "/runs", query)
}

// WatchRun yields a run's transcript and then the run. If the dock stops first,
// the stream ends without the run, and can be taken up again with After.
func (c *Client) WatchRun(ctx context.Context, request WatchRequest) iter.Seq2[RunProgress, error] {
	return stream[RunProgress](ctx, c, http.MethodGet, "/run", request)
}

// CancelRun ends a run and returns it. One that has already ended stays as it is.
func (c *Client) CancelRun(ctx context.Context, id string) (Run, error) {
	return exchange[Run](ctx, c, http.MethodPost, about("/run/cancel", id), none{})
}
