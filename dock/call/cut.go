package call

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"
	"unicode/utf8"
)

// cutMeta is the member of a result's _meta that says what the dock cut.
const cutMeta = "dock/cut"

const (
	maxBlocks    = 1000
	minFieldRoom = 2000
)

// A budget shares one limit, in code points, among all that a model reads of a
// result. Fields around that have room of their own, so that they never displace it.
type budget struct {
	limit      int
	seen, kept int
	fieldRoom  int
	omitted    int // blocks and fields left out for their number or size
}

func newBudget(limit int) budget { return budget{limit: limit, fieldRoom: max(limit, minFieldRoom)} }

// whole reports whether nothing is to be cut.
func (b *budget) whole() bool { return b.limit == math.MaxInt }

// take returns as much of the start of text as the limit still allows.
func (b *budget) take(text []byte) []byte {
	room := max(0, b.limit-b.seen)
	if b.takeWhole(countChars(text)) {
		return text
	}
	b.kept += room
	return text[:charsLength(text, room)]
}

func (b *budget) takeWhole(chars int) (fits bool) {
	if b.seen += chars; b.seen > b.limit {
		return false
	}
	b.kept += chars
	return true
}

func (b *budget) takeField(chars int) (fits bool) {
	if chars > b.fieldRoom {
		b.omitted++
		return false
	}
	b.fieldRoom -= chars
	return true
}

func (b *budget) exceeded() bool { return b.seen > b.kept || b.omitted > 0 }

// notice says what was cut, and how to read it under handle.
func (b *budget) notice(handle string, structuredLost bool) []byte {
	var notice []byte
	if b.seen > b.kept {
		notice = fmt.Appendf(nil, `[The dock cut this result from %d characters to its first %d. `+
			`To see the rest, call read_result with {"handle":%q,"offset":%[2]d}.`, b.seen, b.kept, handle)
	} else {
		notice = fmt.Appendf(nil, `[The dock cut this result. To see all its text, call read_result with {"handle":%q}.`, handle)
	}
	if b.omitted > 0 {
		notice = fmt.Appendf(notice, " It left out blocks or fields that were too many or too large (%d in all).", b.omitted)
	}
	if structuredLost {
		notice = append(notice, " It left out the structured content."...)
	}
	if structuredLost || b.omitted > 0 {
		notice = append(notice, ` For the fields beside the text, give "part":"fields" and no offset.`...)
	}
	return append(notice, ']')
}

func (b *budget) appendMeta(dst []byte, handle string, structuredDropped bool) []byte {
	dst = fmt.Appendf(dst, `%q:{"originalChars":%d,"keptChars":%d,"structuredContentDropped":%t`, cutMeta, b.seen, b.kept, structuredDropped)
	if handle != "" {
		dst = fmt.Appendf(dst, `,"handle":%q`, handle)
	}
	return append(dst, "},"...)
}

// charsLength returns how many bytes the first chars code points of valid UTF-8 take.
func charsLength(text []byte, chars int) int {
	end := 0
	for chars > 0 && end < len(text) {
		next := end + min(chars, len(text)-end) // so many bytes hold no more code points
		chars -= countChars(text[end:next])
		end = next
	}
	for end < len(text) && !utf8.RuneStart(text[end]) {
		end++
	}
	return end
}

// countChars counts the code points of valid UTF-8: every byte but those of
// the form 10xxxxxx. It is several times faster than utf8.RuneCount, which validates.
func countChars(text []byte) int {
	chars := len(text)
	for ; len(text) >= 8; text = text[8:] {
		word := binary.LittleEndian.Uint64(text)
		chars -= bits.OnesCount64(word &^ (word << 1) & 0x8080808080808080)
	}
	for _, c := range text {
		if !utf8.RuneStart(c) {
			chars--
		}
	}
	return chars
}
