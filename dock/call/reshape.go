package call

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"sleevedock/observe"
)

const (
	// roleMember marks the block of an assistant's message while it passes for part of a tool's result.
	roleMember = "dock/role"
	// maxCompletions is MCP's own limit.
	maxCompletions = 100
)

// contents shapes a ReadResourceResult as it would a tool's result with those
// resources embedded. The dock's notices become further contents under uri.
func (s shape) contents(raw []byte, uri string) (json.RawMessage, Result) {
	return s.asBlocks(raw, "contents", func(item gjson.Result) string {
		return `{"type":"resource","resource":` + item.Raw + "}"
	}, func(block gjson.Result) string {
		if resource := block.Get("resource"); resource.IsObject() {
			return resource.Raw
		}
		return prepend(`"mimeType":"text/plain","text":`+string(appendQuoted(nil, []byte(blockText(block)))), object("uri", s.masker.Mask(uri)))
	})
}

// messages is contents for a GetPromptResult. The dock's notices become messages of the user's.
func (s shape) messages(raw []byte) (json.RawMessage, Result) {
	return s.asBlocks(raw, "messages", func(message gjson.Result) string {
		block := without(message.Get("content"), roleMember)
		if message.Get("role").Str == "assistant" {
			return prepend(`"`+roleMember+`":1`, block)
		}
		return block
	}, func(block gjson.Result) string {
		role := "user"
		if block.Get(roleMember).Exists() {
			role = "assistant"
		}
		return fmt.Sprintf(`{"role":%q,"content":%s}`, role, without(block, roleMember))
	})
}

// asBlocks takes the items of a result's list through the one routine that masks and cuts.
func (s shape) asBlocks(raw []byte, list string, wrap, unwrap func(gjson.Result) string) (json.RawMessage, Result) {
	answer := gjson.ParseBytes(raw)
	if items := answer.Get(list); !items.IsArray() && items.Type != gjson.Null {
		return nil, s.text(observe.ToolError, []byte("the server's reply is not valid MCP: its "+list+" are not a list"))
	}
	wrapped := prepend(`"content":`+mapList(answer.Get(list), wrap), rewrite(answer, func(name string, value gjson.Result) string {
		if name == "_meta" {
			return without(value, mcp.MetaKeyServerInfo)
		}
		return keepIf(name == "description" && isString(value), value)
	}))
	result := s.result([]byte(wrapped))
	if result.Outcome != observe.OK {
		return nil, result
	}
	shaped := gjson.ParseBytes(result.JSON)
	return json.RawMessage(prepend(`"`+list+`":`+mapList(shaped.Get("content"), unwrap), without(shaped, "content"))), result
}

func mapList(list gjson.Result, convert func(gjson.Result) string) string {
	mapped := []byte{'['}
	if list.IsArray() {
		for _, item := range list.ForEach {
			mapped = append(append(mapped, convert(item)...), ',')
		}
	}
	return string(closeList(mapped, ']'))
}

// without copies an object but for one member. Anything else becomes an empty object.
func without(object gjson.Result, member string) string {
	if !object.IsObject() {
		return "{}"
	}
	return rewrite(object, func(name string, value gjson.Result) string { return keepIf(name != member, value) })
}

// completion keeps the values of a CompleteResult that hold nothing to mask, and that fit the limit whole.
func (s shape) completion(raw []byte) json.RawMessage {
	completion := gjson.GetBytes(raw, "completion")
	c, room, more := s.copier(), newBudget(s.limit), completion.Get("hasMore").Bool()
	var values []string
	for _, value := range completion.Get("values").ForEach {
		text := bytes.ToValidUTF8([]byte(value.Str), replacement)
		if !isString(value) || !bytes.Equal(c.mask(text), text) {
			continue // with a marker in it, it could not be sent back
		}
		if len(values) == maxCompletions || !room.takeWhole(countChars(text)) {
			more = true
			break
		}
		values = append(values, string(appendQuoted(nil, text)))
	}
	answer := fmt.Appendf(nil, `{"completion":{"values":[%s],"hasMore":%t`, strings.Join(values, ","), more)
	if total := completion.Get("total"); total.Type == gjson.Number {
		answer = fmt.Appendf(answer, `,"total":%d`, total.Int())
	}
	return append(answer, "}}"...)
}

func (s shape) copier() *copier {
	return &copier{masker: s.masker, masksCredentials: s.credentials != Allow}
}

// maskJSON masks valid JSON, and reports whether that left it clean: a key that is itself JSON can span members.
func (c *copier) maskJSON(value []byte) (masked []byte, clean bool) {
	masked = c.appendValue(nil, bytes.ToValidUTF8(value, replacement))
	_, holdsKey := c.masker.FindSecret(masked)
	return masked, !holdsKey
}

// value masks valid JSON that cannot be cut, and reports whether it may be shown.
func (s shape) value(raw []byte) (masked json.RawMessage, passes bool) {
	c := s.copier()
	masked, clean := c.maskJSON(raw)
	return masked, clean && (s.credentials != Block || c.credentials == 0)
}

// log masks the messages that go to report, which may be nil.
func (s shape) log(report func(json.RawMessage)) func(json.RawMessage) {
	if report == nil {
		return nil
	}
	return func(params json.RawMessage) {
		if masked, passes := s.renewed().value(params); passes {
			report(masked)
		}
	}
}

type elicit = func(context.Context, json.RawMessage) (json.RawMessage, error)

// elicit masks the questions that go to ask, which may be nil, and holds its answers to the rules for arguments.
func (s shape) elicit(ask elicit) elicit {
	if ask == nil {
		return nil
	}
	return func(ctx context.Context, params json.RawMessage) (json.RawMessage, error) {
		masked, passes := s.renewed().value(params)
		if !passes {
			return nil, errors.New("the dock withheld the question, because it holds a credential")
		}
		answer, err := ask(ctx, masked)
		if err != nil {
			return nil, err
		}
		return answer, checkArguments([]byte(answer), s.masker)
	}
}
