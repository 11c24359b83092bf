package modeltest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
)

// Reply is one step of a script. Its methods add to it:
//
//	Think("Both are needed.").Say("Looking.").Call("a", `{}`).Call("b", `{}`)
type Reply struct {
	blocks  []Block
	stop    string
	status  int
	dropped bool
	gate    <-chan struct{}
}

// Say starts a reply with text. Without a call, the reply is the answer.
func Say(text string) Reply { return Reply{}.Say(text) }

// Call starts a reply with a tool call. The arguments are JSON, sent as they are.
func Call(tool, arguments string) Reply { return Reply{}.Call(tool, arguments) }

// Think starts a reply with a signed thinking block, which must be handed back.
func Think(thought string) Reply {
	return Reply{}.with(Block{Type: "thinking", Thinking: thought, Signature: fmt.Sprintf("signed-%x", thought)})
}

// Fail is an API error with this HTTP status, which may be retried at once.
func Fail(status int) Reply { return Reply{status: status} }

// Say adds text.
func (r Reply) Say(text string) Reply { return r.with(Block{Type: "text", Text: text}) }

// Call adds a tool call.
func (r Reply) Call(tool, arguments string) Reply {
	return r.with(Block{Type: "tool_use", Name: tool, Input: json.RawMessage(arguments)})
}

// Stop sets the stop reason, which is otherwise tool_use or end_turn.
func (r Reply) Stop(reason string) Reply {
	r.stop = reason
	return r
}

// Drop ends the stream after the blocks, before the stop reason.
func (r Reply) Drop() Reply {
	r.dropped = true
	return r
}

// After holds the reply back until gate is closed or the client leaves.
func (r Reply) After(gate <-chan struct{}) Reply {
	r.gate = gate
	return r
}

func (r Reply) with(block Block) Reply {
	r.blocks = append(slices.Clip(r.blocks), block)
	return r
}

type object = map[string]any

func (r Reply) send(w http.ResponseWriter, request *http.Request) {
	if r.gate != nil {
		select {
		case <-r.gate:
		case <-request.Context().Done():
			return
		}
	}
	if r.status != 0 {
		refuse(w, r.status, "a scripted failure")
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	events := stream{w}
	events.send("message_start", object{"message": object{
		"id": "msg_scripted", "type": "message", "role": "assistant", "model": Model, "content": []Block{},
		"stop_reason": nil, "stop_sequence": nil, "usage": object{"input_tokens": 100, "output_tokens": 1},
	}})
	events.send("ping", object{})
	stop := "end_turn"
	for index, block := range r.blocks {
		events.sendBlock(index, block)
		if block.Type == "tool_use" {
			stop = "tool_use"
		}
	}
	if r.dropped {
		return
	}
	events.send("message_delta", object{
		"delta": object{"stop_reason": cmp.Or(r.stop, stop), "stop_sequence": nil},
		"usage": object{"output_tokens": 10},
	})
	events.send("message_stop", object{})
}

type stream struct{ w http.ResponseWriter }

func (s stream) send(kind string, event object) {
	event["type"] = kind
	data, _ := json.Marshal(event) // Strings, numbers and maps of them.
	fmt.Fprintf(s.w, "event: %s\ndata: %s\n\n", kind, data)
	_ = http.NewResponseController(s.w).Flush()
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
		runes := []rune(whole)
		delta(kind, field, string(runes[:len(runes)/2]))
		delta(kind, field, string(runes[len(runes)/2:]))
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
