package draft

import (
	"reflect"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"
	"go.yaml.in/yaml/v3"
)

// A style is a way to indent.
type style struct {
	indent    int
	flushList bool // a list's dashes stand under its name
}

var styles = []style{{2, false}, {2, true}, {4, false}, {4, true}}

func (s style) encode(node *yaml.Node) ([]string, error) {
	walk(node, func(n *yaml.Node) {
		if n.Style&(yaml.FoldedStyle|yaml.LiteralStyle) != 0 { // the library adds line breaks when it folds
			n.Style = Scalar(n.Value).Style
		}
	})
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(s.indent)
	if s.flushList {
		encoder.CompactSeqIndent()
	}
	if err := encoder.Encode(node); err != nil {
		return nil, err
	}
	err := encoder.Close()
	return slices.Collect(strings.Lines(text.String())), err
}

// Text returns the document. The library rewrites spacing and drops blank lines, so its output is
// used only for the lines that changed; the rest are the author's.
func (d *Draft) Text() (string, error) {
	if !d.changed {
		return d.text, nil
	}
	original, err := parse(d.text)
	if err != nil {
		return "", err
	}
	written := slices.Collect(strings.Lines(strings.TrimSuffix(d.text, "\n") + "\n"))
	var before, after []string
	fewest := -1
	for _, style := range styles {
		lines, err := style.encode(original)
		if err != nil {
			return "", err
		}
		if strange := countMissing(lines, written); fewest < 0 || strange < fewest {
			fewest, before = strange, lines
			if after, err = style.encode(d.document); err != nil {
				return "", err
			}
		}
	}
	plain, merged := strings.Join(after, ""), merge(passages(written, before), before, after)
	if len(original.Content[0].Content) > 0 && Same(merged, plain) {
		return merged, nil
	}
	return plain, nil
}

func countMissing(lines, from []string) (missing int) {
	for _, diff := range lcs.DiffLines(squeezed(lines), squeezed(from)) {
		missing += diff.End - diff.Start
	}
	return missing
}

// squeezed keeps of each line's spaces only its indentation.
func squeezed(lines []string) []string {
	keys := make([]string, len(lines))
	for i, line := range lines {
		content := strings.TrimLeft(line, " ")
		keys[i] = line[:len(line)-len(content)] + strings.Join(strings.Fields(content), "")
	}
	return keys
}

// A passage is what the author wrote for the library's lines from start to end.
type passage struct {
	start, end int
	written    []string
}

func passages(written, encoded []string) (all []passage) {
	var from, to int
	pairUntil := func(end int) {
		for ; from < end; from, to = from+1, to+1 {
			all = append(all, passage{from, from + 1, written[to : to+1]})
		}
	}
	for _, diff := range lcs.DiffLines(squeezed(encoded), squeezed(written)) {
		pairUntil(diff.Start)
		end := diff.ReplEnd // blank lines after a passage outlive a change to it
		for end > diff.ReplStart && strings.TrimSpace(written[end-1]) == "" {
			end--
		}
		all = append(all, passage{diff.Start, diff.End, written[diff.ReplStart:end]}, passage{diff.End, diff.End, written[end:diff.ReplEnd]})
		from, to = diff.End, diff.ReplEnd
	}
	pairUntil(len(encoded))
	return all
}

// merge gives after, with the author's text for each passage that is as it was before.
func merge(passages []passage, before, after []string) string {
	gone := make([]bool, len(before))
	added := make([][]string, len(before)+1) // by the line that they come before
	for _, diff := range lcs.DiffLines(before, after) {
		for i := diff.Start; i < diff.End; i++ {
			gone[i] = true
		}
		added[diff.Start] = append(added[diff.Start], after[diff.ReplStart:diff.ReplEnd]...)
	}
	var lines []string
	flush := func(at int) { lines, added[at] = append(lines, added[at]...), nil }
	keep := func(p passage) { // but for the second blank line that a removed paragraph leaves
		afterGap := p.start > 0 && gone[p.start-1] && len(lines) > 0 && lines[len(lines)-1] == "\n"
		if !afterGap || !slices.Equal(p.written, []string{"\n"}) {
			lines = append(lines, p.written...)
		}
	}
	for _, p := range passages {
		if p.start == p.end {
			if p.start == len(before) || !gone[p.start] {
				flush(p.start) // a line added at the end of a paragraph belongs to it
			}
			keep(p)
			continue
		}
		flush(p.start)
		if !slices.Contains(gone[p.start:p.end], true) && len(slices.Concat(added[p.start:p.end]...)) == 0 {
			keep(p)
			continue
		}
		for i := p.start; i < p.end; i++ {
			if flush(i); !gone[i] {
				lines = append(lines, before[i])
			}
		}
	}
	flush(len(before))
	return strings.Join(lines, "")
}

// Same reports whether two texts are readable and hold the same values.
func Same(a, b string) bool {
	first, _ := parse(a)
	second, _ := parse(b)
	return Equal(first, second)
}

// Equal reports whether two values are there and mean the same, however they are written.
func Equal(a, b *yaml.Node) bool {
	var first, second any
	return a != nil && b != nil && a.Decode(&first) == nil && b.Decode(&second) == nil && reflect.DeepEqual(first, second)
}
