package specs

import (
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/aymanbagabas/go-udiff/lcs"
)

// A diffLine is a line with its mark. Class is add, del, gap or empty.
type diffLine struct{ Class, Text string }

const diffContext = 3

// diff returns the lines that differ between two texts, with those near them.
func diff(before, after string) (shown []diffLine) {
	old, now := slices.Collect(strings.Lines(before)), slices.Collect(strings.Lines(after))
	show := func(class, mark string, lines []string) {
		for _, line := range lines {
			shown = append(shown, diffLine{class, mark + strings.TrimSuffix(line, "\n")})
		}
	}
	showSame := func(lines []string, first, last int) {
		if len(lines) > first+last+1 {
			show("", "  ", lines[:first])
			show("gap", "  ", []string{"…"})
			lines = lines[len(lines)-last:]
		}
		show("", "  ", lines)
	}
	var at, first int
	for _, change := range lcs.DiffLines(old, now) {
		showSame(old[at:change.Start], first, diffContext)
		show("del", "- ", old[change.Start:change.End])
		show("add", "+ ", now[change.ReplStart:change.ReplEnd])
		at, first = change.End, diffContext
	}
	if shown != nil {
		showSame(old[at:], first, 0)
	}
	return shown
}

// combine applies two people's changes to the text that both began with, unless they overlap.
func combine(base, theirs, mine string) (string, bool) {
	edits, ok := udiff.Merge(udiff.Lines(base, theirs), udiff.Lines(base, mine))
	if !ok {
		return "", false
	}
	text, err := udiff.Apply(base, edits)
	return text, err == nil
}
