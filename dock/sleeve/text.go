package sleeve

import (
	"slices"
	"strings"
)

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }

// paragraphs joins the texts that are not blank.
func paragraphs(texts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(texts), isBlank), "\n\n")
}

// firstChars returns at most n code points.
func firstChars(text string, n int) string {
	for at := range text {
		if n--; n < 0 {
			return text[:at]
		}
	}
	return text
}

// clip keeps about size bytes of text, from both of its ends.
func clip(text string, size int) string {
	const gap = " […] "
	if len(text) <= size+len(gap) {
		return text
	}
	return strings.ToValidUTF8(text[:size/2]+gap+text[len(text)-size/2:], "")
}
