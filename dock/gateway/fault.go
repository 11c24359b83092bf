package gateway

import (
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// A fault is a JSON-RPC error, with the HTTP status that carries it.
type fault struct {
	status  int
	code    int64
	message string
	data    json.RawMessage
}

func (f *fault) Error() string { return f.message }

func (f *fault) wire() *jsonrpc.Error {
	return &jsonrpc.Error{Code: f.code, Message: f.message, Data: f.data}
}

var (
	errEnded     = refusal(http.StatusServiceUnavailable, "this access has ended: its token was revoked or has expired, or the stack has stopped")
	errNoSession = refusal(http.StatusNotFound, "the session is unknown or has expired, and nothing was done; initialize again")
	errMethod    = refusal(http.StatusMethodNotAllowed, "this is a streamable HTTP endpoint: POST to it; GET and DELETE need an "+sessionHeader)
	errAccept    = refusal(http.StatusNotAcceptable, "the answer is a stream; send Accept: text/event-stream")
	errMediaType = refusal(http.StatusUnsupportedMediaType, "send Content-Type: application/json")
	errTooLarge  = refusal(http.StatusRequestEntityTooLarge, "the request is over %d MiB; send less at a time", maxBodyBytes>>20)
	errBusy      = refusal(http.StatusTooManyRequests, "this token has %d requests open; wait for some to end", maxExchanges)
	errSessions  = refusal(http.StatusTooManyRequests, "this token has %d sessions, all in use; close some, or use another token", maxSessions)
)

func refusal(status int, format string, values ...any) *fault {
	return &fault{status: status, code: jsonrpc.CodeInvalidRequest, message: fmt.Sprintf(format, values...)}
}

func badRequest(code int64, format string, values ...any) *fault {
	return &fault{status: http.StatusBadRequest, code: code, message: fmt.Sprintf(format, values...)}
}

func invalidParams(format string, values ...any) *fault {
	return badRequest(jsonrpc.CodeInvalidParams, format, values...)
}

func unknownMethod(method string) *fault {
	return &fault{status: http.StatusNotFound, code: jsonrpc.CodeMethodNotFound, message: fmt.Sprintf("there is no method %.128q", method)}
}

func unsupportedRevision(revision string) *fault {
	f := badRequest(mcp.CodeUnsupportedProtocolVersion, "protocol version %.64q is not supported", revision)
	f.data = encode(mcp.UnsupportedProtocolVersionData{Supported: revisions, Requested: revision})
	return f
}

// refuse answers with a fault. Before 2026-07-28 a fault of the method or its
// parameters goes with status 200, as those clients take any other for a broken session.
func (x *exchange) refuse(f *fault) {
	if f == errNoSession && x.reply.batch == nil {
		// As a JSON-RPC error, the Go SDK would take it for the failure of one request, and keep the session.
		http.Error(x.reply.w, f.message, f.status)
		return
	}
	status := f.status
	if !x.modern && x.isRequest() && (f.code == jsonrpc.CodeInvalidParams || f.code == jsonrpc.CodeMethodNotFound) {
		status = http.StatusOK
	}
	_ = x.reply.answer(status, x.ID, "error", encode(f.wire())) // nothing was done, so nothing is lost
}
