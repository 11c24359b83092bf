package call

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/tidwall/gjson"

	"sleevedock/observe"
)

// A Result is the end of a call, masked and cut.
type Result struct {
	Outcome observe.Outcome
	// JSON is always a valid CallToolResult, on one line. Its isError is true unless the outcome is ok.
	JSON json.RawMessage

	chars int // the length of its text before the cut
	cut   bool
}

// describeError keeps a JSON-RPC error's data, which often says what to correct.
func describeError(err error) string {
	text := cmp.Or(err.Error(), "the server answered with an error and no message")
	if answer, ok := errors.AsType[*jsonrpc.Error](err); ok {
		if data := gjson.ParseBytes(answer.Data); data.Type != gjson.Null {
			text += ": " + data.String()
		}
	}
	return text
}

// Text returns the result as a model reads it: each block on a new line, and
// a short note for one that is not text.
func (r Result) Text() string {
	var blocks []string
	for _, block := range gjson.GetBytes(r.JSON, "content").Array() {
		blocks = append(blocks, blockText(block))
	}
	return strings.Join(blocks, "\n")
}

func blockText(block gjson.Result) string {
	kind := block.Get("type").Str
	if kind == "resource" {
		block = block.Get("resource")
	}
	if text := block.Get("text"); text.Type == gjson.String {
		return text.Str
	}
	if about := cmp.Or(block.Get("uri").Str, block.Get("mimeType").Str); about != "" {
		return fmt.Sprintf("[%.64s: %.2048s]", kind, about)
	}
	return fmt.Sprintf("[%.64s]", kind)
}
