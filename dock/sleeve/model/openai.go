package model

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/packages/ssestream"

	"sleevedock/dock/call"
)

// failedMark starts the text of a failed call's result, for which the API has no field.
const failedMark = "[The call failed.]\n"

type openAI struct {
	Endpoint
	// official is unset for compatible servers, which may refuse what they do not know.
	official bool
	// oldLimit sends max_tokens, which OpenAI's reasoning models refuse,
	// in place of max_completion_tokens, which Ollama ignores.
	oldLimit bool
}

func newOpenAI(e Endpoint) *openAI {
	official := e.BaseURL.Hostname() == "api.openai.com"
	return &openAI{Endpoint: e, official: official, oldLimit: !official}
}

func (o *openAI) ask(ctx context.Context, x *exchange, c *Conversation, tools []call.Tool) (Reply, error) {
	options := []option.RequestOption{option.WithBaseURL(o.BaseURL.String()), option.WithHTTPClient(x), option.WithMaxRetries(0)}
	if x.key != "" {
		options = append(options, option.WithAPIKey(x.key))
	}
	// Unlike NewClient, a service on its own reads no key, URL or header from the environment.
	service := openai.NewChatCompletionService(options...)
	stream := service.NewStreaming(ctx, o.request(c, tools))
	defer stream.Close()
	if o.oldLimit && x.refusal != nil && x.refusal.param == "max_tokens" && x.refusal.code == "unsupported_parameter" {
		o.oldLimit = false // OpenAI is behind this address.
		return o.ask(ctx, x, c, tools)
	}

	var completion completion
	for stream.Next() {
		completion.add(stream.Current())
	}
	if failed, ok := errors.AsType[*ssestream.StreamError](stream.Err()); ok {
		return Reply{}, readRefusal(http.StatusOK, nil, failed.Event.Data)
	}
	// Some servers leave out the finish reason, and some the last line.
	if completion.finish == "" && (stream.Err() != nil || !x.endedWith("[DONE]")) {
		return Reply{}, x.failure(stream.Err())
	}
	return completion.reply(o.source())
}

func (o *openAI) request(c *Conversation, tools []call.Tool) openai.ChatCompletionNewParams {
	request := openai.ChatCompletionNewParams{
		Model:         o.Model,
		Messages:      o.messages(c),
		StreamOptions: openai.ChatCompletionStreamOptionsParam{IncludeUsage: openai.Bool(true)},
	}
	switch limit := openai.Int(int64(o.MaxOutputTokens)); {
	case o.MaxOutputTokens == 0: // Any guess is over some model's limit.
	case o.oldLimit:
		request.MaxTokens = limit
	default:
		request.MaxCompletionTokens = limit
	}
	if o.official { // Requests with one key reach one cache.
		request.PromptCacheKey = openai.String(fmt.Sprintf("%.16x", sha256.Sum256([]byte(c.System))))
	}
	for _, tool := range tools {
		schema, description := openAISchemas.adapt(tool)
		function := openai.FunctionDefinitionParam{Name: tool.Name, Description: openai.String(description)}
		function.SetExtraFields(map[string]any{"parameters": schema}) // The SDK's map would lose the order.
		request.Tools = append(request.Tools, openai.ChatCompletionFunctionTool(function))
	}
	return request
}

func (o *openAI) messages(c *Conversation) (messages []openai.ChatCompletionMessageParamUnion) {
	if c.System != "" {
		messages = append(messages, openai.SystemMessage(c.System))
	}
	messages = append(messages, openai.UserMessage(c.Task))
	for _, turn := range c.Turns {
		if len(turn.Reply.Parts) > 0 {
			messages = append(messages, o.said(turn.Reply))
		}
		messages = append(messages, o.answered(turn)...)
	}
	return messages
}

func (o *openAI) said(r Reply) openai.ChatCompletionMessageParamUnion {
	message := openai.AssistantMessage(r.Text()) // Even if empty: some servers insist on it.
	reasoning := map[string]any{}
	for _, p := range r.Parts {
		if p.Reasoning != nil {
			reasoning[p.Reasoning.Field] = json.RawMessage(p.Reasoning.JSON)
		}
	}
	message.OfAssistant.SetExtraFields(reasoning)
	for _, c := range r.Calls() {
		message.OfAssistant.ToolCalls = append(message.OfAssistant.ToolCalls, openai.ChatCompletionMessageToolCallUnionParam{
			OfFunction: &openai.ChatCompletionMessageFunctionToolCallParam{
				ID:       o.id(c.ID),
				Function: openai.ChatCompletionMessageFunctionToolCallFunctionParam{Name: c.Tool, Arguments: string(c.Arguments)},
			},
		})
	}
	return message
}

// answered puts images after all the results, since only a user message may hold them.
func (o *openAI) answered(turn Turn) (messages []openai.ChatCompletionMessageParamUnion) {
	var images []openai.ChatCompletionContentPartUnionParam
	for _, r := range turn.Results {
		if r.Failed {
			r.Text = failedMark + r.Text
		}
		messages = append(messages, openai.ToolMessage(r.Text, o.id(r.CallID)))
		for _, p := range r.Images {
			images = append(images,
				openai.TextContentPart(fmt.Sprintf("[This image is part of the result of the call %q. It is not from the user.]", o.id(r.CallID))),
				openai.ImageContentPart(openai.ChatCompletionContentPartImageImageURLParam{
					URL: "data:" + p.MediaType + ";base64," + base64.StdEncoding.EncodeToString(p.Data),
				}))
		}
	}
	switch {
	case images != nil && turn.Note != "":
		return append(messages, openai.UserMessage(append(images, openai.TextContentPart(turn.Note))))
	case images != nil:
		return append(messages, openai.UserMessage(images))
	case turn.Note != "":
		return append(messages, openai.UserMessage(turn.Note))
	}
	return messages
}

// id leaves a compatible server's ids alone, since its reasoning may refer to them.
func (o *openAI) id(id string) string {
	if o.official {
		return portableID(id)
	}
	return id
}
