package sleeve

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"strings"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/anthropics/anthropic-sdk-go/v2/packages/param"
	"github.com/anthropics/anthropic-sdk-go/v2/packages/ssestream"

	"sleevedock/dock/call"
)

const (
	anthropicMaxTokens = 32000
	// anthropicRetries is for the SDK, which repeats a request that was turned
	// away or got no response. That is safe: no tool runs until a reply is whole.
	anthropicRetries = 4
)

type anthropicModel struct {
	endpoint Endpoint
	messages anthropic.MessageService
}

func newAnthropic(e Endpoint) *anthropicModel {
	// Unlike NewClient, a service on its own reads no key, URL or header from the environment.
	return &anthropicModel{endpoint: e, messages: anthropic.NewMessageService(
		option.WithBaseURL(e.BaseURL.String()),
		option.WithAPIKey(e.Key.Reveal()),
		option.WithHTTPClient(e.client()),
		option.WithMaxRetries(anthropicRetries),
		option.WithoutOpenTelemetry(),
	)}
}

func (a *anthropicModel) reply(ctx context.Context, c *conversation, tools []call.Tool) (reply, error) {
	request := anthropic.MessageNewParams{
		Model:        a.endpoint.Model,
		MaxTokens:    anthropicMaxTokens,
		CacheControl: anthropic.NewCacheControlEphemeralParam(),
		System:       []anthropic.TextBlockParam{{Text: c.System}},
		Messages:     anthropicMessages(c),
	}
	for _, tool := range tools {
		request.Tools = append(request.Tools, anthropicTool(tool))
	}
	var response *http.Response
	stream := a.messages.NewStreaming(ctx, request, option.WithResponseInto(&response))
	defer stream.Close()
	if response != nil && response.StatusCode/100 == 3 {
		return reply{}, fmt.Errorf("%s answered with a redirect, which the key does not follow: set model.baseURL to the final address", a.endpoint.BaseURL)
	}
	message, err := readAnthropic(stream)
	if err != nil {
		return reply{}, a.explain(err)
	}
	return anthropicReply(message)
}

func readAnthropic(stream *ssestream.Stream[anthropic.MessageStreamEventUnion]) (*anthropic.Message, error) {
	var message anthropic.Message
	brokenCall := false
	for stream.Next() {
		event := stream.Current()
		// At a block's end the SDK turns arguments that are not JSON into {}.
		if i := event.Index; event.Type == "content_block_stop" && 0 <= i && i < int64(len(message.Content)) {
			brokenCall = brokenCall || message.Content[i].Type == "tool_use" && !json.Valid(message.Content[i].Input)
		}
		if err := message.Accumulate(event); err != nil {
			return nil, err
		}
		if event.Type == "message_stop" {
			if brokenCall && message.StopReason == anthropic.StopReasonToolUse {
				message.StopReason = anthropic.StopReasonMaxTokens
			}
			return &message, nil
		}
	}
	return nil, cmp.Or(stream.Err(), errors.New("the response ended before the reply did"))
}

func (a *anthropicModel) explain(err error) error {
	refusal, ok := errors.AsType[*anthropic.Error](err)
	if !ok {
		return fmt.Errorf("no reply from the model at %s: %w", a.endpoint.BaseURL, err)
	}
	// Never shortened: half of an echoed key could not be masked.
	said := fmt.Sprintf("%q", cmp.Or(refusal.Message, http.StatusText(refusal.StatusCode)))
	switch status := refusal.StatusCode; {
	case status == http.StatusUnauthorized:
		return fmt.Errorf("the model's key was rejected (%s): replace the key that model.key names, with dock key set", said)
	case status == http.StatusForbidden:
		return fmt.Errorf("the model's key may not use %q (%s): check its permissions with the provider", a.endpoint.Model, said)
	case status == http.StatusNotFound:
		return fmt.Errorf("%s has no model %q (%s): check model.name, and that model.baseURL does not end in /v1", a.endpoint.BaseURL, a.endpoint.Model, said)
	case status == http.StatusTooManyRequests:
		return fmt.Errorf("the model's key is over its rate limit (%s): try again later", said)
	case status/100 == 4:
		return fmt.Errorf("the model's provider refused the request with HTTP %d: %s", status, said)
	}
	return fmt.Errorf("the model's provider failed (%s): try again later", said)
}

