package specs

import (
	"context"

	"sleevedock/dock/link"
)

// A preflight is what `dock check` finds on a dock, or the Fault that kept it from looking.
type preflight struct {
	Dock     string
	Findings []link.Finding
	Fault    *link.Fault
}

// preflight has a dock check the text as docks would be sent it. It is nil while the spec has errors.
func (h handlers) preflight(ctx context.Context, e *editor) *preflight {
	if e.parsed == nil {
		return nil
	}
	dock, ok := e.dockToAsk()
	if !ok {
		return &preflight{Fault: &link.Fault{Message: "No dock is online to look them up.", Remedy: "pair or start one, or run `dock check` on the file"}}
	}
	list, err := h.docks.Check(ctx, dock.ID, link.CheckRequest{Stack: e.parsed.Spec.Name, Source: []byte(e.parsed.Source)})
	if err != nil {
		return &preflight{Dock: dock.Name, Fault: unanswered(dock.Name, err)}
	}
	return &preflight{Dock: dock.Name, Findings: list.Findings}
}
