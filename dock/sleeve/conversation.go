package sleeve

import (
	"encoding/json"
	"slices"
	"strings"
)

// A conversation is all that a run knows, as plain data that belongs to no model API.
type conversation struct {
	System, Task string
	Turns        []turn
}

// A turn is a reply of the model and what the dock said back.
type turn struct {
	Reply   reply
	Results []result // one for each call, in order
	Note    string
}

type reply struct {
	Parts []part
	// Cut is set if the model reached its output limit. Its calls may be incomplete.
	Cut bool
}

// A part has exactly one of its fields set.
type part struct {
	Text string
	Call *toolCall
	// Reasoning is in the model API's own form, and is handed back untouched.
	Reasoning json.RawMessage
}

type toolCall struct {
	ID, Tool  string
	Arguments json.RawMessage
}

type result struct {
	CallID string
	Text   string
	Images []picture
	Failed bool
}

func (r reply) calls() []toolCall {
	var calls []toolCall
	for _, p := range r.Parts {
		if p.Call != nil {
			calls = append(calls, *p.Call)
		}
	}
	return calls
}

// declineCut answers a cut reply without running any of it.
func (t *turn) declineCut() {
	for _, c := range t.Reply.calls() {
		t.Results = append(t.Results, result{CallID: c.ID, Failed: true,
			Text: "Not run: your reply reached the output limit, so none of its calls was made. Make them again, with less in each reply."})
	}
	if len(t.Results) == 0 {
		t.Note = "Your reply reached the output limit. Continue from exactly where it stopped, repeating nothing."
	}
}

func (c *conversation) last() *turn {
	return &c.Turns[len(c.Turns)-1]
}

func (c *conversation) cutInARow() int {
	n := 0
	for n < len(c.Turns) && c.Turns[len(c.Turns)-1-n].Reply.Cut {
		n++
	}
	return n
}

// answer is the text since the last tool call: one reply, or several if it was cut.
func (c *conversation) answer() string {
	first := len(c.Turns)
	for first > 0 && len(c.Turns[first-1].Results) == 0 {
		first--
	}
	var text strings.Builder
	for _, t := range c.Turns[first:] {
		for _, p := range t.Reply.Parts {
			text.WriteString(p.Text)
		}
	}
	return text.String()
}

// forgetOldImages keeps the newest images that fit in a request.
func (c *conversation) forgetOldImages() {
	count, size := 0, 0
	for _, t := range slices.Backward(c.Turns) {
		for i := range slices.Backward(t.Results) {
			r := &t.Results[i]
			for kept, image := range r.Images {
				count, size = count+1, size+len(image.Data)
				if count > maxImages || size > maxImagesSize {
					r.Images = slices.Clone(r.Images[:kept])
					r.Text += "\n[An image is left out here, to make room for others.]"
					break
				}
			}
		}
	}
}
