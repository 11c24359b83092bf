package call

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"sync"
	"unicode/utf8"

	"sleevedock/mcpclient"
	"sleevedock/observe"
	"sleevedock/sealing"
)

// A shape is what every result is brought to: masked, then cut to limit.
type shape struct {
	masker      *sealing.Masker
	limit       int // math.MaxInt: nothing is cut
	credentials Credentials
	shelf       *shelf // takes the whole of a result that is cut
	path        *Path  // where set, it has the newest masker
}

// renewed takes in the keys that came after the call began, such as a token that was
// refreshed for it. A stack goes on masking the keys that those replace.
func (s shape) renewed() shape {
	if s.path != nil {
		s.masker = s.path.table.Load().config.Masker
	}
	return s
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
	return s.text(outcome, bytes.ToValidUTF8([]byte(lead+reason), replacement))
}

// text returns a result that is one text.
func (s shape) text(outcome observe.Outcome, text []byte) Result {
	d := newDraft(s)
	defer d.release()
	d.isError = outcome != observe.OK
	d.addText(text)
	if outcome == observe.ToolError && s.blocks(d) {
		return s.blocked(true)
	}
	return d.finish(outcome, func() string {
		return s.keep(append(appendQuoted([]byte(`{"content":[{"type":"text","text":`), text), "}]}"...))
	})
}

// result masks and cuts a server's CallToolResult. It may keep raw, which must not change afterwards.
func (s shape) result(raw []byte) Result {
	if !utf8.Valid(raw) {
		raw = bytes.ToValidUTF8(raw, replacement)
	}
	d, err := s.read(raw)
	defer d.release()
	outcome := observe.OK
	switch {
	case err != nil:
		return s.failure(observe.Unknown, "the server's reply is not a readable tool result: "+err.Error())
	case s.blocks(d):
		return s.blocked(d.isError)
	case d.isError:
		outcome = observe.ToolError
	}
	return d.finish(outcome, func() string { return s.keep(raw) })
}

// read returns the draft of a CallToolResult, to be released even after an error.
func (s shape) read(raw []byte) (*draft, error) {
	d := newDraft(s)
	err := d.read(raw)
	if splits := d.splits.splits; err == nil && len(splits) > 0 {
		d.reset(s)
		d.splits.splits, d.splits.mending = splits, true
		err = d.read(raw)
	}
	return d, err
}

func (s shape) keep(raw []byte) (handle string) {
	return s.shelf.put(&original{reply: raw, masker: s.masker, credentials: s.credentials})
}

func (s shape) blocks(d *draft) bool { return s.credentials == Block && d.credentials > 0 }

// blocked stands in for a result that holds a credential.
func (s shape) blocked(isError bool) Result {
	s.limit, s.credentials = math.MaxInt, Mask
	report := "success"
	if isError {
		report = "an error"
	}
	return s.failure(observe.ToolError, "The call ran, but the dock withheld its result, because it holds a credential "+
		"and the spec says `credentials: block` for this server. The server reported "+report+".")
}

// progress masks and cuts the reports that go to report, which may be nil.
func (s shape) progress(report func(mcpclient.Progress)) func(mcpclient.Progress) {
	if report == nil {
		return nil
	}
	return func(progress mcpclient.Progress) {
		progress.Message = fmt.Sprintf("%.*s", maxProgressChars, s.renewed().copier().mask([]byte(progress.Message)))
		report(progress)
	}
}

const maxProgressChars = 1000

// A draft is a result in the making. Its parts are masked JSON, and each item
// of content, meta and other has a comma after it.
type draft struct {
	walker
	copier
	budget
	content, structured, meta, other []byte
	isError, hasText                 bool
	blocks                           int
	media                            mediaBudget
	splits                           splitFinder
}

var drafts = sync.Pool{New: func() any { return new(draft) }}

func newDraft(s shape) *draft {
	d := drafts.Get().(*draft)
	d.reset(s)
	return d
}

// reset empties the draft and keeps its buffers.
func (d *draft) reset(s shape) {
	d.copier = copier{masker: s.masker, unquoter: d.unquoter, masksCredentials: s.credentials != Allow}
	d.budget, d.isError, d.hasText, d.blocks = newBudget(s.limit), false, false, 0
	d.content, d.structured, d.meta, d.other = d.content[:0], d.structured[:0], d.meta[:0], d.other[:0]
	d.media, d.splits = mediaBudget{decoded: d.media.decoded}, splitFinder{tail: d.splits.tail[:0]}
}

// maxPooledBytes keeps one huge result from pinning its memory while the dock is busy.
const maxPooledBytes = 4 << 20

func (d *draft) release() {
	if cap(d.buffer)+cap(d.content)+cap(d.structured)+cap(d.meta)+cap(d.other)+cap(d.media.decoded) <= maxPooledBytes {
		d.start(nil)
		drafts.Put(d)
	}
}

// addText adds a block with what the limit allows of text, masked.
func (d *draft) addText(text []byte) {
	if kept := d.take(d.mask(text)); len(kept) > 0 {
		d.addBlock(kept)
	}
}

// addNote adds the dock's own words in place of a block.
func (d *draft) addNote(note []byte) {
	if d.takeField(len(note)) {
		d.addBlock(note)
	}
}

func (d *draft) addBlock(text []byte) {
	d.content = append(d.content, `{"type":"text","text":`...)
	d.content = append(appendQuoted(d.content, text), "},"...)
}

// finish applies the rules that need the whole result, and joins its parts.
// If anything is lost to the limit, it calls keep for a handle to the whole.
func (d *draft) finish(outcome observe.Outcome, keep func() (handle string)) Result {
	if !d.hasText {
		d.addText(d.structured)
	}
	// A key that is itself JSON can span several members, where no marker fits.
	_, holdsKey := d.masker.FindSecret(d.structured)
	tooLong := countChars(d.structured) > d.limit
	dropped := holdsKey || tooLong
	cut := dropped || d.exceeded()
	if d.credentials > 0 {
		d.addBlock([]byte("[The dock masked what looks like a credential as " + sealing.CredentialMarker + ". Do not write that text back.]"))
	}
	var handle string
	if tooLong || d.exceeded() {
		handle = keep()
		d.addBlock(d.notice(handle, tooLong && d.hasText))
	}
	if cut {
		d.meta = d.appendMeta(d.meta, handle, dropped)
	}

	whole := slices.Concat([]byte(`{"content":[`), closeList(d.content, ']'), []byte(","), d.fields(!dropped))
	return Result{Outcome: outcome, JSON: closeList(whole, '}'), chars: d.seen, cut: cut}
}

// fields ends the draft, and returns every member but content, each with a comma after it.
func (d *draft) fields(withStructured bool) []byte {
	if len(d.structured) > 0 && withStructured {
		d.other = append(append(append(d.other, `"structuredContent":`...), d.structured...), ',')
	}
	if len(d.meta) > 0 {
		d.other = append(append(append(d.other, `"_meta":{`...), closeList(d.meta, '}')...), ',')
	}
	if d.isError {
		d.other = append(d.other, `"isError":true,`...)
	}
	return d.other
}
