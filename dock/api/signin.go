package api

import (
	"context"
	"net/http"
	"net/url"
)

// SignIn describes a server's `auth: oauth`.
type SignIn struct {
	Consent bool `json:"consent"` // a person signs in; false for client credentials
}

// A LoginRequest begins a sign-in. The issuer sends the browser back to RedirectURI.
type LoginRequest struct {
	Server      string `json:"server"`
	RedirectURI string `json:"redirectURI"`
}

// A Consent is the page at which a person agrees. State comes back in the final URL.
type Consent struct {
	URL   string `json:"url"`
	State string `json:"state"`
}

// A FinishRequest carries the address that the browser was sent back to.
type FinishRequest struct {
	FinalURL string `json:"finalURL"`
}

// A LogoutRequest names the server to sign out of.
type LogoutRequest struct {
	Server string `json:"server"`
}

// BeginLogin returns where a person consents to a server's sign-in.
func (c *Client) BeginLogin(ctx context.Context, stack string, request LoginRequest) (Consent, error) {
	return exchange[Consent](ctx, c, http.MethodPost, "/stack/login?name="+url.QueryEscape(stack), request)
}

// FinishLogin completes a sign-in, and describes the server once it has been tried with it.
func (c *Client) FinishLogin(ctx context.Context, finalURL string) (ServerStatus, error) {
	return exchange[ServerStatus](ctx, c, http.MethodPut, "/login", FinishRequest{finalURL})
}

// Logout revokes a server's sign-in and forgets it.
func (c *Client) Logout(ctx context.Context, stack, server string) error {
	_, err := exchange[none](ctx, c, http.MethodDelete, "/stack/login?name="+url.QueryEscape(stack), LogoutRequest{server})
	return err
}
