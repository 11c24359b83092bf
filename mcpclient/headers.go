package mcpclient

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
	"golang.org/x/net/http/httpguts"
)

const (
	sessionHeader = "Mcp-Session-Id"
	versionHeader = "Mcp-Protocol-Version"
)

// A mirroredArgument is one that a tool's schema, with x-mcp-header, asks to
// have repeated in a header, for gateways to route on.
type mirroredArgument struct {
	path   []string // escaped for gjson
	header string
	flaw   string // why the annotation is invalid
}

// maxMirrorDepth bounds the search, each level of which reads the levels below again.
const maxMirrorDepth = 16

func mirroredArguments(schema gjson.Result, path []string) (found []mirroredArgument) {
	if len(path) == maxMirrorDepth || !strings.Contains(schema.Raw, "x-mcp-header") {
		return nil
	}
	for name, property := range schema.Get("properties").ForEach {
		path := append(slices.Clip(path), gjson.Escape(name.Str))
		if header := property.Get("x-mcp-header"); header.Exists() {
			argument := mirroredArgument{path: path, header: "Mcp-Param-" + header.Str}
			if !httpguts.ValidHeaderFieldName(header.Str) {
				argument.flaw = "is not a header's name"
			} else if !fitsHeader(property.Get("type")) {
				argument.flaw = "is on something other than a string, an integer or a boolean"
			}
			found = append(found, argument)
		}
		found = append(found, mirroredArguments(property, path)...)
	}
	return found
}

// fitsHeader takes a schema's type, which may be a list that adds null.
func fitsHeader(kinds gjson.Result) (fits bool) {
	for _, kind := range kinds.Array() {
		switch kind.Str {
		case "string", "integer", "boolean":
			fits = true
		case "null":
		default:
			return false
		}
	}
	return fits
}

// mirrorFlaw returns why a tool with these arguments must not be called, or "".
func mirrorFlaw(arguments []mirroredArgument) string {
	seen := map[string]bool{}
	for _, argument := range arguments {
		header := strings.ToLower(argument.header)
		if seen[header] {
			argument.flaw = "is used twice"
		}
		if seen[header] = true; argument.flaw != "" {
			return fmt.Sprintf("the x-mcp-header of its argument %q %s", strings.Join(argument.path, "."), argument.flaw)
		}
	}
	return ""
}

// setRoutingHeaders repeats parts of a message in headers, as 2026-07-28 requires.
func setRoutingHeaders(header http.Header, message *outgoing, tools *toolList) {
	header.Set("Mcp-Method", message.method)
	if message.call == nil || message.call.Tool == "" {
		return
	}
	header.Set("Mcp-Name", headerValue(message.call.Tool))
	for _, argument := range tools.mirrored[message.call.Tool] {
		if text, present := argument.textIn(message.call.Arguments); present {
			header.Set(argument.header, headerValue(text))
		}
	}
}

func (a mirroredArgument) textIn(arguments []byte) (text string, present bool) {
	switch value := gjson.GetBytes(arguments, strings.Join(a.path, ".")); value.Type {
	case gjson.String, gjson.True, gjson.False:
		return value.String(), true
	case gjson.Number:
		return strconv.FormatFloat(value.Num, 'f', -1, 64), true
	}
	return "", false
}

// CheckParamHeaders says how the Mcp-Param headers of a 2026-07-28 tool call differ from its arguments.
func CheckParamHeaders(header http.Header, inputSchema, arguments []byte) error {
	if !bytes.Contains(inputSchema, []byte("x-mcp-header")) {
		return nil
	}
	for _, argument := range mirroredArguments(gjson.ParseBytes(inputSchema), nil) {
		text, present := argument.textIn(arguments)
		values := header.Values(argument.header)
		matches := len(values) == 1 && (values[0] == headerValue(text) || values[0] == wrapped(text))
		if argument.flaw == "" && (present && !matches || !present && len(values) > 0) {
			return fmt.Errorf("the header %s must repeat the argument %q", argument.header, strings.Join(argument.path, "."))
		}
	}
	return nil
}

const wrapPrefix, wrapSuffix = "=?base64?", "?="

func wrapped(text string) string {
	return wrapPrefix + base64.StdEncoding.EncodeToString([]byte(text)) + wrapSuffix
}

// headerValue wraps in base64 any text that a header would not carry unchanged.
func headerValue(text string) string {
	unsafe := strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
	if unsafe || strings.TrimSpace(text) != text || strings.HasPrefix(text, wrapPrefix) && strings.HasSuffix(text, wrapSuffix) {
		return wrapped(text)
	}
	return text
}
