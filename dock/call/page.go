package call

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"unicode/utf8"

	"sleevedock/observe"
)

const (
	maxMatches   = 20
	matchContext = 150 // bytes on each side
)

var readResultTool = ownTool(readResultName,
	"Read or search the rest of a tool result that the dock cut. The notice at the cut gives the handle.",
	`{"type":"object","properties":{"handle":{"type":"string"},`+
		`"offset":{"type":"integer","description":"How many characters to skip."},`+
		`"length":{"type":"integer","description":"How many to return. By default, as many as fit."},`+
		`"search":{"type":"string","description":"Return only the places that hold this exact text, in any case."},`+
		`"part":{"type":"string","enum":["text","fields"],"description":"Text by default. Fields has the structured content, as JSON."}},`+
		`"required":["handle"]}`, true)

// A reading is the arguments of read_result.
type reading struct {
	Handle string `json:"handle"`
	Offset int    `json:"offset"`
	Length int    `json:"length"`
	Search string `json:"search"`
	Part   string `json:"part"`
}

func (r *reading) decode(arguments []byte) error {
	switch err := decodeArguments(arguments, r); {
	case err != nil:
		return err
	case r.Handle == "":
		return errors.New("the handle is missing")
	case r.Offset < 0 || r.Length < 0:
		return errors.New("the offset and the length cannot be negative")
	case r.Part != "" && r.Part != "text" && r.Part != "fields":
		return errors.New(`the part must be "text" or "fields"`)
	}
	return nil
}

func readResult(_ *table, arguments []byte, s shape) Result {
	var asked reading
	if err := asked.decode(arguments); err != nil {
		return s.misused(err, `{"handle": "HANDLE", "offset": 20000} or {"handle": "HANDLE", "search": "error"}`)
	}
	room := min(cmp.Or(asked.Length, s.limit), s.limit)
	s.limit = math.MaxInt // a page keeps to room by itself
	kept := s.shelf.get(asked.Handle)
	if kept == nil {
		return s.failure(observe.ToolError, "This stack keeps no result under that handle. One is kept for an hour after it was last read, "+
			"unless newer ones need the room or the dock restarts. Make the first call again only if it is safe to repeat.")
	}
	text, fields := kept.parts(s.masker)
	if asked.Part == "fields" {
		text = fields
	}
	switch total := countChars(text); {
	case asked.Offset > total:
		return s.failure(observe.ToolError, fmt.Sprintf("The offset is past the end, which is at %d.", total))
	case asked.Search != "":
		return s.text(observe.OK, matches(text, asked.Search, asked.Offset, room))
	default:
		return s.text(observe.OK, page(text, asked.Offset, min(room, total-asked.Offset), total))
	}
}

// page returns length characters of text from offset, and a note of where they end.
func page(text []byte, offset, length, total int) []byte {
	text = text[charsLength(text, offset):]
	text = text[:charsLength(text, length)]
	if end := offset + length; end < total {
		return fmt.Appendf(nil, "%s\n[Characters %d to %d of %d. To read on, give \"offset\":%[3]d.]", text, offset, end, total)
	}
	return fmt.Appendf(nil, "%s\n[Characters %d to %d, the end.]", text, offset, total)
}

// matches quotes each place in text, from offset on, that holds query. It stops
// at room characters, and a match that is already in a quote gets none of its own.
func matches(text []byte, query string, offset, room int) []byte {
	text = text[charsLength(text, offset):]
	// Lower case may change a character's length, but never the number of them.
	folded, wanted := bytes.ToLower(text), bytes.ToLower([]byte(query))
	var found []byte
	for count := 0; ; count++ {
		at := bytes.Index(folded, wanted)
		switch {
		case at < 0 && count == 0:
			return fmt.Appendf(nil, "[No match from offset %d on.]", offset)
		case at < 0:
			return append(found, "[There are no more matches.]"...)
		}
		before, length := countChars(folded[:at]), countChars(wanted)
		start, end := around(text, charsLength(text, before), charsLength(text, before+length))
		quote := text[start:end]
		quote = quote[:charsLength(quote, max(room, 2*matchContext))]
		if count == maxMatches || count > 0 && countChars(found)+countChars(quote) > room {
			return fmt.Appendf(found, `[There are more matches. To search on, give "offset":%d.]`, offset+before)
		}
		found = fmt.Appendf(found, "[From offset %d:]\n%s\n", offset+countChars(text[:start]), quote)

		// The next search starts where a match would first run past this quote.
		passed := max(before+1, countChars(text[:start+len(quote)])-length+1)
		text, folded, offset = text[charsLength(text, passed):], folded[charsLength(folded, passed):], offset+passed
	}
}

// around widens text[start:end] by some context, to whole characters.
func around(text []byte, start, end int) (from, to int) {
	from, to = max(0, start-matchContext), min(len(text), end+matchContext)
	for !utf8.RuneStart(text[from]) {
		from++
	}
	for to < len(text) && !utf8.RuneStart(text[to]) {
		to--
	}
	return from, to
}
