package model

import "encoding/json"

// A Conversation is all that a run knows. It belongs to no model API, and it
// and its parts survive encoding/json exactly.
type Conversation struct {
	System string `json:"system,omitempty"`
	Task   string `json:"task"`
	Turns  []Turn `json:"turns,omitempty"`
}

// A Turn is a reply of the model and what the dock said back: results, a note or both.
type Turn struct {
	Reply   Reply    `json:"reply"`
	Results []Result `json:"results,omitempty"` // one for each call, in order
	Note    string   `json:"note,omitempty"`
}

// A Reply is what the model said in one turn.
type Reply struct {
	Parts []Part `json:"parts,omitempty"`
	// Cut is set if the model reached its output limit. Its calls may be incomplete.
	Cut   bool  `json:"cut,omitempty"`
	Usage Usage `json:"usage"`
}

// A Part has exactly one of its fields set.
type Part struct {
	Text      string     `json:"text,omitempty"`
	Call      *Call      `json:"call,omitempty"`
	Reasoning *Reasoning `json:"reasoning,omitempty"`
}

// Reasoning is handed back untouched, and only to the model that it came from.
type Reasoning struct {
	Source string `json:"source"`          // the provider and the model
	Field  string `json:"field,omitempty"` // the member of an OpenAI message that holds it
	JSON   string `json:"json"`
}

// A Call is a tool call that the model asks for.
type Call struct {
	ID   string // unique in its conversation
	Tool string
	// Arguments is always a JSON object, with numbers as the model wrote them.
	Arguments json.RawMessage
	// Fault is set if the call must not be made. It is the text of its Result.
	Fault string
}

// A storedCall holds the arguments as a string, since encoding/json respells a RawMessage.
type storedCall struct {
	ID        string `json:"id"`
	Tool      string `json:"tool"`
	Arguments string `json:"arguments"`
	Fault     string `json:"fault,omitempty"`
}

// MarshalJSON keeps every byte of the arguments.
func (c Call) MarshalJSON() ([]byte, error) {
	return json.Marshal(storedCall{c.ID, c.Tool, string(c.Arguments), c.Fault})
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (c *Call) UnmarshalJSON(data []byte) error {
	var s storedCall
	err := json.Unmarshal(data, &s)
	*c = Call{s.ID, s.Tool, json.RawMessage(s.Arguments), s.Fault}
	return err
}

// A Result answers a Call.
type Result struct {
	CallID string    `json:"callID"`
	Text   string    `json:"text"`
	Images []Picture `json:"images,omitempty"`
	Failed bool      `json:"failed,omitempty"`
}

// Usage counts the tokens of one turn. It is estimated where the provider does not say.
type Usage struct {
	Input      int64 `json:"input"` // not from the cache, nor written to it
	CacheRead  int64 `json:"cacheRead,omitempty"`
	CacheWrite int64 `json:"cacheWrite,omitempty"`
	Output     int64 `json:"output"`
}

// Total is how much of the context the request and its reply filled.
func (u Usage) Total() int64 {
	return u.Input + u.CacheRead + u.CacheWrite + u.Output
}

// Calls lists the reply's tool calls, in order.
func (r Reply) Calls() []Call {
	var calls []Call
	for _, p := range r.Parts {
		if p.Call != nil {
			calls = append(calls, *p.Call)
		}
	}
	return calls
}

// Text joins the reply's text.
func (r Reply) Text() string {
	var text []byte
	for _, p := range r.Parts {
		text = append(text, p.Text...)
	}
	return string(text)
}
