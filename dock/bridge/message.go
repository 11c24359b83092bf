package bridge

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/tidwall/gjson"

	"sleevedock/dock/api"
)

const (
	sessionHeader  = "Mcp-Session-Id"
	revisionHeader = "Mcp-Protocol-Version"

	cancelled = "notifications/cancelled"
)

// A message is one JSON-RPC message, in the bytes that it came in.
type message struct {
	raw    []byte
	id     string // as JSON; "" in a notification
	method string // "" in an answer
}

func parse(raw []byte) message {
	return message{raw: raw, id: gjson.GetBytes(raw, "id").Raw, method: gjson.GetBytes(raw, "method").Str}
}

func (m message) get(path string) gjson.Result { return gjson.GetBytes(m.raw, path) }

// with replaces the value at path, if there is one, and leaves every other byte as it is.
func (m message) with(path, value string) []byte {
	old := m.get(path)
	if !old.Exists() {
		return m.raw
	}
	return slices.Concat(m.raw[:old.Index], []byte(value), m.raw[old.Index+len(old.Raw):])
}

// answering gives an answer its request's id. The refusal of a request that was not read has none, or null.
func (m message) answering(request message) message {
	switch m.id {
	case request.id:
		return m
	case "":
		return parse(slices.Concat([]byte(`{"id":`+request.id+","), m.raw[1:]))
	}
	return parse(m.with("id", request.id))
}

// revision is what a request names in place of a session, from 2026-07-28 on; else "".
func (m message) revision() string {
	return m.get(`params._meta.io\.modelcontextprotocol/protocolVersion`).Str
}

// repeatable reports whether it does no harm for a request to arrive twice.
func (m message) repeatable() bool {
	return strings.HasSuffix(m.method, "/list") ||
		slices.Contains([]string{"ping", "server/discover", "logging/setLevel", "resources/subscribe", "resources/unsubscribe"}, m.method)
}

// mirror returns the headers in which a request with no session repeats its body.
func (m message) mirror(revision string) http.Header {
	header := newHeader()
	header.Set(revisionHeader, headerText(revision))
	header.Set("Mcp-Method", headerText(m.method))
	switch m.method {
	case "tools/call", "prompts/get":
		header.Set("Mcp-Name", headerText(m.get("params.name").Str))
	case "resources/read":
		header.Set("Mcp-Name", headerText(m.get("params.uri").Str))
	}
	return header
}

func newHeader() http.Header { return http.Header{"Accept": {"application/json, text/event-stream"}} }

func headerText(text string) string {
	if !strings.HasPrefix(text, "=?") && !strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return text
	}
	return "=?base64?" + base64.StdEncoding.EncodeToString([]byte(text)) + "?="
}

func quote(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted)
}

func errorAnswer(id string, code int64, text string) []byte {
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"error":{"code":%d,"message":%s}}`, id, code, quote(text))
}

// failure answers for a dock that did not. A tool call gets a result, which is what its model reads.
func (m message) failure(err error) []byte {
	text := "The request was not sent: " + explain(err)
	if errors.Is(err, api.ErrInterrupted) {
		text = "The outcome is unknown: the connection to the dock ended before its answer. " +
			"The call may have run, and will not be repeated. Check before you try again."
	}
	if m.method != "tools/call" {
		return errorAnswer(m.id, jsonrpc.CodeInternalError, text)
	}
	resultType := ""
	if m.revision() != "" {
		resultType = `"resultType":"complete",`
	}
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"result":{%s"isError":true,"content":[{"type":"text","text":%s}]}}`, m.id, resultType, quote(text))
}

func explain(err error) string {
	if known, ok := errors.AsType[*api.Error](err); ok && known.Remedy != "" {
		return known.Message + "; " + known.Remedy
	}
	return err.Error()
}

// lists are the kinds whose changes are announced.
var lists = []string{"tools", "resources", "prompts"}

func listChanged(kind, params string) []byte {
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","method":"notifications/%s/list_changed","params":%s}`, kind, params)
}
