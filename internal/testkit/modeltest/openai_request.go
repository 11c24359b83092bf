package modeltest

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// failedMark starts the text of a failed call's result, for which the API has no field.
const failedMark = "[The call failed.]\n"

type chatRequest struct {
	Model               string
	MaxTokens           int `json:"max_tokens"`
	MaxCompletionTokens int `json:"max_completion_tokens"`
	Stream              bool
	StreamOptions       struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
	Tools []struct {
		Type     string
		Function struct {
			Name, Description string
			Parameters        json.RawMessage
		}
	}
	Messages []chatMessage
}

type chatMessage struct {
	Role       string
	Content    chatContent
	Reasoning  string `json:"reasoning_content"`
	ToolCallID string `json:"tool_call_id"`
	ToolCalls  []struct {
		ID, Type string
		Function struct{ Name, Arguments string }
	} `json:"tool_calls"`
}

// chatContent is a string or a list of parts on the wire.
type chatContent Content

func (c *chatContent) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		*c = chatContent{{Type: "text"}}
		return json.Unmarshal(data, &(*c)[0].Text)
	}
	var parts []struct {
		Type, Text string
		ImageURL   struct{ URL string } `json:"image_url"`
	}
	err := json.Unmarshal(data, &parts)
	for _, part := range parts {
		block := Block{Type: part.Type, Text: part.Text}
		if part.Type != "text" {
			label, encoded, _ := strings.Cut(strings.TrimPrefix(part.ImageURL.URL, "data:"), ";base64,")
			block.Type, block.Source.MediaType = "image", label
			block.Source.Data, _ = base64.StdEncoding.DecodeString(encoded) // Then it is not valid.
			if part.Type != "image_url" || !block.Source.valid() {
				return errors.New("a part is neither text nor an image of the type that it is labelled")
			}
		}
		*c = append(*c, block)
	}
	return err
}

func (openAI) read(_ http.Header, body []byte, thoughts map[string][]Block) (Request, error) {
	var chat chatRequest
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	switch err := decoder.Decode(&chat); {
	case err != nil:
		return Request{}, err
	case !chat.Stream:
		return Request{}, errors.New("only streaming is scripted")
	case chat.MaxTokens != 0 && chat.MaxCompletionTokens != 0:
		return Request{}, errors.New("max_tokens and max_completion_tokens are both set")
	case chat.Tools != nil && len(chat.Tools) == 0, len(chat.Tools) > 128:
		return Request{}, errors.New("tools must hold 1 to 128")
	case len(chat.Messages) == 0:
		return Request{}, errors.New("messages is empty")
	}
	r := Request{Model: chat.Model, MaxTokens: chat.MaxTokens + chat.MaxCompletionTokens, Stream: true, metered: chat.StreamOptions.IncludeUsage}
	for i, tool := range chat.Tools {
		if tool.Type != "function" {
			return Request{}, fmt.Errorf("tools.%d: the type must be function", i)
		}
		r.Tools = append(r.Tools, Tool{Name: tool.Function.Name, Description: tool.Function.Description, InputSchema: tool.Function.Parameters})
	}
	var open []string
	for i, message := range chat.Messages {
		var err error
		if open, err = message.check(open, thoughts); err != nil {
			return Request{}, fmt.Errorf("messages.%d: %w", i, err)
		}
		r.add(message)
	}
	if len(open) > 0 {
		return Request{}, fmt.Errorf("the call %q has no tool message", open[0])
	}
	return r, r.checkTools(checkOpenAISchema)
}

// check takes and returns the ids of the calls that are yet to be answered.
func (m chatMessage) check(open []string, thoughts map[string][]Block) ([]string, error) {
	switch at := slices.Index(open, m.ToolCallID); {
	case !slices.Contains([]string{"system", "developer", "user", "assistant", "tool"}, m.Role):
		return nil, fmt.Errorf("there is no role %q", m.Role)
	case len(m.Content) == 0 && len(m.ToolCalls) == 0:
		return nil, errors.New("the content is required")
	case m.Role != "user" && slices.ContainsFunc(m.Content, func(b Block) bool { return b.Type == "image" }):
		return nil, errors.New("only a user message may hold an image")
	case m.Role == "tool" && at < 0:
		return nil, fmt.Errorf("the tool message %q answers no call of the message before", m.ToolCallID)
	case m.Role == "tool":
		return slices.Delete(open, at, at+1), nil
	case len(open) > 0:
		return nil, fmt.Errorf("the call %q has no tool message", open[0])
	case m.ToolCalls != nil && (len(m.ToolCalls) == 0 || m.Role != "assistant"):
		return nil, errors.New("tool_calls is the assistant's, and not empty")
	}
	for _, c := range m.ToolCalls {
		var thought strings.Builder
		for _, block := range thoughts[c.ID] {
			thought.WriteString(block.Thinking)
		}
		switch {
		case c.ID == "" || len(c.ID) > 40 || slices.Contains(open, c.ID):
			return nil, fmt.Errorf("the id %q is empty, over 40 characters or not unique", c.ID)
		case c.Type != "function" || !toolName.MatchString(c.Function.Name) || !json.Valid([]byte(c.Function.Arguments)):
			return nil, errors.New("a call is of a function, with a legal name and JSON arguments")
		case m.Reasoning != thought.String():
			return nil, errors.New("reasoning_content must come back unchanged with its calls")
		}
		open = append(open, c.ID)
	}
	return open, nil
}

// add puts a checked message into the shape of Anthropic's.
func (r *Request) add(m chatMessage) {
	content, role := Content(m.Content), "user"
	switch m.Role {
	case "system", "developer":
		r.System = append(r.System, content...)
		return
	case "tool":
		text, failed := strings.CutPrefix(content.Text(), failedMark)
		content = Content{{Type: "tool_result", ToolUseID: m.ToolCallID, IsError: failed, Content: Content{{Type: "text", Text: text}}}}
	case "assistant":
		role = m.Role
		if m.Reasoning != "" {
			content = slices.Insert(content, 0, Block{Type: "thinking", Thinking: m.Reasoning})
		}
		for _, c := range m.ToolCalls {
			content = append(content, Block{Type: "tool_use", ID: c.ID, Name: c.Function.Name, Input: json.RawMessage(c.Function.Arguments)})
		}
	}
	if len(r.Messages) == 0 || r.Messages[len(r.Messages)-1].Role != role {
		r.Messages = append(r.Messages, Message{Role: role})
	}
	last := &r.Messages[len(r.Messages)-1]
	for _, block := range content {
		last.add(block)
	}
}

// add moves an image into the result whose id the text before it quotes.
func (m *Message) add(block Block) {
	if n := len(m.Content) - 1; block.Type == "image" && n >= 0 {
		for i, result := range m.Content {
			if result.Type == "tool_result" && strings.Contains(m.Content[n].Text, `"`+result.ToolUseID+`"`) {
				m.Content[i].Content = append(result.Content, block)
				m.Content = m.Content[:n]
				return
			}
		}
	}
	m.Content = append(m.Content, block)
}
