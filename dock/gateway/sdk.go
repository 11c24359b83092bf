package gateway

import (
	"bytes"
	"context"
	"io"
	"net/http"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"sleevedock/internal/version"
)

type exchangeKey struct{}

// newSDKHandler serves every stack: it keeps nothing, and each request brings its exchange.
func newSDKHandler() http.Handler {
	dock := &mcp.Implementation{Name: "dock", Version: version.String()}
	server := mcp.NewServer(dock, &mcp.ServerOptions{
		// All are claimed, since a stack's servers can change under a session.
		Capabilities: &mcp.ServerCapabilities{
			Tools:       &mcp.ToolCapabilities{ListChanged: true},
			Prompts:     &mcp.PromptCapabilities{ListChanged: true},
			Resources:   &mcp.ResourceCapabilities{ListChanged: true, Subscribe: true},
			Completions: &mcp.CompletionCapabilities{},
			Logging:     &mcp.LoggingCapabilities{}, //nolint:staticcheck // every revision that is served has it
		},
		SetCacheable: func(_ context.Context, _ mcp.Request, c *mcp.Cacheable) { c.CacheScope = "private" },
	})
	server.AddReceivingMiddleware(intercept)
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{
		Stateless: true, JSONResponse: true, MaxRequestBodyBytes: maxBodyBytes,
		DisableLocalhostProtection: true, // the caller has checked Host, and knows the dock's names
	})
}

func (x *exchange) serveBySDK() {
	if _, known := methods[x.Method]; !known {
		x.refuse(unknownMethod(x.Method))
		return
	}
	// The SDK must not stop waiting before the method has returned, which x.ctx sees to.
	r := x.request.Clone(context.WithValue(context.WithoutCancel(x.ctx), exchangeKey{}, x))
	r.Body = io.NopCloser(bytes.NewReader(x.body))
	r.Header.Set("Accept", jsonType+", "+streamType)
	answer := &sdkAnswer{header: http.Header{}, status: http.StatusOK}
	x.tenant.gateway.sdk.ServeHTTP(answer, r)

	// The id is put back as it came, and a refusal in plain text becomes one that a client can read.
	for _, member := range []string{"result", "error"} {
		if value := gjson.GetBytes(answer.Bytes(), member); value.IsObject() && answer.header.Get("Content-Type") == jsonType {
			_ = x.reply.answer(answer.status, x.ID, member, []byte(value.Raw)) // the client may safely ask again
			return
		}
	}
	x.refuse(invalidParams("%.300s", bytes.TrimSpace(answer.Bytes())))
}

// An sdkAnswer takes what the SDK writes.
type sdkAnswer struct {
	bytes.Buffer
	header http.Header
	status int
}

func (a *sdkAnswer) Header() http.Header    { return a.header }
func (a *sdkAnswer) WriteHeader(status int) { a.status = status }

func intercept(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, name string, request mcp.Request) (mcp.Result, error) {
		x := ctx.Value(exchangeKey{}).(*exchange)
		if answer := methods[name]; answer != nil {
			result, err := answer(x, request.GetParams())
			if err != nil {
				return nil, err
			}
			return &rawResult{members: result, modern: x.modern}, nil
		}
		result, err := next(ctx, name, request)
		if err != nil || name != methodInitialize {
			return result, err
		}
		s, err := x.tenant.openSession(abilitiesOf(gjson.ParseBytes(x.Params.Capabilities)))
		if err != nil {
			return nil, err
		}
		x.reply.w.Header().Set(sessionHeader, s.id)
		return result, nil
	}
}

type rawResult struct {
	mcp.ResultBase // where the SDK puts the server's name
	members        members
	modern         bool
}

func (r *rawResult) MarshalJSON() ([]byte, error) {
	if r.modern {
		r.members["resultType"] = jsontext.Value(`"complete"`)
		meta := membersOf(r.members["_meta"])
		meta[mcp.MetaKeyServerInfo] = encode(r.Meta[mcp.MetaKeyServerInfo])
		r.members["_meta"] = encode(meta)
	}
	return encode(r.members), nil
}

func membersOf(object []byte) members {
	m := members{}
	if parsed := gjson.ParseBytes(object); parsed.IsObject() {
		for key, value := range parsed.ForEach {
			m[key.Str] = jsontext.Value(value.Raw)
		}
	}
	return m
}
