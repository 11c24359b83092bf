package gateway

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func (r *rig) client(grant, revision string, options *mcp.ClientOptions) *mcp.ClientSession {
	r.t.Helper()
	client := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, options)
	session, err := client.Connect(r.t.Context(), &mcp.StreamableClientTransport{Endpoint: r.url + grant}, &mcp.ClientSessionOptions{ProtocolVersion: revision})
	check(r.t, err)
	r.t.Cleanup(func() { session.Close() })
	equal(r.t, session.InitializeResult().ProtocolVersion, revision)
	return session
}

func oldAndNew(t *testing.T, test func(t *testing.T, r *rig, revision string)) {
	for _, revision := range []string{oldRevision, firstModern} {
		t.Run(revision, func(t *testing.T) { test(t, newRig(t), revision) })
	}
}

func callText(t *testing.T, session *mcp.ClientSession, params *mcp.CallToolParams) string {
	t.Helper()
	result, err := session.CallTool(t.Context(), params)
	check(t, err)
	return result.Content[0].(*mcp.TextContent).Text
}

func toolNames(t *testing.T, session *mcp.ClientSession) (names []string) {
	t.Helper()
	for tool, err := range session.Tools(t.Context(), nil) {
		check(t, err)
		names = append(names, tool.Name)
	}
	return names
}

func TestToolsInEveryRevision(t *testing.T) {
	r := newRig(t)
	for _, revision := range []string{"2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28"} {
		session := r.client("a", revision, nil)
		want := []string{"read_result", "srv__ask", "srv__echo", "srv__guarded", "srv__raw", "srv__work", "srv__write"}
		if got := toolNames(t, session); !slices.Equal(got, want) {
			t.Errorf("%s lists %v", revision, got)
		}
		equal(t, callText(t, session, &mcp.CallToolParams{Name: "srv__echo", Arguments: map[string]string{"text": revision}}), revision)
	}
	equal(t, r.server.Runs("echo"), 5)
}

func TestResourcesPromptsAndCompletion(t *testing.T) {
	oldAndNew(t, func(t *testing.T, r *rig, revision string) {
		session, ctx := r.client("a", revision, nil), t.Context()
		resources, err := session.ListResources(ctx, nil)
		check(t, err)
		equal(t, len(resources.Resources), 1)
		templates, err := session.ListResourceTemplates(ctx, nil)
		check(t, err)
		equal(t, len(templates.ResourceTemplates), 1)
		read, err := session.ReadResource(ctx, &mcp.ReadResourceParams{URI: "day://7"})
		check(t, err)
		equal(t, read.Contents[0].Text, "text of day://7")
		if revision == firstModern {
			equal(t, read.CacheScope+resources.CacheScope, "privateprivate")
		}
		_, err = session.ReadResource(ctx, &mcp.ReadResourceParams{URI: "nowhere://x"})
		missing, _ := errors.AsType[*jsonrpc.Error](err)
		if want := map[string]int64{oldRevision: -32002, firstModern: -32602}[revision]; missing == nil || missing.Code != want {
			t.Fatalf("a missing resource gives %v, want code %d", err, want)
		}

		prompts, err := session.ListPrompts(ctx, nil)
		check(t, err)
		equal(t, len(prompts.Prompts), 1)
		prompt, err := session.GetPrompt(ctx, &mcp.GetPromptParams{Name: prompts.Prompts[0].Name, Arguments: map[string]string{"who": "Ada"}})
		check(t, err)
		equal(t, prompt.Messages[0].Content.(*mcp.TextContent).Text, "Hello Ada")
		completed, err := session.Complete(ctx, &mcp.CompleteParams{
			Ref: &mcp.CompleteReference{Type: "ref/prompt", Name: "srv__greet"}, Argument: mcp.CompleteParamsArgument{Name: "who", Value: "A"},
		})
		check(t, err)
		equal(t, completed.Completion.Values[0], "Ada")
	})
}

