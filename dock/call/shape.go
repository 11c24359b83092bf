package call

import (
	"bytes"
	"slices"
	"sync"
	"unicode/utf8"

	"sleevedock/observe"
	"sleevedock/sealing"
)

// A shape is what every result is brought to: masked, then cut to limit.
type shape struct {
	masker *sealing.Masker
	limit  int
}

// leads open the text of a failure. They tell a model whether it is safe to try again.
var leads = map[observe.Outcome]string{
	observe.Denied:  "The dock denied this call, so it did not run: ",
	observe.NotSent: "The call was not sent, so it did not run: ",
	observe.Unknown: "The outcome is unknown: the call may have run, and the dock will not repeat it. " +
		"Check whether it took effect before trying again. Cause: ",
}

// minExplanationChars keeps a low limit from cutting the dock's own explanation.
const minExplanationChars = 1000

// failure returns an error result. The reason may quote a server, so it is masked and cut.
func (s shape) failure(outcome observe.Outcome, reason string) Result {
	lead := leads[outcome]
	if lead != "" {
		s.limit = max(s.limit, minExplanationChars)
	}
	d := newDraft(s)
	defer d.release()
	d.isError = true
	d.addText(bytes.ToValidUTF8([]byte(lead+reason), replacement))
	return d.finish(outcome)
}

// result masks and cuts a server's CallToolResult.
func (s shape) result(raw []byte) Result {
	if !utf8.Valid(raw) {
		raw = bytes.ToValidUTF8(raw, replacement)
	}
	d := newDraft(s)
	defer d.release()
	if err := d.read(raw); err != nil {
		return s.failure(observe.Unknown, "the server's reply is not a readable tool result: "+err.Error())
	}
	if d.isError {
		return d.finish(observe.ToolError)
	}
	return d.finish(observe.OK)
}

// A draft is a result in the making. Its parts are masked JSON, and each item
// of content, meta and other has a comma after it.
type draft struct {
	walker
	copier
	budget
	content, structured, meta, other []byte
	isError                          bool
}

var drafts = sync.Pool{New: func() any { return new(draft) }}

func newDraft(s shape) *draft {
	d := drafts.Get().(*draft)
	d.masker, d.budget, d.isError = s.masker, budget{limit: s.limit}, false
	d.content, d.structured, d.meta, d.other = d.content[:0], d.structured[:0], d.meta[:0], d.other[:0]
	return d
}

// maxPooledBytes keeps one huge result from pinning its memory while the dock is busy.
const maxPooledBytes = 4 << 20

func (d *draft) release() {
	if cap(d.buffer)+cap(d.content)+cap(d.structured)+cap(d.meta)+cap(d.other) <= maxPooledBytes {
		d.start(nil)
		drafts.Put(d)
	}
}

// addText adds a block with what the limit allows of text, masked.
func (d *draft) addText(text []byte) {
	if kept := d.take(d.masker.MaskBytes(text)); len(kept) > 0 {
		d.addBlock(kept)
	}
}

func (d *draft) addBlock(text []byte) {
	d.content = append(d.content, `{"type":"text","text":`...)
	d.content = append(appendQuoted(d.content, text), "},"...)
}

// finish applies the rules that need the whole result, and joins its parts.
func (d *draft) finish(outcome observe.Outcome) Result {
	if d.seen == 0 {
		d.addText(d.structured)
	}
	// A key that is itself JSON can span several members, where no marker fits.
	_, holdsKey := d.masker.FindSecret(d.structured)
	dropped := holdsKey || countChars(d.structured) > d.limit
	cut := dropped || d.exceeded()
	if d.exceeded() {
		d.addBlock(d.notice())
	}
	if cut {
		d.meta = d.appendMeta(d.meta, dropped)
	}

	if len(d.structured) > 0 && !dropped {
		d.other = append(append(append(d.other, `"structuredContent":`...), d.structured...), ',')
	}
	if len(d.meta) > 0 {
		d.other = append(append(append(d.other, `"_meta":{`...), closeList(d.meta, '}')...), ',')
	}
	if d.isError {
		d.other = append(d.other, `"isError":true,`...)
	}
	whole := slices.Concat([]byte(`{"content":[`), closeList(d.content, ']'), []byte(","), d.other)
	return Result{Outcome: outcome, JSON: closeList(whole, '}'), chars: d.seen, cut: cut}
}
