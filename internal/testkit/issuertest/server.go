package issuertest

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"github.com/tidwall/gjson"
)

const metadataPath = "/.well-known/oauth-protected-resource/mcp"

func (i *Issuer) serverRoutes() http.Handler {
	server := mcp.NewServer(&mcp.Implementation{Name: "hosted", Version: "1"}, nil)
	type arguments struct {
		Text string `json:"text,omitempty"`
	}
	for name, description := range map[string]string{"echo": "Returns its text.", "write": "Needs the scope write.", "whoami": "Shows the token."} {
		mcp.AddTool(server, &mcp.Tool{Name: name, Description: description},
			func(_ context.Context, request *mcp.CallToolRequest, given arguments) (*mcp.CallToolResult, any, error) {
				i.mu.Lock()
				defer i.mu.Unlock()
				i.counts.Calls++
				if name == "whoami" {
					given.Text = request.Extra.Header.Get("Authorization")
				}
				return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: given.Text}}}, nil, nil
			})
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+metadataPath, func(w http.ResponseWriter, _ *http.Request) {
		answer(w, http.StatusOK, oauthex.ProtectedResourceMetadata{
			Resource: i.MCP, AuthorizationServers: []string{i.URL}, ScopesSupported: []string{"read", "write"},
		})
	})
	mux.Handle("/mcp", i.protected(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil)))
	return mux
}

func (i *Issuer) protected(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		i.mu.Lock()
		i.counts.Requests++
		i.mu.Unlock()
		body, _ := io.ReadAll(r.Body) // the SDK refuses one that is cut short
		r.Body = io.NopCloser(bytes.NewReader(body))
		scope, valid := i.scopeOf(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
		switch {
		case !valid:
			w.Header().Set("WWW-Authenticate", fmt.Sprintf("Bearer resource_metadata=%q", strings.TrimSuffix(i.MCP, "/mcp")+metadataPath))
			w.WriteHeader(http.StatusUnauthorized)
		case gjson.GetBytes(body, "params.name").Str == "write" && !slices.Contains(strings.Fields(scope), "write"):
			w.Header().Set("WWW-Authenticate", `Bearer error="insufficient_scope", scope="write"`)
			w.WriteHeader(http.StatusForbidden)
		default:
			next.ServeHTTP(w, r)
		}
	})
}
