package sleeve

import (
	"cmp"
	"fmt"
	"math"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"sleevedock/dock/sleeve/model"
)

const (
	workspace = "/workspace"
	endOfFile = math.MaxInt
)

// sightings holds, for each file that the run has read or written, the lines
// that are in the model's context. The sleeve cannot know that: results are cut
// after it has sent them.
type sightings map[string]*sighting

type sighting struct {
	seen spans
	// The latest read that was cut, as far as read_result has taken it.
	cut     Cut
	cutCall model.Call
	cutText string
}

// spans are in the order of their first lines.
type spans []span

// A span is the lines from first up to, but not including, end.
type span struct {
	first, end int
	turn       int
	own        bool // the model wrote them
}

func fileOf(c model.Call) string {
	name := gjson.GetBytes(c.Arguments, "path").Str
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join(workspace, name)
}

// note takes in a call that succeeded.
func (s sightings) note(c model.Call, end Entry, turn int) {
	switch c.Tool {
	case "write_file":
		s[fileOf(c)] = &sighting{seen: spans{{first: 1, end: endOfFile, turn: turn, own: true}}}
	case "edit_file":
		if file := s[fileOf(c)]; file != nil && !file.seen.whole() {
			*file = sighting{} // Its lines may have moved.
		}
	case "read_file":
		name := fileOf(c)
		s[name] = cmp.Or(s[name], &sighting{})
		s[name].read(c, end, turn)
	case "read_result":
		for _, file := range s {
			if file.cut.Handle != "" && file.cut.Handle == gjson.GetBytes(c.Arguments, "handle").Str {
				file.readOn(c, end.Result.Text, turn)
			}
		}
	}
}

func (s *sighting) read(c model.Call, end Entry, turn int) {
	text := end.Result.Text
	if end.Cut.cuts() {
		text = firstChars(text, end.Cut.Kept)
		s.cut, s.cutCall, s.cutText = end.Cut, c, text
	}
	lines := linesRead(c, text, end.Cut.cuts())
	if s.seen.whole() && !(spans{lines}).whole() {
		s.seen = nil // It may have changed since.
	}
	s.add(lines, turn)
}

// readOn takes in a page of the cut read, if it follows on from what was seen.
func (s *sighting) readOn(c model.Call, page string, turn int) {
	asked := gjson.ParseBytes(c.Arguments)
	offset, note := int(asked.Get("offset").Int()), strings.LastIndexByte(page, '\n')
	if asked.Get("search").Str != "" || asked.Get("part").Str == "fields" || offset > s.cut.Kept || note < 0 {
		return
	}
	before := firstChars(s.cutText, offset)
	s.cutText = before + page[:note]
	s.cut.Kept = utf8.RuneCountInString(s.cutText)
	lines := linesRead(s.cutCall, s.cutText, s.cut.cuts())
	lines.first += strings.Count(before, "\n")
	s.add(lines, turn)
}

func (s *sighting) add(lines span, turn int) {
	lines.turn = turn
	s.seen = append(s.seen, lines)
	slices.SortStableFunc(s.seen, func(a, b span) int { return cmp.Compare(a.first, b.first) })
}

// linesRead takes a call of read_file and its text, or the start of it.
func linesRead(c model.Call, text string, cut bool) span {
	first := max(1, int(gjson.GetBytes(c.Arguments, "offset").Int()))
	limit := int(gjson.GetBytes(c.Arguments, "limit").Int())
	switch {
	case cut:
		lines := strings.Count(text, "\n")
		return span{first: first, end: first + min(lines, cmp.Or(limit, lines))}
	case limit > 0 && strings.Contains(text, fmt.Sprintf("; more follow from offset %d]", first+limit)):
		return span{first: first, end: first + limit}
	}
	return span{first: first, end: endOfFile}
}

// forget drops what was seen up to and including a turn.
func (s sightings) forget(turn int) {
	for _, file := range s {
		file.seen = slices.DeleteFunc(file.seen, func(lines span) bool { return lines.turn <= turn })
	}
}

func (s spans) whole() bool { return s.firstUnseen() == endOfFile }

func (s spans) firstUnseen() int {
	line := 1
	for _, seen := range s {
		if seen.first <= line {
			line = max(line, seen.end)
		}
	}
	return line
}

// refusal says why a call of this turn must not be made, or is empty.
func (s sightings) refusal(c model.Call, turn int) string {
	if c.Tool != "write_file" {
		return ""
	}
	file := fileOf(c)
	if s[file] == nil {
		return ""
	}
	// The model wrote this call before it saw any result of the same turn.
	seen := slices.DeleteFunc(slices.Clone(s[file].seen), func(lines span) bool { return lines.turn == turn && !lines.own })
	if seen.whole() {
		return ""
	}
	return fmt.Sprintf("you have not seen all of %s, or no longer have it in view, so replacing it could lose the rest. "+
		"Change it with edit_file, or read the rest with read_file from offset %d and write it in a later reply", file, seen.firstUnseen())
}
