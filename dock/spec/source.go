package spec

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxSize is the largest spec, in bytes. A caller need read no more than one byte past it.
const MaxSize = 1 << 20

// The YAML parser's time and memory grow with the square of these, so they are checked first.
const (
	maxTokens     = 20_000
	maxDepth      = 20
	maxNameLength = 256
)

// lineEnds is applied before parsing, as the YAML library miscounts lines that end otherwise.
var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// document returns the file's one YAML document, or nil having reported why not.
func (r *report) document(source []byte) ast.Node {
	if len(source) > MaxSize {
		r.fail(0, "the file is larger than 1 MB", "check that it is a spec, and move long texts to the workspace")
		return nil
	}
	text, ok := r.decode(source)
	if !ok {
		return nil
	}
	r.refuseKeysInLines()

	tokens := r.onlyDocument(lexer.Tokenize(text))
	if tokens == nil || !r.withinLimits(tokens) {
		return nil
	}
	file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if err != nil || len(file.Docs) != 1 || file.Docs[0].Body == nil {
		r.syntaxError(err)
		return nil
	}
	return file.Docs[0].Body
}

func (r *report) decode(source []byte) (string, bool) {
	decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), source)
	if err != nil {
		r.fail(0, "the file is not text", "save it as UTF-8")
		return "", false
	}
	text := lineEnds.Replace(string(decoded))
	r.lines = strings.Split(text, "\n")
	for i, line := range r.lines {
		if !utf8.ValidString(line) || strings.ContainsRune(line, 0) {
			r.fail(i+1, "the file is not UTF-8 text", "save it as UTF-8")
			return "", false
		}
	}
	return text, true
}

func (r *report) withinLimits(tokens token.Tokens) bool {
	var brackets int
	var indents []int // the columns of the open blocks
	for i, t := range tokens {
		isName := t.NextType() == token.MappingValueType || t.PreviousType() == token.MappingKeyType
		switch {
		case t.Type == token.SequenceStartType || t.Type == token.MappingStartType:
			brackets++
		case t.Type == token.SequenceEndType || t.Type == token.MappingEndType:
			brackets = max(brackets-1, 0)
		case t.Type == token.SequenceEntryType || t.Type == token.MappingKeyType || isName && brackets == 0:
			outer, _ := slices.BinarySearch(indents, t.Position.Column)
			indents = append(indents[:outer], t.Position.Column)
		}
		switch {
		case brackets+len(indents) > maxDepth:
			r.fail(t.Position.Line, fmt.Sprintf("nesting is deeper than %d levels", maxDepth), "check the brackets and the indentation")
		case isName && len(t.Value) > maxNameLength:
			r.fail(t.Position.Line, fmt.Sprintf("a field's name is longer than %d characters", maxNameLength), quoteRemedy)
		case i >= maxTokens:
			r.fail(t.Position.Line, fmt.Sprintf("the file has more than %d names, values and marks", maxTokens), "check that it is a spec, and shorten its lists with patterns")
		default:
			continue
		}
		return false
	}
	return true
}

// onlyDocument returns the tokens of the one document that is not empty. The parser cannot be
// asked, as it drops whatever follows two --- in a row.
func (r *report) onlyDocument(tokens token.Tokens) (content token.Tokens) {
	var ended bool
	var directiveLine int
	for _, t := range tokens {
		switch {
		case t.Type == token.DirectiveType:
			directiveLine = t.Position.Line
		case t.Type == token.CommentType || t.Position.Line == directiveLine:
		case t.Type == token.DocumentHeaderType || t.Type == token.DocumentEndType:
			ended = content != nil
		case ended:
			r.fail(t.Position.Line, "a second YAML document starts here", "put each stack in a file of its own")
			return nil
		default:
			content = append(content, t)
		}
	}
	if content == nil {
		r.fail(1, "the file is empty", "write at least mcpServers or model")
	}
	return content
}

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
