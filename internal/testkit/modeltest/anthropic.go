package modeltest

import (
	"encoding/json"
	"fmt"
	"net/http"
)

type anthropic struct{}

func (anthropic) paths() (base, served string) { return "", "/v1/messages" }

func (anthropic) authorized(h http.Header) bool {
	return h.Get("X-Api-Key") == Key || h.Get("Authorization") == "Bearer "+Key
}

func (anthropic) read(header http.Header, body []byte, thoughts map[string][]Block) (Request, error) {
	request := Request{Header: header}
	if err := json.Unmarshal(body, &request); err != nil {
		return Request{}, err
	}
	return request, request.check(thoughts)
}

var anthropicErrors = map[int]string{
	400: "invalid_request_error", 401: "authentication_error", 402: "billing_error", 403: "permission_error",
	404: "not_found_error", 429: "rate_limit_error", 500: "api_error", 529: "overloaded_error",
}

func (anthropic) refuse(w http.ResponseWriter, f failure) {
	switch {
	case f.tooLong:
		f.message = "prompt is too long: 200251 tokens > 200000 maximum"
	case f.noQuota:
		f.message = "Your credit balance is too low."
	case f.tool != "":
		f.message = fmt.Sprintf("tools.%d.custom.input_schema: JSON schema is invalid.", f.toolAt)
	}
	writeError(w, f.status, object{"type": "error", "error": object{"type": anthropicErrors[f.status], "message": f.message}})
}

func (anthropic) send(events stream, r Reply) {
	input, output := r.usage()
	events.send("message_start", object{"message": object{
		"id": "msg_scripted", "type": "message", "role": "assistant", "model": Model, "content": []Block{},
		"stop_reason": nil, "stop_sequence": nil, "usage": object{"input_tokens": input, "output_tokens": 1},
	}})
	events.send("ping", object{})
	for index, block := range r.blocks {
		events.sendBlock(index, block)
	}
	if r.dropped {
		return
	}
	events.send("message_delta", object{
		"delta": object{"stop_reason": r.stopReason(), "stop_sequence": nil},
		"usage": object{"output_tokens": output},
	})
	events.send("message_stop", object{})
}

func (s stream) send(kind string, event object) {
	event["type"] = kind
	fmt.Fprintf(s.w, "event: %s\n", kind)
	s.data(event)
}

func (s stream) sendBlock(index int, block Block) {
	start := func(empty object) {
		empty["type"] = block.Type
		s.send("content_block_start", object{"index": index, "content_block": empty})
	}
	delta := func(kind, field, piece string) {
		s.send("content_block_delta", object{"index": index, "delta": object{"type": kind, field: piece}})
	}
	inHalves := func(kind, field, whole string) {
		for _, piece := range halves(whole) {
			delta(kind, field, piece)
		}
	}
	switch block.Type {
	case "text":
		start(object{"text": ""})
		inHalves("text_delta", "text", block.Text)
	case "thinking":
		start(object{"thinking": "", "signature": ""})
		inHalves("thinking_delta", "thinking", block.Thinking)
		delta("signature_delta", "signature", block.Signature)
	case "tool_use":
		start(object{"id": block.ID, "name": block.Name, "input": object{}})
		inHalves("input_json_delta", "partial_json", string(block.Input))
	}
	s.send("content_block_stop", object{"index": index})
}