func anthropicReply(message *anthropic.Message) (reply, error) {
	var r reply
	switch message.StopReason {
	case anthropic.StopReasonEndTurn, anthropic.StopReasonToolUse, anthropic.StopReasonStopSequence:
	case anthropic.StopReasonMaxTokens:
		r.Cut = true
	case anthropic.StopReasonRefusal:
		return reply{}, fmt.Errorf("the model declined the task: %s", cmp.Or(message.StopDetails.Explanation, "it gave no reason"))
	case anthropic.StopReasonModelContextWindowExceeded:
		return reply{}, errors.New("the run has filled the model's context: give it a smaller task")
	default:
		return reply{}, fmt.Errorf("the model stopped for an unexpected reason, %q", message.StopReason)
	}
	for _, block := range message.Content {
		switch {
		case block.Type == "text":
			r.Parts = append(r.Parts, part{Text: block.Text})
		case block.Type == "tool_use":
			r.Parts = append(r.Parts, part{Call: &toolCall{ID: block.ID, Tool: block.Name, Arguments: block.Input}})
		case block.Type == "redacted_thinking", block.Type == "thinking" && block.Signature != "": // Cut short, it has none.
			r.Parts = append(r.Parts, part{Reasoning: json.RawMessage(block.RawJSON())})
		}
	}
	return r, nil
}

func anthropicMessages(c *conversation) []anthropic.MessageParam {
	messages := []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock(c.Task))}
	for _, t := range c.Turns {
		if said := anthropicParts(t.Reply.Parts); len(said) > 0 {
			messages = append(messages, anthropic.NewAssistantMessage(said...))
		}
		var answered []anthropic.ContentBlockParamUnion
		for _, r := range t.Results {
			answered = append(answered, anthropicResult(r))
		}
		if t.Note != "" {
			answered = append(answered, anthropic.NewTextBlock(t.Note))
		}
		messages = append(messages, anthropic.NewUserMessage(answered...))
	}
	return messages
}

func anthropicParts(parts []part) (blocks []anthropic.ContentBlockParamUnion) {
	for _, p := range parts {
		switch {
		case p.Call != nil:
			blocks = append(blocks, anthropic.NewToolUseBlock(p.Call.ID, p.Call.Arguments, p.Call.Tool))
		case p.Reasoning != nil:
			blocks = append(blocks, param.Override[anthropic.ContentBlockParamUnion](p.Reasoning))
		case strings.TrimSpace(p.Text) != "": // The API sends blank text, but does not take it.
			blocks = append(blocks, anthropic.NewTextBlock(p.Text))
		}
	}
	return blocks
}

func anthropicResult(r result) anthropic.ContentBlockParamUnion {
	block := anthropic.NewToolResultBlock(r.CallID, r.Text, r.Failed)
	if r.Failed {
		return block // An error may hold only text.
	}
	for _, p := range r.Images {
		image := anthropic.NewImageBlockBase64(p.MediaType, base64.StdEncoding.EncodeToString(p.Data))
		block.OfToolResult.Content = append(block.OfToolResult.Content, anthropic.ToolResultBlockParamContentUnion{OfImage: image.OfImage})
	}
	return block
}

var anthropicProperty = regexp.MustCompile(`^[a-zA-Z0-9_.-]{1,64}$`)

func anthropicTool(tool call.Tool) anthropic.ToolUnionParam {
	schema, whole := anthropicSchema(tool.InputSchema)
	if !whole {
		tool.Description += "\n\nThe arguments follow this JSON Schema: " + string(tool.InputSchema)
	}
	definition := anthropic.ToolParam{Name: tool.Name, InputSchema: param.Override[anthropic.ToolInputSchemaParam](schema)}
	if tool.Description != "" {
		definition.Description = anthropic.String(tool.Description)
	}
	return anthropic.ToolUnionParam{OfTool: &definition}
}

// anthropicSchema leaves out what would make the API refuse the whole turn.
func anthropicSchema(raw json.RawMessage) (schema map[string]json.RawMessage, whole bool) {
	if json.Unmarshal(raw, &schema) != nil || schema == nil {
		schema = map[string]json.RawMessage{}
	}
	schema["type"] = json.RawMessage(`"object"`)
	var properties map[string]json.RawMessage
	_ = json.Unmarshal(schema["properties"], &properties) // There may be none.

	before := len(schema) + len(properties)
	maps.DeleteFunc(schema, func(key string, _ json.RawMessage) bool { return key == "oneOf" || key == "anyOf" || key == "allOf" })
	maps.DeleteFunc(properties, func(name string, _ json.RawMessage) bool { return !anthropicProperty.MatchString(name) })
	if len(schema)+len(properties) == before {
		return schema, true
	}
	// These would forbid, or demand, arguments that the schema no longer shows.
	delete(schema, "additionalProperties")
	delete(schema, "required")
	if properties != nil {
		schema["properties"], _ = json.Marshal(properties) // It was just read from JSON.
	}
	return schema, false
}
