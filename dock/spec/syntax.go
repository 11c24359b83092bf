package spec

import (
	"errors"
	"regexp"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/token"
)

const quoteRemedy = `check the indentation, brackets and quotes, and put a value that holds ": " in quotes`

// quotedSource matches where the YAML library's messages quote the file, which may hold a key.
var quotedSource = regexp.MustCompile(`(?s)\s*(".*|: .*)`)

func (r *report) syntaxError(err error) {
	line, message := 1, "not valid YAML"
	if syntax, ok := errors.AsType[yaml.Error](err); ok && syntax.GetToken() != nil {
		line = syntax.GetToken().Position.Line
		message += ": " + quotedSource.ReplaceAllString(strings.ReplaceAll(syntax.GetMessage(), "\t", `\t`), "")
	}
	r.fail(line, message, r.remedyAt(line, quoteRemedy))
}

// slips are what people type or paste that YAML reads in another way than they meant.
var slips = []struct {
	pattern *regexp.Regexp
	remedy  string
}{
	{regexp.MustCompile(`^ *\t\s*[^\s"{}\[\]]`), "indent with spaces, not tabs"},
	{regexp.MustCompile(`[\x{a0}\x{200b}\x{feff}\x{3000}]`), "retype the line: it holds a no-break space or an invisible character"},
	{regexp.MustCompile(`(^|\s)(//|/\*)`), "start a comment with #"},
	{regexp.MustCompile("^```"), "remove the Markdown fence"},
	{regexp.MustCompile(`[“”‘’]`), `replace the curly quotes with straight ones`},
	{regexp.MustCompile(`[\s\[,](@|\*[.\],]|\*$)`), "put a value that starts with @ or * in quotes"},
	{regexp.MustCompile(`\$\{`), "${...} is not expanded: write the value, or name a key with { secretRef: NAME }"},
	{regexp.MustCompile(`^[\s-]*\w+(:[^\s/]|\s*=)`), "write a colon and a space between a name and its value"},
}

// remedyAt returns the remedy for a slip on the line, if it has one.
func (r *report) remedyAt(line int, otherwise string) string {
	if line < 1 || line > len(r.lines) {
		return otherwise
	}
	text := r.lines[line-1]
	for _, slip := range slips {
		if len(text) <= maxNameLength && slip.pattern.MatchString(text) {
			return slip.remedy
		}
	}
	return otherwise
}

var (
	innerTab = regexp.MustCompile(`\S *\t[ \t]*\S`)
	// wholeEscape matches an escape, unless it is \x, \u or \U without its digits.
	wholeEscape = regexp.MustCompile(`\\(x[[:xdigit:]]{2}|u[[:xdigit:]]{4}|U[[:xdigit:]]{8}|[^xuU]|$)`)
)

// readFaithfully refuses the two things that the YAML library turns into other text without a word:
// a tab inside a plain or double-quoted value, and the backslashes of "C:\Users".
func (r *report) readFaithfully(tokens token.Tokens) bool {
	checked := 0 // the lines searched for escapes
	for i, t := range tokens {
		inBlock := i > 0 && (tokens[i-1].Type == token.LiteralType || tokens[i-1].Type == token.FoldedType)
		if !inBlock && t.Type != token.SingleQuoteType && innerTab.MatchString(t.Origin) {
			r.fail(t.Position.Line, "a value has a tab inside it", `use a space, or write \t in double quotes`)
			return false
		}
		if t.Type != token.DoubleQuoteType || !strings.Contains(t.Origin, `\`) {
			continue
		}
		last := min(t.Position.Line+strings.Count(strings.TrimSpace(t.Origin), "\n"), len(r.lines))
		for checked = max(checked, t.Position.Line-1); checked < last; checked++ {
			if strings.Contains(wholeEscape.ReplaceAllString(r.lines[checked], ""), `\`) {
				r.fail(checked+1, "a backslash in double quotes starts no escape", "double it, or use single quotes")
				return false
			}
		}
	}
	return true
}
