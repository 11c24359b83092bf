package call

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"unicode/utf8"
)

// cutMeta is the member of a result's _meta that says what the dock cut.
const cutMeta = "dock/cut"

// A budget shares one limit, in code points, among all the text of a result.
type budget struct {
	limit int
	seen  int // all the text offered, kept or not
}

// take returns as much of the start of text as the limit still allows.
func (b *budget) take(text []byte) []byte {
	room, chars := b.limit-b.seen, countChars(text)
	b.seen += chars
	if chars <= room {
		return text
	}
	end := 0
	for range room {
		_, size := utf8.DecodeRune(text[end:])
		end += size
	}
	return text[:end]
}

func (b *budget) exceeded() bool { return b.seen > b.limit }

func (b *budget) notice() []byte {
	return fmt.Appendf(nil, "[The dock cut this result from %d characters to its first %d. To see the rest, ask for a smaller part.]",
		b.seen, b.limit)
}

func (b *budget) appendMeta(dst []byte, structuredDropped bool) []byte {
	return fmt.Appendf(dst, `%q:{"originalChars":%d,"keptChars":%d,"structuredContentDropped":%t},`,
		cutMeta, b.seen, min(b.seen, b.limit), structuredDropped)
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
