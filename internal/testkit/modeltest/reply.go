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
	blocks        []Block
	stop          string
	failure       failure
	dropped       bool
	gate          <-chan struct{}
	input, output int
	metered       bool // the request asked for the usage
}

// A failure is an API error, which each dialect words in its own way.
type failure struct {
	status           int
	message          string
	tooLong, noQuota bool
	tool             string // whose schema is refused
	toolAt           int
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
func Fail(status int) Reply {
	return Reply{failure: failure{status: status, message: "a scripted failure"}}
}

// TooLong is the API's error for a request that overflows the context.
func TooLong() Reply { return Reply{failure: failure{status: http.StatusBadRequest, tooLong: true}} }

// NoQuota is the API's error for an account that has used up its credit.
func NoQuota() Reply {
	return Reply{failure: failure{status: http.StatusPaymentRequired, noQuota: true}}
}

// RefuseTool is the API's error for a schema that it does not take.
func RefuseTool(name string) Reply {
	return Reply{failure: failure{status: http.StatusBadRequest, tool: name}}
}

// Tokens sets the usage, which is otherwise 100 in and 10 out.
func (r Reply) Tokens(input, output int) Reply {
	r.input, r.output = input, output
	return r
}

// Say adds text.
func (r Reply) Say(text string) Reply { return r.with(Block{Type: "text", Text: text}) }

// Call adds a tool call.
func (r Reply) Call(tool, arguments string) Reply {
	return r.with(Block{Type: "tool_use", Name: tool, Input: json.RawMessage(arguments)})
}

// Stop sets the stop reason, in Anthropic's words, which is otherwise tool_use or end_turn.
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

func (r Reply) usage() (input, output int) { return cmp.Or(r.input, 100), cmp.Or(r.output, 10) }

func (r Reply) stopReason() string {
	if slices.ContainsFunc(r.blocks, func(b Block) bool { return b.Type == "tool_use" }) {
		return cmp.Or(r.stop, "tool_use")
	}
	return cmp.Or(r.stop, "end_turn")
}

func writeError(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Retry-After", "0")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

type stream struct{ w http.ResponseWriter }

func (s stream) data(event object) {
	data, _ := json.Marshal(event) // Strings, numbers and maps of them.
	fmt.Fprintf(s.w, "data: %s\n\n", data)
	_ = http.NewResponseController(s.w).Flush()
}

func halves(whole string) []string {
	runes := []rune(whole)
	return []string{string(runes[:len(runes)/2]), string(runes[len(runes)/2:])}
}
