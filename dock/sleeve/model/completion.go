package model

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/openai/openai-go/v3"
	"github.com/tidwall/gjson"
)

// A completion gathers the chunks of a Chat Completions stream. The SDK's
// accumulator drops reasoning, and trusts the indexes of calls.
type completion struct {
	text, declined strings.Builder
	reasoning      [len(reasoningFields)]strings.Builder
	details        []*reasoningDetail
	calls          []*partialCall
	finish         string
	usage          openai.CompletionUsage
}

// Compatible servers send reasoning under one of these names, and take it back under the same.
var reasoningFields = [...]string{"reasoning_content", "reasoning"}

func (c *completion) add(chunk openai.ChatCompletionChunk) {
	if chunk.Usage.PromptTokens > 0 {
		c.usage = chunk.Usage
	}
	for _, choice := range chunk.Choices {
		c.finish = cmp.Or(choice.FinishReason, c.finish)
		c.text.WriteString(choice.Delta.Content)
		c.declined.WriteString(choice.Delta.Refusal)
		delta := gjson.Parse(choice.Delta.RawJSON())
		for i, field := range reasoningFields {
			c.reasoning[i].WriteString(delta.Get(field).Str)
		}
		for _, piece := range delta.Get("reasoning_details").Array() {
			c.addDetail(piece)
		}
		for _, piece := range delta.Get("tool_calls").Array() {
			c.addCall(piece)
		}
	}
}

type partialCall struct {
	index, id, name string // each may be missing
	arguments       []byte
}

func (c *completion) addCall(piece gjson.Result) {
	next := &partialCall{
		index: piece.Get("index").String(), id: piece.Get("id").Str, name: piece.Get("function.name").Str,
		arguments: []byte(piece.Get("function.arguments").String()), // Some send the object itself.
	}
	for _, open := range slices.Backward(c.calls) {
		if next.index != "" && next.index != open.index {
			continue
		}
		if open.endsAt(next) {
			break
		}
		open.id, open.name = cmp.Or(open.id, next.id), cmp.Or(open.name, next.name)
		open.arguments = append(open.arguments, next.arguments...)
		return
	}
	c.calls = append(c.calls, next)
}

// endsAt reports whether next starts another call. Servers leave out indexes,
// give all calls the same one, or repeat the name in every piece.
func (p *partialCall) endsAt(next *partialCall) bool {
	switch {
	case next.name == "" || p.name == "":
		return false
	case next.name != p.name, next.id != "" && p.id != "" && next.id != p.id, next.index == "" && next.id == "":
		return true
	}
	return len(next.arguments) > 0 && next.arguments[0] == '{' && json.Valid(p.arguments)
}

// A reasoningDetail is a block of OpenRouter's. Its signature holds only for
// its whole text, so the pieces are joined again.
type reasoningDetail struct {
	kind, index string
	members     map[string]json.RawMessage
	text        strings.Builder
}

var detailText = map[string]string{"reasoning.text": "text", "reasoning.summary": "summary"}

func (c *completion) addDetail(piece gjson.Result) {
	kind, index := piece.Get("type").Str, piece.Get("index").Raw
	field, joins := detailText[kind]
	if n := len(c.details); !joins || n == 0 || c.details[n-1].kind != kind || c.details[n-1].index != index || c.details[n-1].members["signature"] != nil {
		c.details = append(c.details, &reasoningDetail{kind: kind, index: index, members: map[string]json.RawMessage{}})
	}
	detail := c.details[len(c.details)-1]
	for name, value := range piece.Map() {
		if joins && name == field {
			detail.text.WriteString(value.Str)
		} else if value.String() != "" {
			detail.members[name] = json.RawMessage(value.Raw)
		}
	}
}

// reasoningParts prefers the details, which hold the plain reasoning too.
func (c *completion) reasoningParts(source string) (parts []Part) {
	var blocks []map[string]json.RawMessage
	for _, detail := range c.details {
		if field, joins := detailText[detail.kind]; joins {
			detail.members[field] = json.RawMessage(quote(detail.text.String()))
		}
		blocks = append(blocks, detail.members)
	}
	if blocks != nil {
		details, _ := json.Marshal(blocks) // They were just read from JSON.
		return []Part{{Reasoning: &Reasoning{Source: source, Field: "reasoning_details", JSON: string(details)}}}
	}
	for i, field := range reasoningFields {
		if text := c.reasoning[i].String(); text != "" {
			parts = append(parts, Part{Reasoning: &Reasoning{Source: source, Field: field, JSON: quote(text)}})
		}
	}
	return parts
}

func (c *completion) reply(source string) (Reply, error) {
	switch {
	case c.declined.Len() > 0 || c.finish == "content_filter":
		return Reply{}, declined(c.declined.String())
	case c.finish == "error" || c.finish == "abort" || c.finish == "insufficient_system_resource":
		return Reply{}, outage{fmt.Errorf("it gave up with the reason %q", c.finish)}
	}
	cache := c.usage.PromptTokensDetails
	r := Reply{Parts: c.reasoningParts(source), Cut: c.finish == "length", Usage: Usage{
		Input:     max(0, c.usage.PromptTokens-cache.CachedTokens-cache.CacheWriteTokens),
		CacheRead: cache.CachedTokens, CacheWrite: cache.CacheWriteTokens, Output: c.usage.CompletionTokens,
	}}
	if c.text.Len() > 0 {
		r.Parts = append(r.Parts, Part{Text: c.text.String()})
	}
	for _, p := range c.calls {
		r.Parts = append(r.Parts, callPart(p.id, p.name, string(p.arguments)))
	}
	return r, nil
}
