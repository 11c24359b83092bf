// Package observe keeps a numbered record of what a dock did, and none of what was said.
//
// [Open] a [Log] on a [Store]. [Log.Record] numbers an [Event] and returns at once; the
// log commits events in batches behind it. [Log.Events] reads them back or follows them.
//
//	start := log.Record(observe.Event{Kind: observe.CallStart, Stack: "triage", Tool: "shell"})
//	log.Record(observe.Event{Kind: observe.CallEnd, Stack: "triage", Tool: "shell", Call: start, Outcome: observe.OK})
//
// Numbers only rise and are never reused, so a reader resumes from the last one it saw.
// Wherever events may be missing, the log holds a [Gap].
package observe

import (
	"encoding/json"
	"math"
	"time"
)

// Kind says what an event marks.
type Kind string

const (
	CallStart Kind = "call_start"
	CallEnd   Kind = "call_end"
	// ApprovalWait says that a call began to wait for a person, and ApprovalEnd how that
	// ended: its Reason is a [Decision], and its Caller is whoever decided.
	ApprovalWait Kind = "approval_wait"
	ApprovalEnd  Kind = "approval_end"
	// Gap says that events before it may be missing, from any stack.
	Gap Kind = "gap"
	// EgressRefused says that a container asked for a host that it may not reach.
	EgressRefused Kind = "egress_refused"
	// ToolChanged says that a server's tools differ from those pinned. It names no tool.
	ToolChanged Kind = "tool_changed"
)

// Outcome says how a call ended.
type Outcome string

const (
	OK        Outcome = "ok"
	ToolError Outcome = "tool_error" // the server answered with an error
	Denied    Outcome = "denied"     // filtered or not approved
	NotSent   Outcome = "not_sent"   // it certainly did not run
	Unknown   Outcome = "unknown"    // it may have run
)

// A Decision says how a wait for approval ended.
type Decision string

const (
	Approved  Decision = "approved"
	Refused   Decision = "denied"
	TimedOut  Decision = "timed_out"
	Withdrawn Decision = "withdrawn" // the caller left, or the stack stopped
)

// An Event holds names, numbers and codes. Events leave the machine, so no field may
// hold arguments, results or other text that a server or a model wrote.
type Event struct {
	Seq  int64     `json:"seq"`
	Time time.Time `json:"time"`
	Kind Kind      `json:"kind"`

	Stack  string `json:"stack,omitzero"`
	Server string `json:"server,omitzero"`
	Tool   string `json:"tool,omitzero"`
	Caller string `json:"caller,omitzero"`
	Run    string `json:"run,omitzero"`

	// Call is, in a call's later events, the Seq of its start; zero if the start was lost.
	Call          int64    `json:"call,omitzero"`
	Outcome       Outcome  `json:"outcome,omitzero"`
	Duration      Duration `json:"durationMs,omitzero"`
	ArgumentBytes int      `json:"argumentBytes,omitzero"`
	ResultChars   int      `json:"resultChars,omitzero"`
	Cut           bool     `json:"cut,omitzero"`

	// Lost is how many events a gap stands for, where that is known.
	Lost int `json:"lost,omitzero"`

	// Host is the refused name or address, and Reason a code for why. Allow is the
	// egress line that would let it through, if any would.
	Host   string `json:"host,omitzero"`
	Reason string `json:"reason,omitzero"`
	Allow  string `json:"allow,omitzero"`
}

// Duration is a [time.Duration] that JSON shows in milliseconds, to the microsecond.
type Duration time.Duration

func (d Duration) String() string { return time.Duration(d).String() }

func (d Duration) MarshalJSON() ([]byte, error) {
	return json.Marshal(float64(time.Duration(d).Microseconds()) / 1000)
}

func (d *Duration) UnmarshalJSON(data []byte) error {
	var ms float64
	if err := json.Unmarshal(data, &ms); err != nil {
		return err
	}
	*d = Duration(math.Round(ms * float64(time.Millisecond)))
	return nil
}
