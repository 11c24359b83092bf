package dock

import (
	"fmt"
	"net/http"
	"slices"

	"sleevedock/dock/api"
)

func (d *Dock) approvalRoutes(mux *http.ServeMux) {
	mux.Handle("GET /approvals", answers(func(*http.Request, none) (api.ApprovalList, error) {
		return d.approvals(), nil
	}))
	mux.Handle("POST /approval", answers(func(_ *http.Request, decision api.Decision) (api.Approval, error) {
		return d.decide(decision, "cli")
	}))
}

func (d *Dock) approvals() api.ApprovalList {
	waiting := []api.Approval{}
	for _, s := range d.allStacks() {
		for _, approval := range s.path.Approvals() {
			waiting = append(waiting, api.Approval(approval))
		}
	}
	slices.SortStableFunc(waiting, func(a, b api.Approval) int { return a.Since.Compare(b.Since) })
	return api.ApprovalList{Approvals: waiting}
}

// decide ends a call's wait, in whichever stack it is. Its event names by as the one who decided.
func (d *Dock) decide(decision api.Decision, by string) (api.Approval, error) {
	for _, s := range d.allStacks() {
		for _, approval := range s.path.Approvals() {
			if approval.ID == decision.ID && s.path.Decide(decision.ID, decision.Allow, by, decision.Reason) == nil {
				s.changed.raise()
				return api.Approval(approval), nil
			}
		}
	}
	return api.Approval{}, &api.Error{
		Message: fmt.Sprintf("no call is waiting under the id %.40q: it may have been decided, timed out, or lost its caller", decision.ID),
		Remedy:  "see what is waiting with `dock approve`",
	}
}
