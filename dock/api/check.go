package api

import (
	"context"
	"net/http"

	"sleevedock/dock/check"
)

// CheckRequest carries a spec as it was written. With Run, its servers are also started.
type CheckRequest struct {
	Filename string `json:"filename"`
	Source   []byte `json:"source"`
	Run      bool   `json:"run,omitempty"`
}

// A CheckReport is what is known against a spec, and how far each server got that was started.
type CheckReport struct {
	Findings []check.Finding `json:"findings"`
	Runs     []Test          `json:"runs,omitempty"`
}

// Check has the running dock check a spec, with its settings and keys. Nothing is stored.
func (c *Client) Check(ctx context.Context, request CheckRequest) (CheckReport, error) {
	return exchange[CheckReport](ctx, c, http.MethodPost, "/check", request)
}
