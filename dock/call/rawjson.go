package call

import (
	"bytes"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"sleevedock/sealing"
)

// replacement stands in for bytes that are not UTF-8.
var replacement = []byte("\uFFFD")

// A copier copies JSON that is known to be valid UTF-8 and valid JSON, masked and compact.
type copier struct {
	masker *sealing.Masker
	unquoter
	masksCredentials bool
	credentials      int // how many it has masked
}

func (c *copier) mask(text []byte) []byte {
	text = c.masker.MaskBytes(text)
	if !c.masksCredentials {
		return text
	}
	text, count := sealing.MaskCredentials(text)
	c.credentials += count
	return text
}

// appendValue masks every string, member name and number of value.
func (c *copier) appendValue(dst, value []byte) []byte {
	for len(value) > 0 {
		length := 1
		switch first := value[0]; {
		case first == '"':
			length = quotedLength(value)
			dst = appendQuoted(dst, c.mask(c.unquote(value[:length])))
		case first == '-' || '0' <= first && first <= '9':
			length = numberLength(value)
			dst = c.appendNumber(dst, value[:length])
		case first > ' ':
			dst = append(dst, first)
		}
		value = value[length:]
	}
	return dst
}

// appendNumber turns a number into a string only if it holds a key.
func (c *copier) appendNumber(dst, number []byte) []byte {
	if _, found := c.masker.FindSecret(number); found {
		return appendQuoted(dst, c.masker.MaskBytes(number))
	}
	return append(dst, number...)
}

// An unquoter undoes the escapes of valid JSON strings in a buffer that it reuses.
type unquoter struct{ buffer []byte }

// unquote returns text that is good until the next call.
func (u *unquoter) unquote(quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	// The only error left is half a surrogate pair, which becomes U+FFFD.
	u.buffer, _ = jsontext.AppendUnquote(u.buffer[:0], quoted)
	return u.buffer
}

func appendQuoted(dst, text []byte) []byte {
	dst, _ = jsontext.AppendQuote(dst, text) // its only error reports bytes that it replaced with U+FFFD
	return dst
}

// quotedLength returns the length of the valid string that value starts with.
func quotedLength(value []byte) int {
	for end := 1; ; end++ {
		end += bytes.IndexByte(value[end:], '"')
		backslashes := 0
		for value[end-1-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return end + 1
		}
	}
}

func numberLength(value []byte) int {
	for i, c := range value {
		if (c < '0' || c > '9') && strings.IndexByte("+-.eE", c) < 0 {
			return i
		}
	}
	return len(value)
}

// deeperThan reports whether valid JSON nests more than limit objects and arrays.
func deeperThan(valid []byte, limit int) bool {
	for at, depth := 0, 0; at < len(valid); at++ {
		switch valid[at] {
		case '"':
			at += quotedLength(valid[at:]) - 1
		case '{', '[':
			if depth++; depth > limit {
				return true
			}
		case '}', ']':
			depth--
		}
	}
	return false
}

// closeList ends an array or object whose items were each written with a comma after them.
func closeList(list []byte, bracket byte) []byte {
	return append(bytes.TrimSuffix(list, []byte(",")), bracket)
}
