package mcpclient

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/tidwall/gjson"
)

const (
	methodCall = "tools/call"
	// maxMessage bounds a message in either direction.
	maxMessage = 32 << 20
)

var (
	// ErrTooLarge is the cause when a reply is over the limit on size.
	ErrTooLarge = fmt.Errorf("the server's reply is over the limit of %d MiB; ask for less", maxMessage>>20)

	errUnreadable = errors.New("the server's reply is not valid MCP")
)

// An outgoing is a message ready to send.
type outgoing struct {
	revision *revision
	id       int64  // 0 unless it is a request
	method   string // empty for a response
	call     *Call  // nil unless it is a tool call
	line     []byte // compact JSON and a newline
}

// newOutgoing frames a request or, with id 0, a notification. params is a
// compact JSON object with no _meta, or nil.
func newOutgoing(r *revision, id int64, method string, params []byte) *outgoing {
	line := make([]byte, 0, len(params)+len(r.meta)+128)
	line = append(line, `{"jsonrpc":"2.0",`...)
	if id != 0 {
		line = append(strconv.AppendInt(append(line, `"id":`...), id, 10), ',')
	}
	line = append(append(append(line, `"method":"`...), method...), `","params":{`...)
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

// callParams checks the arguments, so that they cannot break out of their
// place in the message, and removes only the space between their tokens.
func callParams(call Call) ([]byte, error) {
	arguments := jsontext.Value(bytes.TrimSpace(call.Arguments))
	switch {
	case len(arguments) == 0 || string(arguments) == "null":
		arguments = jsontext.Value("{}")
	case len(arguments) > maxMessage:
		return nil, fmt.Errorf("the arguments are over the limit of %d MiB", maxMessage>>20)
	case arguments.Kind() != '{':
		return nil, errors.New("the arguments must be a JSON object")
	}
	params := make([]byte, 0, len(call.Tool)+len(arguments)+32)
	params, err := jsontext.AppendQuote(append(params, `{"name":`...), call.Tool)
	if err != nil {
		return nil, fmt.Errorf("the tool's name: %w", err)
	}
	params, err = jsontext.AppendFormat(append(params, `,"arguments":`...), arguments, tolerant...)
	if err != nil {
		return nil, fmt.Errorf("the arguments are not valid JSON: %w", err)
	}
	return append(params, '}'), nil
}

// tolerant accepts what JavaScript and Python accept, and rewrites nothing.
var tolerant = []jsontext.Options{
	jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true), jsontext.PreserveRawStrings(true),
}

// An incoming is a message from a server. Its slices point into data.
type incoming struct {
	data       []byte
	id         []byte // nil for a notification
	method     string // empty for a response, which has a result or an err
	params     []byte
	result     []byte
	err        *jsonrpc.Error
	needsInput bool // the result is a request for input, not the tool's answer
}

// number returns the id as one of ours, or 0.
func (m *incoming) number() int64 {
	n, _ := strconv.ParseInt(string(m.id), 10, 64)
	return n
}

func (m *incoming) answers(request *outgoing) bool {
	return m.method == "" && request.id != 0 && m.number() == request.id
}

// parseIncoming validates a message and finds its parts, in one pass and with no copy.
func parseIncoming(data []byte) (*incoming, error) {
	m := &incoming{data: data}
	d := jsontext.NewDecoder(bytes.NewBuffer(data), tolerant...)
	isRPC := false
	err := eachMember(d, func(name string) error {
		if name == "result" && d.PeekKind() == '{' {
			return m.readResult(d)
		}
		value, err := d.ReadValue()
		if err != nil || value.Kind() == 'n' && name != "result" {
			return err
		}
		switch name {
		case "jsonrpc":
			isRPC = true
		case "id":
			m.id = value
		case "params":
			m.params = value
		case "result":
			m.result = value
		case "method":
			return json.Unmarshal(value, &m.method)
		case "error":
			return json.Unmarshal(value, &m.err)
		}
		return nil
	})
	if err != nil || !isRPC || m.method == "" && m.result == nil && m.err == nil {
		return nil, errUnreadable
	}
	if _, err := d.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, errUnreadable
	}
	return m, nil
}

func (m *incoming) readResult(d *jsontext.Decoder) error {
	start := d.InputOffset() + int64(bytes.IndexByte(m.data[d.InputOffset():], '{'))
	err := eachMember(d, func(name string) error {
		value, err := d.ReadValue()
		if name == "resultType" {
			m.needsInput = string(value) == `"input_required"`
		}
		return err
	})
	if err == nil {
		m.result = m.data[start:d.InputOffset()]
	}
	return err
}

// eachMember walks an object. visit must read the member's value.
func eachMember(d *jsontext.Decoder, visit func(name string) error) error {
	if open, err := d.ReadToken(); err != nil || open.Kind() != '{' {
		return errUnreadable
	}
	for {
		name, err := d.ReadToken()
		if err != nil || name.Kind() == '}' {
			return err
		}
		if err := visit(name.String()); err != nil {
			return err
		}
	}
}

// trailingID matches an id that follows the result, where the TypeScript SDK puts it.
var trailingID = regexp.MustCompile(`"id"\s*:\s*(\d+)\s*(?:,\s*"jsonrpc"\s*:\s*"2\.0"\s*)?}\s*$`)

// answerID guesses from its two ends which request an unreadable line answers,
// or returns 0. A wrong guess can only make an outcome unknown.
func answerID(line, tail []byte) int64 {
	head := line[:min(len(line), edgeSize)]
	mentions := func(member string) bool {
		return bytes.Contains(head, []byte(member)) || bytes.Contains(tail, []byte(member))
	}
	if !bytes.HasPrefix(head, []byte("{")) || !mentions(`"jsonrpc"`) || gjson.GetBytes(head, "method").Exists() {
		return 0
	}
	if match := trailingID.FindSubmatch(tail); match != nil && !gjson.GetBytes(head, "id").Exists() {
		id, _ := strconv.ParseInt(string(match[1]), 10, 64)
		return id
	}
	return gjson.GetBytes(head, "id").Int()
}
