package sleeve

import (
	"fmt"
	"time"

	"sleevedock/dock/sleeve/model"
	"sleevedock/observe"
)

// LineKind says what a [Line] shows.
type LineKind string

// The kinds of line.
const (
	TaskLine   LineKind = "task"
	TextLine   LineKind = "text"
	CallLine   LineKind = "call" // its text is the arguments
	ResultLine LineKind = "result"
	NoteLine   LineKind = "note"
)

// A Line is one item of a transcript.
type Line struct {
	Time     time.Time       `json:"time"`
	Kind     LineKind        `json:"kind"`
	Tool     string          `json:"tool,omitempty"`
	Outcome  observe.Outcome `json:"outcome,omitempty"`
	Duration time.Duration   `json:"duration,omitempty"`
	Text     string          `json:"text"`
}

// Transcript tells any part of a journal to a person, compacted turns included. It is not masked.
func Transcript(entries []Entry) []Line {
	var lines []Line
	for _, e := range entries {
		for _, line := range e.lines() {
			line.Time = e.Time
			lines = append(lines, line)
		}
	}
	return lines
}

func (e Entry) lines() []Line {
	switch e.Kind {
	case Tasked:
		return []Line{{Kind: TaskLine, Text: e.Task}}
	case Replied:
		return replyLines(e.Reply)
	case Started:
		return []Line{{Kind: CallLine, Tool: e.Tool, Text: e.Arguments}}
	case Waiting:
		return []Line{{Kind: NoteLine, Tool: e.Tool, Text: "The call waits for approval: dock approve " + e.Approval}}
	case Ended:
		return []Line{{Kind: ResultLine, Tool: e.Tool, Outcome: e.Outcome, Duration: e.Duration, Text: e.Result.Text}}
	case Compacted:
		return []Line{{Kind: NoteLine, Text: fmt.Sprintf("To make room, the model summarized all but its last %d turns:\n%s", e.Kept, e.Reply.Text())}}
	}
	return nil
}

func replyLines(reply model.Reply) (lines []Line) {
	if text := reply.Text(); !isBlank(text) {
		lines = append(lines, Line{Kind: TextLine, Text: text})
	}
	if reply.Cut {
		lines = append(lines, Line{Kind: NoteLine, Text: "The reply reached the model's output limit."})
	}
	for _, c := range reply.Calls() {
		if fault := faultOf(c, reply); fault != "" {
			lines = append(lines,
				Line{Kind: CallLine, Tool: c.Tool, Text: string(c.Arguments)},
				Line{Kind: ResultLine, Tool: c.Tool, Outcome: observe.NotSent, Text: fault})
		}
	}
	return lines
}
