package api

import (
	"context"
	"net/http"
	"time"
)

// A Token opens one stack over the network or, with no Stack, the metrics.
type Token struct {
	Stack     string    `json:"stack,omitempty"`
	Name      string    `json:"name"`
	Builtins  bool      `json:"builtins"` // it may use the sleeve's own tools
	Ask       bool      `json:"ask"`      // it may start runs
	CreatedAt time.Time `json:"createdAt"`
	ExpiresAt time.Time `json:"expiresAt"`
}

// TokenName names a token of a stack, or one of those for the metrics.
type TokenName struct {
	Stack   string `json:"stack,omitempty"`
	Metrics bool   `json:"metrics,omitempty"`
	Name    string `json:"name,omitempty"`
}

// TokenRequest makes a token. With no Name, the dock chooses one.
type TokenRequest struct {
	TokenName
	Lifetime   time.Duration `json:"lifetime"`
	Builtins   bool          `json:"builtins,omitempty"`
	Ask        bool          `json:"ask,omitempty"`
	Connection bool          `json:"connection,omitempty"` // also make its connection string
}

// IssuedToken is the only answer that holds a token's Secret. URL is empty if the dock does not listen.
type IssuedToken struct {
	Token
	Secret     string `json:"token"`
	URL        string `json:"url,omitempty"`
	Connection string `json:"connection,omitempty"`
}

// TokenList is tokens, by stack and name.
type TokenList struct {
	Tokens []Token `json:"tokens"`
}

// A RunReport is a run as its token sees it. Only one with the built-ins gets the Transcript.
type RunReport struct {
	Run
	Waits      []RunWait `json:"waits,omitempty"`
	Transcript []RunLine `json:"transcript,omitempty"`
}

// IssueToken makes a token.
func (c *Client) IssueToken(ctx context.Context, request TokenRequest) (IssuedToken, error) {
	return exchange[IssuedToken](ctx, c, http.MethodPost, "/tokens", request)
}

// Tokens lists the tokens of a stack, those for the metrics, or with neither all.
func (c *Client) Tokens(ctx context.Context, of TokenName) (TokenList, error) {
	return exchange[TokenList](ctx, c, http.MethodGet, "/tokens", of)
}

// RevokeToken ends a token, with its sessions, calls and runs.
func (c *Client) RevokeToken(ctx context.Context, name TokenName) error {
	_, err := exchange[none](ctx, c, http.MethodDelete, "/tokens", name)
	return err
}
