package mcpclient

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"sleevedock/internal/testkit/mcptest"
)

// askingServer has a tool that asks its argument as a question, and returns the answer.
// The SDK turns that into a request or an input_required result, by the revision.
func askingServer(t *testing.T, options mcptest.Options) (server *mcptest.Server, rounds *atomic.Int32) {
	server, rounds = mcptest.Start(t, options), new(atomic.Int32)
	server.MCP.AddTool(&mcp.Tool{Name: "ask", InputSchema: json.RawMessage(`{"type":"object"}`)},
		func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			rounds.Add(1)
			if answer, ok := r.Params.InputResponses["q"].(*mcp.ElicitResult); ok && !gjson.GetBytes(r.Params.Arguments, "forever").Bool() {
				return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: fmt.Sprint(r.Params.RequestState, " ", answer.Content["said"])}}}, nil
			}
			return &mcp.CallToolResult{RequestState: "state", InputRequests: mcp.InputRequestMap{"q": &mcp.ElicitParams{
				Message:         gjson.GetBytes(r.Params.Arguments, "q").Str,
				RequestedSchema: json.RawMessage(`{"type":"object","properties":{"said":{"type":"string"}}}`),
			}}}, nil
		})
	return server, rounds
}

func saying(text string) func(context.Context, json.RawMessage) (json.RawMessage, error) {
	return func(_ context.Context, params json.RawMessage) (json.RawMessage, error) {
		return fmt.Appendf(nil, "{\"action\":\"accept\",\n\"content\":{\"said\":%q}}", text+gjson.GetBytes(params, "message").Str), nil
	}
}

func TestEachCallerGetsItsOwnQuestion(t *testing.T) {
	for _, stateless := range []bool{false, true} {
		server, _ := askingServer(t, mcptest.Options{Stateless: stateless})
		config := remoteConfig(t, server)
		config.Elicitation = true
		c := start(t, config)
		var calls sync.WaitGroup
		for i := range 8 {
			calls.Go(func() {
				reply := c.Call(t.Context(), Call{Tool: "ask", Arguments: fmt.Appendf(nil, `{"q":"%d"}`, i), Elicit: saying(fmt.Sprint(i))})
				wantText(t, reply, fmt.Sprintf("state %d%d", i, i))
			})
		}
		calls.Wait()
	}
}

func TestACallIsContinuedOnlyWithAnAnswer(t *testing.T) {
	server, rounds := askingServer(t, mcptest.Options{Stateless: true})
	config := remoteConfig(t, server)
	undeclared := start(t, config)
	config.Elicitation = true
	c := start(t, config)
	for name, test := range map[string]struct {
		client *Client
		call   Call
		rounds int
	}{
		"not declared": {undeclared, Call{Elicit: saying("")}, 1},
		"no Elicit":    {c, Call{}, 1},
		"bad answer":   {c, Call{Elicit: func(context.Context, json.RawMessage) (json.RawMessage, error) { return []byte(`{},"x":1`), nil }}, 1},
		"no end":       {c, Call{Elicit: saying(""), Arguments: []byte(`{"forever":true}`)}, maxRounds + 1},
	} {
		rounds.Store(0)
		test.call.Tool = "ask"
		wantFailure(t, test.client.Call(t.Context(), test.call), Answered)
		wantCount(t, name, int(rounds.Load()), test.rounds)
	}

	// The first round reached the tool, so the call is not "not sent".
	wantFailure(t, c.Call(t.Context(), Call{Tool: "ask", Elicit: func(ctx context.Context, params json.RawMessage) (json.RawMessage, error) {
		c.Close(ctx)
		return saying("")(ctx, params)
	}}), Answered)
}

// startAsker starts a stdio server that leaves the tool "hang" unanswered. Any
// other makes a request of method, and then answers with what came of that.
func startAsker(t *testing.T, method string) *Client {
	var asking exchange
	config := script{
		methodCall: func(e exchange) {
			if e.Get("params.name").Str != "hang" {
				asking = e
				e.say(`{"jsonrpc":"2.0","id":"q","method":"` + method + `","params":{"message":"?"}}`)
			}
		},
		"": func(e exchange) { asking.replyText(e.Get("result.action").Str + e.Get("error.code").Raw) },
	}.config()
	config.Elicitation = true
	return start(t, config)
}

func TestOnStdioAQuestionNeedsOnePossibleCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const declined = "-32601"
		c := startAsker(t, methodElicit)
		ask := func(caller string) Reply {
			return c.Call(t.Context(), Call{Caller: caller, Tool: "work", Elicit: saying("")})
		}
		wantText(t, ask("a"), "accept")
		wantText(t, call(c, "work", ""), declined)

		ctx, leave := context.WithCancel(t.Context())
		go c.Call(ctx, Call{Caller: "b", Tool: "hang", Elicit: saying("")})
		synctest.Wait()
		wantText(t, ask("a"), declined)
		leave()
		synctest.Wait()
		wantText(t, ask("a"), declined) // the server may still be at work on b's call
		wantText(t, ask("b"), "accept")
		time.Sleep(time.Minute)
		wantText(t, ask("a"), "accept")

		for _, method := range []string{"sampling/createMessage", "roots/list"} {
			wantText(t, startAsker(t, method).Call(t.Context(), Call{Tool: "work", Elicit: saying("")}), declined)
		}
	})
}

func TestTheClockStandsWhileAPersonAnswers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := startAsker(t, methodElicit)
		for thinks, want := range map[time.Duration]string{answerWindow - time.Second: "accept", answerWindow + time.Second: "cancel"} {
			wantText(t, c.Call(t.Context(), Call{Tool: "work", Elicit: func(ctx context.Context, params json.RawMessage) (json.RawMessage, error) {
				sleep(ctx, thinks)
				return saying("")(ctx, params)
			}}), want)
		}
	})
}

func TestTheClockRunsAgainWhenTheServerWithdrawsItsQuestion(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := script{methodCall: func(e exchange) {
			e.say(`{"jsonrpc":"2.0","id":7,"method":"elicitation/create","params":{}}`)
			time.Sleep(5 * time.Second)
			e.say(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":7}}`)
		}}.config()
		config.Elicitation = true
		c, began := start(t, config), time.Now()
		reply := c.Call(t.Context(), Call{Tool: "work", Elicit: func(ctx context.Context, _ json.RawMessage) (json.RawMessage, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		}})
		if wantFailure(t, reply, Unknown); time.Since(began) != 65*time.Second || !strings.Contains(reply.Err.Error(), "within 1m0s") {
			t.Errorf("after %v: %v", time.Since(began), reply.Err)
		}
	})
}
