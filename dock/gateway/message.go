package gateway

import (
	"errors"
	"io"
	"mime"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

const (
	sessionHeader = "Mcp-Session-Id"
	versionHeader = "Mcp-Protocol-Version"
	jsonType      = "application/json"
	streamType    = "text/event-stream"
)

// A message is a request, a notification or a response, with the parameters of
// every method that is not left to the SDK. Raw values keep their bytes.
type message struct {
	JSONRPC string         `json:"jsonrpc"`
	ID      jsontext.Value `json:"id"`
	Method  string         `json:"method"`
	Result  jsontext.Value `json:"result"`
	Error   jsontext.Value `json:"error"`
	Params  struct {
		Meta           jsontext.Value            `json:"_meta"`
		Name           string                    `json:"name"`           // tools/call
		Arguments      jsontext.Value            `json:"arguments"`      // tools/call
		RequestState   string                    `json:"requestState"`   // tools/call
		InputResponses map[string]jsontext.Value `json:"inputResponses"` // tools/call
		Capabilities   jsontext.Value            `json:"capabilities"`   // initialize
		RequestID      jsontext.Value            `json:"requestId"`      // notifications/cancelled
		Notifications  *interests                `json:"notifications"`  // subscriptions/listen
	} `json:"params"`
}

// lenient leaves it to the path to judge what arguments hold.
var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

func (m *message) isRequest() bool { return m.Method != "" && m.ID != nil }

// parse keeps the id of a message that it refuses, where there is one.
func (m *message) parse(body []byte) *fault {
	err := json.Unmarshal(body, m, lenient)
	if err != nil {
		return m.explain(body, err)
	}
	if m.isRequest() && !isID(m.ID) {
		m.ID = nil
		return badRequest(jsonrpc.CodeInvalidRequest, "a request's id must be a string or a number")
	}
	if m.JSONRPC != "2.0" || m.Method == "" && m.Result == nil && m.Error == nil {
		return badRequest(jsonrpc.CodeInvalidRequest, `a message needs "jsonrpc": "2.0", and a method, a result or an error`)
	}
	return nil
}

func (m *message) explain(body []byte, err error) *fault {
	*m = message{}
	var head struct {
		ID     jsontext.Value `json:"id"`
		Method string         `json:"method"`
	}
	misfit, named := errors.AsType[*json.SemanticError](err)
	if !named {
		return badRequest(jsonrpc.CodeParseError, "the body is not JSON: %.300v", err)
	}
	if json.Unmarshal(body, &head, lenient) != nil || !isID(head.ID) || !jsontext.Pointer("/params").Contains(misfit.JSONPointer) {
		return badRequest(jsonrpc.CodeInvalidRequest, "the body is not a JSON-RPC message")
	}
	m.ID, m.Method = head.ID, head.Method
	return invalidParams("%.128s has the wrong type", misfit.JSONPointer)
}

func isID(value jsontext.Value) bool { return value.Kind() == '"' || value.Kind() == '0' }

// readBody trusts a stated length only as far as that is cheap.
func readBody(w http.ResponseWriter, r *http.Request) (body []byte, f *fault) {
	if kind := r.Header.Get("Content-Type"); kind != jsonType {
		if kind, _, _ = mime.ParseMediaType(kind); kind != jsonType {
			return nil, errMediaType
		}
	}
	var err error
	switch {
	case r.ContentLength > maxBodyBytes:
		return nil, errTooLarge
	case r.ContentLength >= 0 && r.ContentLength <= 64<<10:
		body = make([]byte, r.ContentLength)
		_, err = io.ReadFull(r.Body, body)
	default:
		body, err = io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	}
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, errTooLarge
	}
	if err != nil {
		return nil, badRequest(jsonrpc.CodeParseError, "reading the body: %v", err)
	}
	return body, nil
}

func acceptsStream(r *http.Request) bool {
	accepted := r.Header["Accept"]
	for _, kinds := range accepted {
		if strings.Contains(kinds, streamType) || strings.Contains(kinds, "*/*") {
			return true
		}
	}
	return len(accepted) == 0
}

// encode is for values of this package's own making, which always have an encoding.
func encode[T any](value T) []byte {
	encoded, _ := json.Marshal(value, lenient, json.Deterministic(true))
	return encoded
}
