package modeltest

import (
	"encoding/json"
	"net/http"
	"strings"
)

// Request is what the model was sent, in the shape of Anthropic's API whichever was spoken.
type Request struct {
	Header http.Header `json:"-"`
	Body   string      `json:"-"`

	Model     string
	MaxTokens int `json:"max_tokens"`
	Stream    bool
	System    Content
	Tools     []Tool
	Messages  []Message

	metered bool
}

// Tool is a tool's definition.
type Tool struct {
	Name, Description string
	InputSchema       json.RawMessage `json:"input_schema"`
}

// Message is one side's turn.
type Message struct {
	Role    string
	Content Content
}

// Content is a list of blocks.
type Content []Block

// Block is any content block; Type says which fields it has.
type Block struct {
	Type                string
	Text                string
	Thinking, Signature string
	ID, Name            string
	Input               json.RawMessage
	ToolUseID           string `json:"tool_use_id"`
	IsError             bool   `json:"is_error"`
	Content             Content
	Source              Image
}

// Image is an image block's source.
type Image struct {
	MediaType string `json:"media_type"`
	Data      []byte
}

// Result is a tool result as the model saw it.
type Result struct {
	Tool, Text string
	Images     []Image
	IsError    bool
}

// Text joins the text blocks.
func (c Content) Text() string {
	var text strings.Builder
	for _, block := range c {
		text.WriteString(block.Text)
	}
	return text.String()
}

// ToolNames lists the tools on offer, in order.
func (r Request) ToolNames() []string {
	var names []string
	for _, tool := range r.Tools {
		names = append(names, tool.Name)
	}
	return names
}

// Results lists every tool result in the conversation, in order.
func (r Request) Results() []Result {
	var results []Result
	tools := map[string]string{}
	for _, message := range r.Messages {
		for _, block := range message.Content {
			switch block.Type {
			case "tool_use":
				tools[block.ID] = block.Name
			case "tool_result":
				result := Result{Tool: tools[block.ToolUseID], Text: block.Content.Text(), IsError: block.IsError}
				for _, inner := range block.Content {
					if inner.Type == "image" {
						result.Images = append(result.Images, inner.Source)
					}
				}
				results = append(results, result)
			}
		}
	}
	return results
}
