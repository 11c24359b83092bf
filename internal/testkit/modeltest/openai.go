package modeltest

import (
	"cmp"
	"fmt"
	"net/http"
)

type openAI struct{}

func (openAI) paths() (base, served string) { return "/v1", "/v1/chat/completions" }

func (openAI) authorized(h http.Header) bool { return h.Get("Authorization") == "Bearer "+Key }

func (openAI) refuse(w http.ResponseWriter, f failure) {
	fault := object{"type": "invalid_request_error", "message": f.message, "param": nil, "code": nil}
	switch {
	case f.tooLong:
		fault["code"], fault["param"], fault["message"] = "context_length_exceeded", "messages", "Input tokens exceed the configured limit."
	case f.noQuota:
		f.status = http.StatusTooManyRequests
		fault["code"], fault["type"], fault["message"] = "insufficient_quota", "insufficient_quota", "You exceeded your current quota."
	case f.tool != "":
		fault["code"], fault["param"] = "invalid_function_parameters", fmt.Sprintf("tools[%d].function.parameters", f.toolAt)
		fault["message"] = fmt.Sprintf("Invalid schema for function '%s'.", f.tool)
	case f.status == http.StatusTooManyRequests:
		fault["code"], fault["type"] = "rate_limit_exceeded", "requests"
	case f.status >= http.StatusInternalServerError:
		fault["type"] = "server_error"
	}
	writeError(w, f.status, object{"error": fault})
}

var finishReasons = map[string]string{"end_turn": "stop", "tool_use": "tool_calls", "max_tokens": "length", "refusal": "content_filter"}

// send gives thinking as reasoning_content, as compatible servers do.
func (openAI) send(events stream, r Reply) {
	chunk := func(usage object, choices ...object) {
		events.data(object{"id": "chatcmpl-scripted", "object": "chat.completion.chunk", "created": 1, "model": Model,
			"choices": append([]object{}, choices...), "usage": usage})
	}
	delta := func(d object) { chunk(nil, object{"index": 0, "delta": d, "finish_reason": nil}) }
	delta(object{"role": "assistant", "content": ""})
	calls := 0
	for _, block := range r.blocks {
		if block.Type != "tool_use" {
			field := map[string]string{"text": "content", "thinking": "reasoning_content"}[block.Type]
			for _, piece := range halves(block.Text + block.Thinking) {
				delta(object{field: piece})
			}
			continue
		}
		delta(object{"tool_calls": []object{{"index": calls, "id": block.ID, "type": "function", "function": object{"name": block.Name, "arguments": ""}}}})
		for _, piece := range halves(string(block.Input)) {
			delta(object{"tool_calls": []object{{"index": calls, "function": object{"arguments": piece}}}})
		}
		calls++
	}
	if r.dropped {
		return
	}
	chunk(nil, object{"index": 0, "delta": object{}, "finish_reason": cmp.Or(finishReasons[r.stopReason()], r.stop)})
	if input, output := r.usage(); r.metered {
		chunk(object{"prompt_tokens": input, "completion_tokens": output, "total_tokens": input + output})
	}
	fmt.Fprint(events.w, "data: [DONE]\n\n")
}
