package mcpclient

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"
)

const (
	methodCall = "tools/call"
	// maxMessage bounds a message in either direction.
	maxMessage = 32 << 20
	// maxDepth bounds the nesting of a call's arguments and of its result.
	maxDepth = 1000
)

var (
	// ErrTooLarge is the cause when a reply is over the limit on size.
	ErrTooLarge = fmt.Errorf("the server's reply is over the limit of %d MiB; ask for less", maxMessage>>20)
	// ErrTooDeep is the cause when a reply is over the limit on nesting.
	ErrTooDeep = fmt.Errorf("the server's reply is nested over the limit of %d levels", maxDepth)

	errUnreadable = errors.New("the server's reply is not valid MCP")
)

// An outgoing is a message ready to send.
type outgoing struct {
	revision *revision
	id       int64  // 0 unless it is a request
	method   string // empty for a response
	call     *Call  // nil unless it is a Call or an Ask
	line     []byte // compact JSON and a newline
}

// newOutgoing frames a request or, with id 0, a notification. params is a
// compact JSON object with no _meta, or nil.
func newOutgoing(r *revision, id int64, method string, params []byte) *outgoing {
	line := openMessage(id, method, len(params)+len(r.meta))
	hasParams := len(params) > len("{}")
	if hasParams {
		line = append(line, params[1:len(params)-1]...)
	}
	if r.stateless() {
		if hasParams {
			line = append(line, ',')
		}
		line = append(append(line, `"_meta":`...), r.meta...)
	}
	return &outgoing{revision: r, id: id, method: method, line: append(line, "}}\n"...)}
}

// openMessage writes a message up to the first of its params, with room for size more bytes.
func openMessage(id int64, method string, size int) []byte {
	line := append(make([]byte, 0, size+160), `{"jsonrpc":"2.0",`...)
	if id != 0 {
		line = append(strconv.AppendInt(append(line, `"id":`...), id, 10), ',')
	}
	return append(append(append(line, `"method":"`...), method...), `","params":{`...)
}

// newCall checks the arguments, so that they cannot break out of their
// place in the message, and removes only the space between their tokens.
func newCall(r *revision, id int64, call *Call) (*outgoing, error) {
	if call.method != "" {
		return newAsk(r, id, call)
	}
	arguments := jsontext.Value(bytes.TrimSpace(call.Arguments))
	switch {
	case len(arguments) == 0 || string(arguments) == "null":
		arguments = jsontext.Value("{}")
	case len(arguments) > maxMessage:
		return nil, fmt.Errorf("the arguments are over the limit of %d MiB", maxMessage>>20)
	case arguments.Kind() != '{':
		return nil, errors.New("the arguments must be a JSON object")
	case tooDeep(arguments):
		return nil, fmt.Errorf("the arguments are nested over the limit of %d levels", maxDepth)
	}
	line := openMessage(id, methodCall, len(call.Tool)+len(arguments)+len(r.meta))
	line, err := jsontext.AppendQuote(append(line, `"name":`...), call.Tool)
	if err != nil {
		return nil, fmt.Errorf("the tool's name: %w", err)
	}
	line, err = jsontext.AppendFormat(append(line, `,"arguments":`...), arguments, tolerant...)
	if err != nil {
		return nil, fmt.Errorf("the arguments are not valid JSON: %w", err)
	}
	line = strconv.AppendInt(append(append(line, call.continuation...), `,"_meta":{"progressToken":`...), id, 10)
	if line, err = appendCallerMeta(line, call.Meta); err != nil {
		return nil, err
	}
	if r.stateless() {
		line = append(append(line, ','), r.meta[1:len(r.meta)-1]...)
		if call.OnLog != nil {
			line = append(line, `,"`+mcp.MetaKeyLogLevel+`":"debug"`...) //nolint:staticcheck // deprecated, but still in the revision
		}
	}
	return &outgoing{revision: r, id: id, method: methodCall, call: call, line: append(line, "}}}\n"...)}, nil
}

// appendCallerMeta adds the members of a caller's _meta, but for those that describe its own connection.
func appendCallerMeta(line, meta []byte) ([]byte, error) {
	if len(meta) == 0 {
		return line, nil
	}
	compact, err := compactObject(meta)
	if err != nil {
		return nil, fmt.Errorf("the call's _meta: %w", err)
	}
	for name, value := range gjson.ParseBytes(compact).ForEach {
		if name.Str != "progressToken" && !strings.HasPrefix(name.Str, "io.modelcontextprotocol/") {
			line = fmt.Appendf(line, ",%s:%s", name.Raw, value.Raw)
		}
	}
	return line, nil
}

func newAsk(r *revision, id int64, call *Call) (*outgoing, error) {
	params, err := compactObject(call.params)
	if err != nil {
		return nil, fmt.Errorf("the params: %w", err)
	}
	request := newOutgoing(r, id, call.method, params)
	request.call = call
	return request, nil
}

func compactObject(value []byte) ([]byte, error) {
	if jsontext.Value(value).Kind() != '{' {
		return nil, errors.New("it is not a JSON object")
	}
	return jsontext.AppendFormat(nil, value, tolerant...)
}

// tooDeep reports whether JSON is nested past maxDepth.
func tooDeep(data []byte) bool {
	if bytes.Count(data, []byte("{"))+bytes.Count(data, []byte("[")) <= maxDepth {
		return false
	}
	depth, quoted := 0, false
	for i := 0; i < len(data) && depth <= maxDepth; i++ {
		switch c := data[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
		}
	}
	return depth > maxDepth
}

// tolerant accepts what JavaScript and Python accept, and rewrites nothing.
var tolerant = []jsontext.Options{
	jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true), jsontext.PreserveRawStrings(true),
}
