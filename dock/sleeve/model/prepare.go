package model

import (
	"regexp"
	"slices"
	"strings"
)

// Past these a model API refuses the whole request. The size is before base64.
const (
	maxImages     = 20
	maxImageBytes = 15 << 20
)

// prepare returns a copy of the conversation that holds only what providers
// take: the newest images that fit, this model's own reasoning, no blank text,
// and nothing that is withheld.
func (c *client) prepare(whole *Conversation, withheld map[string]bool) *Conversation {
	sent := &Conversation{System: strings.TrimSpace(whole.System), Task: whole.Task, Turns: slices.Clone(whole.Turns)}
	var room imageRoom
	for i := range slices.Backward(sent.Turns) {
		turn := &sent.Turns[i]
		turn.Reply.Parts = c.prepareParts(turn.Reply.Parts, withheld)
		turn.Results = slices.Clone(turn.Results)
		for j, result := range slices.Backward(turn.Results) {
			turn.Results[j] = room.fit(result, withheld[result.CallID])
		}
	}
	return sent
}

// A call of a tool that the model made up comes back under a name that the API takes.
var notInName = regexp.MustCompile(`[^\w-]|^$`)

func (c *client) prepareParts(parts []Part, withheld map[string]bool) (kept []Part) {
	for _, p := range parts {
		switch {
		case p.Call != nil:
			name := notInName.ReplaceAllString(p.Call.Tool, "_")
			kept = append(kept, Part{Call: &Call{ID: p.Call.ID, Tool: name[:min(len(name), 64)], Arguments: p.Call.Arguments}})
		case p.Reasoning != nil && p.Reasoning.Source == c.endpoint.source() && !withheld[p.Reasoning.JSON],
			strings.TrimSpace(p.Text) != "":
			kept = append(kept, p)
		}
	}
	for len(kept) > 0 && kept[len(kept)-1].Reasoning != nil { // No message may end in it.
		kept = kept[:len(kept)-1]
	}
	return kept
}

// An imageRoom counts the images of a request, newest first.
type imageRoom struct{ count, bytes int }

func (room *imageRoom) fit(r Result, refused bool) Result {
	if len(r.Images) > 0 && (refused || r.Failed) { // Anthropic takes only text in an error.
		r.Images, r.Text = nil, r.Text+"\n[The images of this result cannot be shown to you.]"
	}
	for kept, image := range r.Images {
		room.count, room.bytes = room.count+1, room.bytes+len(image.Data)
		if room.count > maxImages || room.bytes > maxImageBytes {
			r.Images, r.Text = r.Images[:kept], r.Text+"\n[An image is left out here, to make room for others.]"
			break
		}
	}
	if strings.TrimSpace(r.Text) == "" {
		r.Text = "[The result has no text.]"
	}
	return r
}

// An omission is something that a request can do without.
type omission struct {
	name  string
	items []string // the call ids of results with images, and the JSON of reasoning
}

// omissionsFrom lists them in the order in which to try them.
func omissionsFrom(sent *Conversation) (omissions []omission) {
	var images, reasoning []string
	for _, turn := range sent.Turns {
		for _, p := range turn.Reply.Parts {
			if p.Reasoning != nil {
				reasoning = append(reasoning, p.Reasoning.JSON)
			}
		}
		for _, r := range turn.Results {
			if len(r.Images) > 0 {
				images = append(images, r.CallID)
			}
		}
	}
	if images != nil {
		omissions = append(omissions, omission{"images", images})
	}
	if reasoning != nil {
		omissions = append(omissions, omission{"earlier reasoning", reasoning})
	}
	if len(omissions) == 2 {
		omissions = append(omissions, omission{"images or earlier reasoning", slices.Concat(images, reasoning)})
	}
	return omissions
}
