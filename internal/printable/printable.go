// Package printable makes text from servers and users safe to show on a
// terminal, where a control character is a command.
package printable

import (
	"strings"
	"unicode"
)

// Text replaces every control character but newline and tab with U+FFFD.
func Text(text string) string {
	return strings.Map(func(r rune) rune {
		if r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			return unicode.ReplacementChar
		}
		return r
	}, strings.ReplaceAll(text, "\r\n", "\n"))
}

// Line is Text on one line, so that it cannot pass for a row of its own.
func Line(text string) string {
	return Text(strings.Join(strings.Fields(text), " "))
}

// Shorten keeps text to length characters, the last an ellipsis if any were dropped.
func Shorten(text string, length int) string {
	characters, keep := 0, 0
	for at := range text {
		if characters++; characters == length {
			keep = at
		} else if characters > length {
			return text[:keep] + "…"
		}
	}
	return text
}
