package pins

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/aymanbagabas/go-udiff"

	"sleevedock/sealing"
)

const (
	contextLines = 2
	// deepestIndent keeps an outline in proportion to its definition, however that nests.
	deepestIndent = 16
)

// diff shows how one canonical definition became another. An empty before is a new tool.
func diff(before, after string, masker *sealing.Masker) string {
	from, to := outline(before, masker), outline(after, masker)
	if from == to {
		return "(only masked text has changed)\n"
	}
	unified, _ := udiff.ToUnified("", "", from, udiff.Lines(from, to), contextLines) // the edits are made for from
	return unified[strings.Index(unified, "@@"):]
}

// outline writes a definition with one value, or one sentence, on each line.
func outline(definition string, masker *sealing.Masker) string {
	if definition == "" {
		return ""
	}
	var out strings.Builder
	root := parse([]byte(definition), masker)
	if root.kind != '{' {
		root = node{kind: '[', children: []node{root}}
	}
	root.outlineChildren(&out, 0)
	return out.String()
}

var plainName = regexp.MustCompile(`^[\w$][\w$./-]*$`)

func (n node) outlineChildren(out *strings.Builder, depth int) {
	indent := strings.Repeat("  ", min(depth, deepestIndent))
	if depth > deepestIndent {
		indent += fmt.Sprintf("(%d) ", depth)
	}
	for _, child := range n.children {
		label := "-"
		if n.kind == '{' && plainName.MatchString(child.name) {
			label = child.name + ":"
		} else if n.kind == '{' {
			label = quote(child.name) + ":"
		}
		switch {
		case len(child.children) > 0:
			fmt.Fprintf(out, "%s%s\n", indent, label)
			child.outlineChildren(out, depth+1)
		case child.kind == '"':
			for _, sentence := range strings.SplitAfter(child.text, ". ") {
				fmt.Fprintf(out, "%s%s %s\n", indent, label, quote(sentence))
				label = " "
			}
		default:
			fmt.Fprintf(out, "%s%s %s\n", indent, label, child.appendJSON(nil))
		}
	}
}

func quote(text string) string { return `"` + visible(text) + `"` }

// visible spells out what a terminal would act on or hide, as a model reads that too.
func visible(text string) string {
	quoted := strconv.Quote(text)
	var shown strings.Builder
	for _, r := range quoted[1 : len(quoted)-1] {
		if unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point) {
			shown.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			shown.WriteRune(r)
		}
	}
	return shown.String()
}
