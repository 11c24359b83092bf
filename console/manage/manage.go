// Package manage is the console as an MCP server, at /api/mcp, so that an agent can manage
// the team's servers.
//
// It keeps no session: each request carries an API key, and acts with the role that the key has
// at that moment. A tool only translates. Its checks, its change and its audit entry are made
// by the code behind the pages.
package manage

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"sleevedock/console/fleet"
	"sleevedock/console/sharing"
	"sleevedock/console/store"
	"sleevedock/console/web"
	"sleevedock/internal/version"
)

// A caller is one request, with what its tools act on.
type caller struct {
	request *web.Request
	actor   sharing.Actor
	db      *store.DB
	docks   *fleet.Fleet
}

// Register adds the routes.
func Register(site *web.Site, db *store.DB, docks *fleet.Fleet) {
	tools := allTools()
	serve := func(r *web.Request) error {
		server := mcp.NewServer(&mcp.Implementation{Name: "dock-console", Version: version.String()}, &mcp.ServerOptions{
			Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}},
		})
		for _, tool := range tools {
			server.AddTool(&tool.Tool, caller{r, sharing.As(r.Member, db, docks), db, docks}.handler(tool))
		}
		mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{
			Stateless: true, JSONResponse: true, PropagateRequestCancellation: true,
			DisableLocalhostProtection: true, // the site has checked Host, and knows a proxy's name
		}).ServeHTTP(r.Writer, r.Request)
		return nil
	}
	site.Handle("POST /api/mcp", store.Viewer, serve)
	site.Handle("GET /api/mcp", store.Viewer, serve) // answers 405, which tells a client that there is no stream
}

type tool struct {
	mcp.Tool
	run func(caller, context.Context, json.RawMessage) (json.RawMessage, error)
}

// newTool reads the arguments itself, because the SDK's errors quote them and one may be a key.
func newTool[In, Out any](name, description string, hints mcp.ToolAnnotations, run func(caller, context.Context, In) (Out, error)) tool {
	schema, err := jsonschema.For[In](nil)
	if err != nil {
		panic(err)
	}
	return tool{
		mcp.Tool{Name: name, Description: description, Annotations: &hints, InputSchema: schema},
		func(c caller, ctx context.Context, arguments json.RawMessage) (json.RawMessage, error) {
			var in In
			if err := decode(arguments, &in); err != nil {
				return nil, err
			}
			out, err := run(c, ctx, in)
			if err != nil {
				return nil, err
			}
			return json.Marshal(out)
		},
	}
}

func decode(arguments json.RawMessage, into any) error {
	if len(arguments) == 0 {
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(arguments))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		return invalid(fmt.Sprintf("The argument %s has the wrong type. See the tool's input schema.", wrong.Field))
	}
	if err != nil {
		return invalid("The arguments hold something that the tool's input schema does not. No field takes a secret's value: " + sealIt)
	}
	return nil
}

func (c caller) handler(t tool) mcp.ToolHandler {
	return func(ctx context.Context, call *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		out, err := t.run(c, ctx, call.Params.Arguments)
		if err != nil {
			return &mcp.CallToolResult{IsError: true, Content: []mcp.Content{&mcp.TextContent{Text: c.explain(err)}}}, nil
		}
		return &mcp.CallToolResult{StructuredContent: out, Content: []mcp.Content{&mcp.TextContent{Text: string(out)}}}, nil
	}
}

func invalid(message string) error { return web.Refuse(http.StatusUnprocessableEntity, message) }

func (c caller) explain(err error) string {
	switch refusal, refused := errors.AsType[*sharing.Refusal](err); {
	case refused && refusal.Status == http.StatusForbidden:
		return fmt.Sprintf("%s This key's role is %s.", refusal.Message, c.request.Member.Role)
	case refused:
		return refusal.Message
	case errors.Is(err, store.ErrNotFound):
		return "No server has that id. Take one from mcp_servers_get."
	case errors.Is(err, store.ErrConflict):
		return "The server has changed since you read it, so nothing was done. Read it again with mcp_servers_get."
	case errors.Is(err, store.ErrServerName):
		return "Another server has that name there. To change that one, give its id from mcp_servers_get."
	}
	return c.request.Explain(err)
}
