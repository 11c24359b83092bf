package spec

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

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
	maxTabsInLine = 100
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
	if tokens == nil || !r.withinLimits(tokens) || !r.readFaithfully(tokens) {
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
	// Without a final line end, the library does not fold the last line of a > block.
	text := strings.TrimSuffix(lineEnds.Replace(string(decoded)), "\n") + "\n"
	r.lines = strings.Split(text, "\n")
	for i, line := range r.lines {
		if !utf8.ValidString(line) || strings.ContainsRune(line, 0) {
			r.fail(i+1, "the file is not UTF-8 text", "save it as UTF-8")
			return "", false
		}
		if strings.Count(line, "\t") > maxTabsInLine {
			r.fail(i+1, fmt.Sprintf("the line has more than %d tabs", maxTabsInLine), "use spaces")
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
