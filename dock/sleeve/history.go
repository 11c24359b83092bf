package sleeve

import (
	"fmt"
	"slices"
	"time"

	"sleevedock/dock/sleeve/model"
	"sleevedock/observe"
)

const (
	lostText = "The outcome of this call is unknown: the dock stopped while it was in flight, and it may have run. " +
		"Check whether it took effect before you try again."
	skippedText  = "Not run: the run ended before this call was made."
	cutCallText  = "Not run: your reply reached the output limit, so none of its calls was made. Make them again, with less in each reply."
	cutReplyText = "Your reply reached the output limit. Continue from exactly where it stopped, repeating nothing."
)

// A history is all that a run knows. It is a pure fold of entries, so a resumed
// run sends the model exactly what an unbroken one would have.
type history struct {
	memory memory // what comes before turns
	turns  []turn
	files  sightings
	// measured is the size in tokens that the model gave with its latest reply, or zero after a compaction.
	measured int64
	progress
}

// progress starts anew with each task.
type progress struct {
	replies   int
	tokens    int64
	worked    time.Duration
	cutInARow int
	answer    string // the text since the last call: one reply, or several if it was cut
	answered  bool
}

// A turn is a reply and what has come of it.
type turn struct {
	number int // it goes on counting through compactions and tasks
	reply  model.Reply
	calls  []attempt
	tasks  []string // given after this turn, by runs that continue it
}

// An attempt is a call that the model asked for, and how far it has got.
type attempt struct {
	model.Call
	since   time.Time  // zero until it has started
	meant   model.Call // from its start: the call, or the one inside a call_tool
	intent  bool
	outcome observe.Outcome // empty until it has ended
	result  model.Result
}

func (a *attempt) fail(outcome observe.Outcome, text string) {
	a.outcome, a.result = outcome, model.Result{CallID: a.ID, Text: text, Failed: true}
}

func (h *history) apply(e Entry) error {
	switch e.Kind {
	case Tasked:
		h.begin(e.Task)
	case Replied:
		h.addTurn(e.Reply)
	case Compacted:
		h.compact(e.Reply.Text(), e.Kept)
	case Started, Waiting, Intent, Ended:
		if e.Call < 0 || e.Call >= len(h.calls()) {
			return fmt.Errorf("the run's journal is damaged: its %s entry of %s belongs to no call", e.Kind, e.Time.Format(time.RFC3339))
		}
		h.advance(&h.calls()[e.Call], e)
	default:
		return fmt.Errorf("the run's journal has an entry of the kind %q: use the version of the dock that wrote it", e.Kind)
	}
	h.tokens += e.Tokens()
	h.worked = e.Worked
	return nil
}

// calls returns those of the latest reply. Only they can be open.
func (h *history) calls() []attempt {
	if len(h.turns) == 0 {
		return nil
	}
	return h.turns[len(h.turns)-1].calls
}

// begin takes a task, and closes whatever the run before it left open.
func (h *history) begin(task string) {
	h.progress = progress{}
	if len(h.turns) == 0 {
		h.memory.tasks = append(h.memory.tasks, task)
		return
	}
	last := &h.turns[len(h.turns)-1]
	last.tasks = append(last.tasks, task)
	for i := range last.calls {
		switch a := &last.calls[i]; {
		case a.outcome != "":
		case a.intent:
			a.fail(observe.Unknown, lostText)
		default:
			a.fail(observe.NotSent, skippedText)
		}
	}
}

func (h *history) addTurn(reply model.Reply) {
	t := turn{number: h.turnNumber() + 1, reply: reply}
	for _, c := range reply.Calls() {
		a := attempt{Call: c}
		if fault := faultOf(c, reply); fault != "" {
			a.fail(observe.NotSent, fault)
		}
		t.calls = append(t.calls, a)
	}
	h.turns = append(h.turns, t)
	h.measured = reply.Usage.Total()

	h.replies++
	if h.cutInARow++; !reply.Cut {
		h.cutInARow = 0
	}
	if h.answer += reply.Text(); len(t.calls) > 0 {
		h.answer = ""
	}
	h.answered = !reply.Cut && len(t.calls) == 0
}

// faultOf says why a call is answered without being made, or is empty.
func faultOf(c model.Call, in model.Reply) string {
	if in.Cut {
		return cutCallText
	}
	return c.Fault
}

func (h *history) turnNumber() int { return h.memory.turns + len(h.turns) }

func (h *history) advance(a *attempt, e Entry) {
	switch e.Kind {
	case Started:
		a.since, a.meant = e.Time, model.Call{Tool: e.Tool, Arguments: []byte(e.Arguments)}
	case Intent:
		a.intent = true
	case Ended:
		a.outcome, a.result = e.Outcome, e.Result
		if e.Outcome == observe.OK {
			h.files.note(a.meant, e, h.turnNumber())
		}
	}
}

// compact puts a summary in the place of all but the newest turns.
func (h *history) compact(summary string, kept int) {
	if isBlank(summary) {
		return
	}
	dropped := max(0, len(h.turns)-kept)
	h.memory.absorb(h.turns[:dropped], summary)
	h.turns = slices.Clone(h.turns[dropped:])
	h.files.forget(h.memory.turns)
	h.measured = 0
}

// conversation is what the model is sent. No call may be open.
func (h *history) conversation(system string) *model.Conversation {
	c := &model.Conversation{System: system, Task: h.memory.text(), Turns: make([]model.Turn, len(h.turns))}
	for i, t := range h.turns {
		c.Turns[i] = model.Turn{Reply: t.reply, Note: t.note()}
		for _, a := range t.calls {
			c.Turns[i].Results = append(c.Turns[i].Results, a.result)
		}
	}
	return c
}

func (t turn) note() string {
	if len(t.tasks) == 0 && len(t.calls) == 0 && t.reply.Cut {
		return cutReplyText
	}
	return paragraphs(t.tasks...)
}
