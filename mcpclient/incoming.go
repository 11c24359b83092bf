package mcpclient

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strconv"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/tidwall/gjson"
)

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

// eachMessage visits one message or, as 2025-03-26 allows, each of a batch.
func eachMessage(data []byte, visit func(*incoming)) error {
	if jsontext.Value(data).Kind() != '[' {
		message, err := parseIncoming(data)
		if err == nil {
			visit(message)
		}
		return err
	}
	if !jsontext.Value(data).IsValid(tolerant...) {
		return errUnreadable
	}
	err := errUnreadable // unless it holds a message
	for _, member := range gjson.ParseBytes(data).ForEach {
		if !member.IsObject() {
			break
		}
		if message, bad := parseIncoming([]byte(member.Raw)); bad == nil {
			visit(message)
			err = nil
		}
	}
	return err
}

// A parser is kept between messages, since making one costs more than a small message does.
type parser struct {
	input   bytes.Buffer
	decoder jsontext.Decoder
}

var parsers = sync.Pool{New: func() any { return new(parser) }}

func (p *parser) load(data []byte) *jsontext.Decoder {
	p.input = *bytes.NewBuffer(data)
	p.decoder.Reset(&p.input, tolerant...)
	return &p.decoder
}

func (p *parser) release() {
	p.load(nil)
	parsers.Put(p)
}

// parseIncoming validates a message and finds its parts, in one pass and with no copy.
func parseIncoming(data []byte) (*incoming, error) {
	m := &incoming{data: data}
	p := parsers.Get().(*parser)
	defer p.release()
	d := p.load(data)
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
	if err != nil && tooDeep(data) {
		return nil, ErrTooDeep
	}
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
