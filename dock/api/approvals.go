package api

import (
	"context"
	"encoding/json"
	"net/http"
	"time"
)

// An Approval is a call that waits for a person's decision.
type Approval struct {
	ID     string `json:"id"`
	Stack  string `json:"stack"`
	Server string `json:"server"`
	Tool   string `json:"tool"`
	Caller string `json:"caller"`
	Run    string `json:"run,omitempty"`
	// Arguments are masked, and otherwise what the server will get.
	Arguments json.RawMessage `json:"arguments"`
	Since     time.Time       `json:"since"`
	Deadline  time.Time       `json:"deadline"`
}

// ApprovalList holds the calls that wait in any stack, oldest first.
type ApprovalList struct {
	Approvals []Approval `json:"approvals"`
}

// A Decision approves or denies a waiting call. The caller is told the reason for a denial.
type Decision struct {
	ID     string `json:"id"`
	Allow  bool   `json:"allow"`
	Reason string `json:"reason,omitempty"`
}

// Approvals lists the calls that are waiting.
func (c *Client) Approvals(ctx context.Context) (ApprovalList, error) {
	return exchange[ApprovalList](ctx, c, http.MethodGet, "/approvals", none{})
}

// Decide ends a call's wait, and returns what was decided on.
func (c *Client) Decide(ctx context.Context, decision Decision) (Approval, error) {
	return exchange[Approval](ctx, c, http.MethodPost, "/approval", decision)
}
