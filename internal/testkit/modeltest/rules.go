package modeltest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

var toolName = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)

// check applies the rules for which Anthropic's API answers 400, and insists on streaming.
func (r Request) check(thoughts map[string][]Block) error {
	switch {
	case r.Header.Get("Anthropic-Version") == "":
		return errors.New("the anthropic-version header is required")
	case r.MaxTokens < 1:
		return errors.New("max_tokens is required")
	case !r.Stream:
		return errors.New("only streaming is scripted")
	case len(r.Messages) == 0 || r.Messages[0].Role != "user" || r.Messages[len(r.Messages)-1].Role != "user":
		return errors.New("messages must start and end with the user's")
	}
	if err := r.checkTools(checkAnthropicSchema); err != nil {
		return err
	}
	var open []string
	for i, message := range r.Messages {
		var err error
		if open, err = message.check(open, thoughts); err != nil {
			return fmt.Errorf("messages.%d: %w", i, err)
		}
	}
	return r.System.check()
}

func (r Request) checkTools(checkSchema func(object) error) error {
	names := r.ToolNames()
	for i, tool := range r.Tools {
		if !toolName.MatchString(tool.Name) || slices.Index(names, tool.Name) != i {
			return fmt.Errorf("tools.%d: the name %q is illegal or not unique", i, tool.Name)
		}
		var schema object
		if err := cmp.Or(json.Unmarshal(tool.InputSchema, &schema), checkSchema(schema)); err != nil {
			return fmt.Errorf("the schema of tools.%d: %w", i, err)
		}
	}
	return nil
}

// check takes the ids of the calls that this message must answer, and returns those that it makes.
func (m Message) check(open []string, thoughts map[string][]Block) (made []string, err error) {
	if len(m.Content) == 0 {
		return nil, errors.New("the content is empty")
	}
	for _, block := range m.Content {
		switch at := slices.Index(open, block.ToolUseID); {
		case block.Type == "tool_result" && (at < 0 || m.Role != "user"):
			return nil, fmt.Errorf("the tool_result %q answers no tool_use of the message before", block.ToolUseID)
		case block.Type == "tool_result":
			open = slices.Delete(open, at, at+1)
		case len(open) > 0:
			return nil, errors.New("every tool_result must come first")
		case block.Type != "tool_use":
		case m.Role != "assistant" || !bytes.HasPrefix(block.Input, []byte("{")):
			return nil, errors.New("a tool_use is the assistant's, and its input an object")
		case !reflect.DeepEqual(thinkingIn(m.Content), thoughts[block.ID]):
			return nil, errors.New("thinking blocks must come back unchanged with their tool_use")
		default:
			made = append(made, block.ID)
		}
	}
	if len(open) > 0 {
		return nil, fmt.Errorf("the tool_use %q has no tool_result", open[0])
	}
	return made, m.Content.check()
}

func (c Content) check() error {
	for _, block := range c {
		switch {
		case block.Type == "text" && strings.TrimSpace(block.Text) == "":
			return errors.New("a text block is blank")
		case block.Type == "image" && !block.Source.valid():
			return fmt.Errorf("an image is not the %s that it is labelled, or is of an unsupported type", block.Source.MediaType)
		case block.IsError && (len(block.Content) == 0 || slices.ContainsFunc(block.Content, func(b Block) bool { return b.Type != "text" })):
			return errors.New("an error's tool_result must hold text, and only text")
		}
		if err := block.Content.check(); err != nil {
			return err
		}
	}
	return nil
}

func (i Image) valid() bool {
	return http.DetectContentType(i.Data) == i.MediaType &&
		slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, i.MediaType)
}

func thinkingIn(blocks []Block) (thinking []Block) {
	for _, block := range blocks {
		if block.Type == "thinking" {
			thinking = append(thinking, block)
		}
	}
	return thinking
}
