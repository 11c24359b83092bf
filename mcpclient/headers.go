package mcpclient

import (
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
	if message.call == nil {
		return
	}
	header.Set("Mcp-Name", headerValue(message.call.Tool))
	for _, argument := range tools.mirrored[message.call.Tool] {
		switch value := gjson.GetBytes(message.call.Arguments, strings.Join(argument.path, ".")); value.Type {
		case gjson.String, gjson.True, gjson.False:
			header.Set(argument.header, headerValue(value.String()))
		case gjson.Number:
			header.Set(argument.header, strconv.FormatFloat(value.Num, 'f', -1, 64))
		}
	}
}

// headerValue wraps in base64 any text that a header would not carry unchanged.
func headerValue(text string) string {
	const prefix, suffix = "=?base64?", "?="
	unsafe := strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
	if unsafe || strings.TrimSpace(text) != text || strings.HasPrefix(text, prefix) {
		return prefix + base64.StdEncoding.EncodeToString([]byte(text)) + suffix
	}
	return text
}
