package model

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/anthropics/anthropic-sdk-go/v2/packages/param"

	"sleevedock/dock/call"
)

type anthropicAPI struct{ Endpoint }

func (a anthropicAPI) ask(ctx context.Context, x *exchange, c *Conversation, tools []call.Tool) (Reply, error) {
	options := []option.RequestOption{
		option.WithBaseURL(a.BaseURL.String()), option.WithHTTPClient(x), option.WithMaxRetries(0), option.WithoutOpenTelemetry(),
	}
	if x.key != "" {
		options = append(options, option.WithAPIKey(x.key))
	}
	// Unlike NewClient, a service on its own reads no key, URL or header from the environment.
	service := anthropic.NewMessageService(options...)
	stream := service.NewStreaming(ctx, a.request(c, tools))
	defer stream.Close()

	var message anthropic.Message
	arguments := map[int64][]byte{} // by block; the SDK would turn any that are not JSON into {}
	for stream.Next() {
		event := stream.Current()
		if event.Delta.Type == "input_json_delta" {
			arguments[event.Index] = append(arguments[event.Index], event.Delta.PartialJSON...)
		} else if err := message.Accumulate(event); err != nil {
			return Reply{}, outage{err}
		}
		if event.Type == "message_stop" {
			return a.reply(&message, arguments)
		}
	}
	if event, ok := errors.AsType[*anthropic.Error](stream.Err()); ok {
		return Reply{}, readRefusal(http.StatusOK, nil, []byte(event.RawJSON()))
	}
	return Reply{}, x.failure(stream.Err())
}

func (a anthropicAPI) reply(message *anthropic.Message, arguments map[int64][]byte) (Reply, error) {
	used := message.Usage
	r := Reply{Usage: Usage{Input: used.InputTokens, CacheRead: used.CacheReadInputTokens, CacheWrite: used.CacheCreationInputTokens, Output: used.OutputTokens}}
	switch message.StopReason {
	case anthropic.StopReasonEndTurn, anthropic.StopReasonToolUse, anthropic.StopReasonStopSequence:
	case anthropic.StopReasonMaxTokens:
		r.Cut = true
	case anthropic.StopReasonRefusal:
		return Reply{}, declined(message.StopDetails.Explanation)
	case anthropic.StopReasonModelContextWindowExceeded:
		return Reply{}, ErrContextFull
	default:
		return Reply{}, fmt.Errorf("the model stopped for an unexpected reason, %q", message.StopReason)
	}
	for i, block := range message.Content {
		switch {
		case block.Type == "text" && block.Text != "":
			r.Parts = append(r.Parts, Part{Text: block.Text})
		case block.Type == "tool_use":
			r.Parts = append(r.Parts, callPart(block.ID, block.Name, cmp.Or(string(arguments[int64(i)]), string(block.Input))))
		case block.Type == "redacted_thinking", block.Type == "thinking" && block.Signature != "": // Cut short, it has none.
			r.Parts = append(r.Parts, Part{Reasoning: &Reasoning{Source: a.source(), JSON: block.RawJSON()}})
		}
	}
	return r, nil
}

// request sets three cache breakpoints: after the tools and the system prompt,
// which runs share; at the end; and at the end of the turn before, since the API
// looks back only 20 blocks for a cached prefix.
func (a anthropicAPI) request(c *Conversation, tools []call.Tool) anthropic.MessageNewParams {
	cache := anthropic.NewCacheControlEphemeralParam()
	request := anthropic.MessageNewParams{Model: a.Model, MaxTokens: int64(a.Output()), CacheControl: cache, Messages: anthropicMessages(c)}
	if c.System != "" {
		request.System = []anthropic.TextBlockParam{{Text: c.System, CacheControl: cache}}
	}
	if at := len(request.Messages) - 3; at >= 0 && request.Messages[at].OfUser != nil {
		blocks := request.Messages[at].OfUser.Content
		*blocks[len(blocks)-1].GetCacheControl() = cache
	}
	for _, tool := range tools {
		schema, description := anthropicSchemas.adapt(tool)
		definition := anthropic.ToolParam{Name: tool.Name, InputSchema: param.Override[anthropic.ToolInputSchemaParam](schema)}
		if description != "" {
			definition.Description = anthropic.String(description)
		}
		request.Tools = append(request.Tools, anthropic.ToolUnionParam{OfTool: &definition})
	}
	return request
}

func anthropicMessages(c *Conversation) []anthropic.MessageParam {
	messages := []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock(c.Task))}
	for _, turn := range c.Turns {
		var said, answered []anthropic.ContentBlockParamUnion
		for _, p := range turn.Reply.Parts {
			said = append(said, anthropicPart(p))
		}
		for _, r := range turn.Results {
			answered = append(answered, anthropicResult(r))
		}
		if strings.TrimSpace(turn.Note) != "" {
			answered = append(answered, anthropic.NewTextBlock(turn.Note))
		}
		if said != nil {
			messages = append(messages, anthropic.NewAssistantMessage(said...))
		}
		if answered != nil {
			messages = append(messages, anthropic.NewUserMessage(answered...))
		}
	}
	return messages
}

func anthropicPart(p Part) anthropic.ContentBlockParamUnion {
	switch {
	case p.Call != nil:
		return anthropic.NewToolUseBlock(portableID(p.Call.ID), p.Call.Arguments, p.Call.Tool)
	case p.Reasoning != nil:
		return param.Override[anthropic.ContentBlockParamUnion](json.RawMessage(p.Reasoning.JSON))
	}
	return anthropic.NewTextBlock(p.Text)
}

func anthropicResult(r Result) anthropic.ContentBlockParamUnion {
	block := anthropic.NewToolResultBlock(portableID(r.CallID), r.Text, r.Failed)
	for _, p := range r.Images {
		image := anthropic.NewImageBlockBase64(p.MediaType, base64.StdEncoding.EncodeToString(p.Data))
		block.OfToolResult.Content = append(block.OfToolResult.Content, anthropic.ToolResultBlockParamContentUnion{OfImage: image.OfImage})
	}
	return block
}
