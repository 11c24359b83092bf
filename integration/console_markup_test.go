package integration

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"sleevedock/internal/testkit/mcptest"
	"sleevedock/internal/testkit/modeltest"
)

// markup would leave an attribute or a text, and make an element of the class "injected".
func markup(label string) string { return `'"><b class=injected>` + label + `</b>` }

// seesAsText waits for each label's markup to be shown as it was written.
func (v visitor) seesAsText(labels ...string) {
	v.t.Helper()
	for _, label := range labels {
		v.sees(markup(label))
	}
	if made := v.evaluate(`document.querySelector(".injected")?.parentElement.outerHTML ?? ""`); made != "" {
		v.t.Errorf("at %s, a server's text became markup: %s", v.evaluate("location.href"), made)
	}
}

const markupSpec = `name: harbour
model: { provider: anthropic, name: %s, key: { secretRef: model-key }, baseURL: "%s" }
egress: []
mcpServers: [{ name: odd, url: "%s", approve: ["*"] }, { name: broken, url: "%s" }]`

// startMarkupServers starts one server with markup in a tool, and one with markup in its refusal to list any.
func startMarkupServers(t *testing.T) (odd, broken *mcptest.Server) {
	odd, broken = mcptest.Start(t, mcptest.Options{}), mcptest.Start(t, mcptest.Options{})
	odd.MCP.AddTool(&mcp.Tool{Name: markup("name"), Description: markup("description"), InputSchema: json.RawMessage(`{"type": "object"}`)},
		func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{IsError: true, Content: []mcp.Content{&mcp.TextContent{Text: markup("error")}}}, nil
		})
	broken.MCP.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
			if method == "tools/list" {
				return nil, errors.New(markup("refusal"))
			}
			return next(ctx, method, request)
		}
	})
	return odd, broken
}

// callAndQuote is a model that calls the tool with markup, and answers with what it returned.
func callAndQuote(request modeltest.Request) modeltest.Reply {
	if results := request.Results(); len(results) > 0 {
		return modeltest.Say(results[0].Text)
	}
	for _, name := range request.ToolNames() {
		if strings.Contains(name, "injected") {
			return modeltest.Call(name, fmt.Sprintf(`{"text": %q}`, markup("argument")))
		}
	}
	return modeltest.Say("The tool is not offered.")
}

func TestAServersMarkupStaysTextOnEveryPage(t *testing.T) {
	t.Parallel()
	odd, broken := startMarkupServers(t)
	model, d := modeltest.Anthropic.Serve(t, callAndQuote), newDock(t)
	d.allowConsole(t, odd.URL(), broken.URL(), model.URL)
	d.start(t, "up")
	v := newVisitor(t)
	v.becomeOwner(d.signInLink(t, 1), canary())
	v.seal("model-key", modeltest.Key, model.URL)

	v.testNewServer("broken", broken.URL(), "")
	v.seesAsText("refusal")
	v.testNewServer("odd", odd.URL(), "")
	v.seesAsText("name", "description")
	v.follow("MCP servers", "odd")
	v.seesAsText("name")

	v.follow("New spec")
	v.fill(`[name="stack.name"]`, "harbour")
	v.follow("Choose tools")
	v.seesAsText("name", "description")
	v.follow("YAML")
	v.fill("#source", fmt.Sprintf(markupSpec, modeltest.Model, model.URL, odd.URL(), broken.URL()))
	v.follow("Save and apply")
	v.sees("7 tools")
	v.press("Ask the dock why")
	v.seesAsText("refusal")

	v.giveTask("Call it.")
	run := v.evaluate("location.href")
	v.seesRow(`injected.*waiting`)
	v.seesAsText()
	v.follow("Runs", "Approvals")
	v.sees("injected")
	v.seesAsText()
	v.follow("Review")
	v.sees("<b class=injected>argument</b>") // as JSON, with the quote escaped
	v.seesAsText()
	v.follow("Approve")
	v.open(run)
	v.seesAsText("error")

	// An event holds a tool's name with all but its letters, digits and dashes replaced.
	v.follow("Observe")
	v.seesRow(`b_class_injected_name.*\berror`)
	v.seesAsText()
	v.follow("Tools")
	v.sees("b_class_injected_name")
	v.seesAsText()

	v.follow("Docks")
	v.follow(v.text("tbody a"), "Details")
	v.seesAsText("refusal")
}
