package signin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
)

// An issuerError is an issuer's refusal.
type issuerError struct {
	status            int
	code, description string
}

func (e *issuerError) Error() string {
	switch {
	case e.code == "":
		return fmt.Sprintf("the issuer answered HTTP %d", e.status)
	case e.description == "":
		return fmt.Sprintf("the issuer answered %.60q", e.code)
	}
	return fmt.Sprintf("the issuer answered %.60q: %.200q", e.code, e.description)
}

// endsGrant reports whether no later refresh can work. The user's own client
// may only have the wrong secret, which can be put right.
func (e *issuerError) endsGrant(g *grant) bool {
	if e.status >= http.StatusInternalServerError || e.status == http.StatusTooManyRequests {
		return false
	}
	// GitHub says bad_refresh_token for invalid_grant.
	return e.code == "invalid_grant" || e.code == "bad_refresh_token" || e.code == "invalid_client" && g.Terms.ClientID == ""
}

func (a *Account) refresh(ctx context.Context, g *grant) (*grant, error) {
	return a.requestToken(ctx, g, url.Values{"grant_type": {"refresh_token"}, "refresh_token": {g.Refresh}})
}

func (a *Account) signInAsClient(ctx context.Context, last *grant) (*grant, error) {
	if a.config.ClientID == "" || a.config.ClientSecret == "" {
		return nil, errors.New("client credentials need a client ID and a client secret")
	}
	found, err := Discover(ctx, a.config)
	if err != nil {
		return nil, err
	}
	g := &grant{Terms: a.config.terms(), Scopes: found.scopes(a.config.Scopes)}
	if g.Client, err = a.config.chooseClient(ctx, found, last, ""); err != nil {
		return nil, err
	}
	form := url.Values{"grant_type": {"client_credentials"}}
	if len(g.Scopes) > 0 {
		form.Set("scope", strings.Join(g.Scopes, " "))
	}
	return a.requestToken(ctx, g, form)
}

// requestToken posts form to the token endpoint, once, and returns g with the answer.
// Of x/oauth2's flows only clientcredentials lets every grant type name its resource.
func (a *Account) requestToken(ctx context.Context, g *grant, form url.Values) (*grant, error) {
	form.Set("resource", g.Client.Resource)
	request := clientcredentials.Config{
		ClientID: g.Client.ID, ClientSecret: a.config.secretOf(g), TokenURL: g.Client.TokenURL, EndpointParams: form,
		AuthStyle: oauth2.AuthStyleInParams, // left to detect the style, it would send a refresh token twice
	}
	if g.Client.Method == secretBasic {
		request.AuthStyle = oauth2.AuthStyleInHeader
	}
	token, err := request.Token(context.WithValue(ctx, oauth2.HTTPClient, a.config.httpClient()))
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		description := refusal.ErrorDescription
		for _, secret := range []string{request.ClientSecret, form.Get("refresh_token"), form.Get("code_verifier")} {
			if secret != "" {
				description = strings.ReplaceAll(description, secret, "***")
			}
		}
		err = &issuerError{refusal.Response.StatusCode, refusal.ErrorCode, description}
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("getting a token: %w", err)
	case !httpguts.ValidHeaderFieldValue(token.AccessToken):
		return nil, errors.New("the issuer's access token cannot be sent in a header")
	}
	return g.with(token), nil
}

// revoke ends g, which may be nil, at its issuer. Access tokens end with their refresh token.
func (a *Account) revoke(ctx context.Context, g *grant) error {
	if g == nil || g.Client.RevocationURL == "" {
		return nil
	}
	form := url.Values{"token": {cmp.Or(g.Refresh, g.Access)}}
	secret := a.config.secretOf(g)
	if g.Client.Method != secretBasic {
		form.Set("client_id", g.Client.ID)
		if secret != "" {
			form.Set("client_secret", secret)
		}
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, g.Client.RevocationURL, strings.NewReader(form.Encode()))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if g.Client.Method == secretBasic {
		request.SetBasicAuth(url.QueryEscape(g.Client.ID), url.QueryEscape(secret))
	}
	response, err := a.config.httpClient().Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return &issuerError{status: response.StatusCode}
	}
	return nil
}