func TestChangesReachTheClient(t *testing.T) {
	oldAndNew(t, func(t *testing.T, r *rig, revision string) {
		heard := make(chan string, 100)
		session := r.client("a", revision, &mcp.ClientOptions{
			ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { heard <- "tools" },
			ResourceUpdatedHandler: func(_ context.Context, n *mcp.ResourceUpdatedNotificationRequest) { heard <- n.Params.URI },
		})
		eventually(t, "the client listens", func() bool { _, open := r.held(); return open == 1 })
		r.server.Add("fresh")
		equal(t, receive(t, heard), "tools")
		equal(t, slices.Contains(toolNames(t, session), "srv__fresh"), true)

		check(t, session.Subscribe(t.Context(), &mcp.SubscribeParams{URI: note}))
		eventually(t, "an update arrives", func() bool {
			check(t, r.server.MCP.ResourceUpdated(t.Context(), &mcp.ResourceUpdatedNotificationParams{URI: note}))
			return len(heard) > 0
		})
		equal(t, <-heard, note)
		session.Close()
		eventually(t, "the subscription ends with its client", func() bool { return r.subscribed.Load() == 0 })
	})
}

func TestProgress(t *testing.T) {
	oldAndNew(t, func(t *testing.T, r *rig, revision string) {
		reports := make(chan *mcp.ProgressNotificationParams, 10)
		session := r.client("a", revision, &mcp.ClientOptions{
			ProgressNotificationHandler: func(_ context.Context, n *mcp.ProgressNotificationClientRequest) { reports <- n.Params },
		})
		equal(t, callText(t, session, &mcp.CallToolParams{Name: "srv__work", Meta: mcp.Meta{"progressToken": "mine"}}), "done")
		if got := receive(t, reports); got.ProgressToken != "mine" || got.Progress != 1 || got.Total != 2 {
			t.Errorf("the report is %+v", got)
		}
	})
}

func TestCancellationReachesTheServer(t *testing.T) {
	oldAndNew(t, func(t *testing.T, r *rig, revision string) {
		session := r.client("builtins", revision, nil)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		go session.CallTool(ctx, &mcp.CallToolParams{Name: "hang"}) //nolint:errcheck // it is cancelled
		eventually(t, "the call runs", func() bool { return r.sleeve.Runs("hang") == 1 })
		cancel()
		eventually(t, "the server is told", func() bool { return r.sleeve.Cancelled() == 1 })
	})
}

func TestElicitation(t *testing.T) {
	oldAndNew(t, func(t *testing.T, r *rig, revision string) {
		able := r.client("a", revision, &mcp.ClientOptions{
			ElicitationHandler: func(_ context.Context, q *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
				return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"word": q.Params.Message}}, nil
			},
		})
		equal(t, callText(t, able, &mcp.CallToolParams{Name: "srv__ask"}), "accept first, accept second")
		equal(t, r.asked.Load(), 1)

		// A client that has not said it can answer a form is not asked, and its call ends.
		unable, params := r.session("a"), `{"name":"srv__ask"}`
		if revision == firstModern {
			unable, params = r.peer("a").modern(methodCallTool, "srv__ask"), `{"name":"srv__ask",`+modernMeta(`{"elicitation":{"url":{}}}`)+`}`
		}
		equal(t, strings.Contains(unable.expect(request(methodCallTool, params), 200, `"content"`), "requestedSchema"), false)
		equal(t, r.asked.Load(), 2)
	})
}

func TestClientLearnsThatItsSessionIsGone(t *testing.T) {
	r := newRig(t)
	client := r.client("a", oldRevision, nil)
	r.gateway.tenant(Stack{Path: r.path}, r.grant("a")).dropSessions(func(*session) bool { return true })
	if _, err := client.CallTool(t.Context(), &mcp.CallToolParams{Name: "srv__write"}); !errors.Is(err, mcp.ErrSessionMissing) {
		t.Errorf("the call ended with %v", err)
	}
	equal(t, r.server.Runs("write"), 0)
}
