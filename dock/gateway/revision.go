package gateway

import (
	"encoding/base64"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"sleevedock/mcpclient"
)

const (
	// firstModern has no handshake and no sessions: each request says what its client can do.
	firstModern = "2026-07-28"
	// firstUnbatched took JSON-RPC batches out of the protocol.
	firstUnbatched = "2025-06-18"
)

var revisions = mcp.SupportedProtocolVersions()

// A logLevel ranks a log message. As a client's wish, zero means that it has stated none.
type logLevel int

var logLevels = map[string]logLevel{
	"debug": 1, "info": 2, "notice": 3, "warning": 4, "error": 5, "critical": 6, "alert": 7, "emergency": 8,
}

// abilities are what a client has said that it takes.
type abilities struct {
	forms    bool // it can answer an elicitation, which the path relays only as a form
	logLevel logLevel
}

func abilitiesOf(capabilities gjson.Result) abilities {
	elicitation := capabilities.Get("elicitation")
	return abilities{forms: elicitation.Get("form").IsObject() || elicitation.IsObject() && !elicitation.Get("url").Exists()}
}

// meta is what a request's _meta says to the gateway.
type meta struct {
	revision, logLevel string
	capabilities       gjson.Result
	progressToken      []byte
}

func parseMeta(raw []byte) (m meta) {
	if len(raw) == 0 || raw[0] != '{' {
		return m
	}
	for key, value := range gjson.ParseBytes(raw).ForEach {
		switch key.Str {
		case "progressToken":
			if value.Type == gjson.String || value.Type == gjson.Number {
				m.progressToken = []byte(value.Raw)
			}
		case mcp.MetaKeyProtocolVersion:
			m.revision = value.Str
		case mcp.MetaKeyClientCapabilities:
			m.capabilities = value
		case mcp.MetaKeyLogLevel: //nolint:staticcheck // deprecated, but part of 2026-07-28
			m.logLevel = value.Str
		}
	}
	return m
}

// checkRevision settles which revision an exchange speaks, and holds it to that one's rules.
func (x *exchange) checkRevision() *fault {
	stated := x.request.Header.Get(versionHeader)
	x.meta = parseMeta(x.Params.Meta)
	x.modern = stated >= firstModern || x.meta.revision >= firstModern
	switch {
	case x.isRequest() && x.meta.revision != "" && x.meta.revision != stated:
		return badRequest(mcp.CodeHeaderMismatch, "the %s header must repeat the version in _meta, %.64q", versionHeader, x.meta.revision)
	case stated != "" && !slices.Contains(revisions, stated):
		return unsupportedRevision(stated)
	case !x.modern || !x.isRequest():
		return nil
	case x.meta.revision == "":
		return invalidParams("_meta needs %q", mcp.MetaKeyProtocolVersion)
	case !x.meta.capabilities.IsObject():
		return invalidParams("_meta needs %q", mcp.MetaKeyClientCapabilities)
	case !x.headerIs("Mcp-Method", x.Method):
		return badRequest(mcp.CodeHeaderMismatch, "the Mcp-Method header must repeat the method, %.128q", x.Method)
	case x.Method == methodCallTool && !x.headerIs("Mcp-Name", x.Params.Name):
		return badRequest(mcp.CodeHeaderMismatch, "the Mcp-Name header must repeat the tool's name, %.128q", x.Params.Name)
	}
	x.abilities = abilitiesOf(x.meta.capabilities)
	x.abilities.logLevel = logLevels[x.meta.logLevel]
	return x.checkParamHeaders()
}

// checkParamHeaders refuses a call whose headers show a proxy other arguments than its body has.
// A call with no such header passes, as a client behind `dock mcp` cannot send any.
func (x *exchange) checkParamHeaders() *fault {
	mirrored := false
	for name := range x.request.Header {
		mirrored = mirrored || strings.HasPrefix(name, "Mcp-Param-")
	}
	if !mirrored || x.Method != methodCallTool {
		return nil
	}
	for _, tool := range x.tenant.tools() {
		if tool.Name == x.Params.Name {
			if err := mcpclient.CheckParamHeaders(x.request.Header, tool.InputSchema, x.Params.Arguments); err != nil {
				return badRequest(mcp.CodeHeaderMismatch, "%v", err)
			}
		}
	}
	return nil
}

// headerIs reports whether a header is there once, and holds want, as it is or in base64.
func (x *exchange) headerIs(name, want string) bool {
	values := x.request.Header[name]
	return len(values) == 1 && (values[0] == want || values[0] == "=?base64?"+base64.StdEncoding.EncodeToString([]byte(want))+"?=")
}
