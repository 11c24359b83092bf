package model

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"

	"sleevedock/dock/call"
)

// callPart takes the arguments as the model wrote them, and repairs nothing.
func callPart(id, tool, arguments string) Part {
	c := &Call{ID: id, Tool: tool, Arguments: json.RawMessage("{}")}
	arguments = strings.ToValidUTF8(strings.TrimSpace(arguments), "\uFFFD")
	if arguments == "" || arguments == "null" {
		return Part{Call: c}
	}
	if err := json.Unmarshal([]byte(arguments), new(json.RawMessage)); err != nil {
		c.Fault = fmt.Sprintf("Not run: the arguments were not valid JSON (%v). Make the call again.", err)
	} else if arguments[0] != '{' {
		c.Fault = "Not run: the arguments must be a JSON object. Make the call again."
	} else {
		c.Arguments = json.RawMessage(arguments)
	}
	return Part{Call: c}
}

// nameCalls gives an id to each call that has none of its own.
func (r Reply) nameCalls(earlier *Conversation) {
	taken := map[string]bool{"": true}
	for _, turn := range earlier.Turns {
		for _, c := range turn.Reply.Calls() {
			taken[c.ID] = true
		}
	}
	for _, p := range r.Parts {
		if p.Call == nil {
			continue
		}
		for taken[p.Call.ID] {
			p.Call.ID = rand.Text()[:9] // Mistral's models take no other length.
		}
		taken[p.Call.ID] = true
	}
}

// portableID stands in for an id that another provider gave, if the API would refuse it.
func portableID(id string) string {
	if len(id) <= 40 && !notInName.MatchString(id) {
		return id
	}
	return fmt.Sprintf("call_%.12x", sha256.Sum256([]byte(id)))
}

func declined(reason string) error {
	return fmt.Errorf("the model declined the task: %s", cmp.Or(reason, "it gave no reason"))
}

// Estimates err on the high side, since limits rest on them.
const (
	bytesPerToken  = 3
	tokensPerImage = 1600
)

// estimate stands in for a server that does not count tokens.
func estimate(sent *Conversation, tools []call.Tool, reply Reply) Usage {
	size := len(sent.System) + len(sent.Task)
	for _, tool := range tools {
		size += len(tool.Name) + len(tool.Description) + len(tool.InputSchema)
	}
	for _, turn := range sent.Turns {
		size += turn.Reply.size() + len(turn.Note)
		for _, r := range turn.Results {
			size += len(r.Text) + len(r.Images)*tokensPerImage*bytesPerToken
		}
	}
	return Usage{Input: int64(size/bytesPerToken + 1), Output: int64(reply.size()/bytesPerToken + 1)}
}

func (r Reply) size() (bytes int) {
	for _, p := range r.Parts {
		switch {
		case p.Call != nil:
			bytes += len(p.Call.Tool) + len(p.Call.Arguments)
		case p.Reasoning != nil:
			bytes += len(p.Reasoning.JSON)
		default:
			bytes += len(p.Text)
		}
	}
	return bytes
}
