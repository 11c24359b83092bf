package signin

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
)

// The ways in which a client proves itself to an issuer.
const (
	noSecret     = "none"
	secretInForm = "client_secret_post"
	secretBasic  = "client_secret_basic"
)

// A client is who Dock is at one issuer. It is stored with the grant, so that
// a server cannot later steer a refresh token elsewhere.
type client struct {
	Issuer, TokenURL, RevocationURL string
	Resource                        string // whom its tokens are for

	ID, Method string
	Secret     string // only of a client that registered itself
}

// chooseClient prefers the user's own client, then a metadata document, then registration.
func (c *Config) chooseClient(ctx context.Context, found Metadata, last *grant, redirectURI string) (client, error) {
	server := found.server
	chosen := client{
		Issuer: found.Issuer, TokenURL: server.TokenEndpoint, RevocationURL: server.RevocationEndpoint,
		Resource: found.resource, Method: noSecret,
	}
	switch {
	case c.ClientID != "":
		if last != nil && last.Terms == c.terms() && last.Client.Issuer != found.Issuer {
			return client{}, fmt.Errorf("the client belongs to the issuer %q, but the server now names %q; if that is right, sign out first",
				last.Client.Issuer, found.Issuer)
		}
		chosen.ID = c.ClientID
		if c.ClientSecret != "" {
			chosen.Method = firstOffered(server, secretBasic, secretInForm)
		}
		return chosen, nil
	case c.ClientMetadataURL != "" && server.ClientIDMetadataDocumentSupported:
		chosen.ID = c.ClientMetadataURL
		return chosen, nil
	case server.RegistrationEndpoint == "":
		return client{}, fmt.Errorf("the issuer %q does not register clients; create one there with the redirect URI %s, and give its client ID",
			found.Issuer, redirectURI)
	}
	return c.register(ctx, server, chosen, redirectURI)
}

func (c *Config) register(ctx context.Context, server *oauthex.AuthServerMeta, chosen client, redirectURI string) (client, error) {
	request := &oauthex.ClientRegistrationMetadata{
		ClientName: "Dock", ApplicationType: "web", RedirectURIs: []string{redirectURI},
		GrantTypes: []string{"authorization_code", "refresh_token"}, ResponseTypes: []string{"code"},
		TokenEndpointAuthMethod: firstOffered(server, noSecret, secretBasic, secretInForm),
	}
	if redirect, err := url.Parse(redirectURI); err == nil && isLoopback(redirect) {
		request.ApplicationType = "native"
	}
	answer, err := oauthex.RegisterClient(ctx, server.RegistrationEndpoint, request, c.httpClient())
	if err != nil {
		return client{}, fmt.Errorf("registering with the issuer, which may want a client of your own: %.300q", err.Error())
	}
	chosen.ID = answer.ClientID
	if answer.ClientSecret != "" {
		chosen.Secret, chosen.Method = answer.ClientSecret, cmp.Or(answer.TokenEndpointAuthMethod, request.TokenEndpointAuthMethod)
	}
	return chosen, nil
}

// firstOffered returns the first of methods that the issuer lists, or else the first.
func firstOffered(server *oauthex.AuthServerMeta, methods ...string) string {
	return methods[max(0, slices.IndexFunc(methods, func(method string) bool {
		return slices.Contains(server.TokenEndpointAuthMethodsSupported, method)
	}))]
}

// secretOf returns the secret that g's client sends, if any.
func (c *Config) secretOf(g *grant) string {
	switch {
	case g.Client.Method == noSecret:
		return ""
	case g.Terms.ClientID == c.ClientID && g.Terms.Issuer == c.Issuer && g.Terms.URL == c.Resource.String():
		return cmp.Or(g.Client.Secret, c.ClientSecret)
	}
	return g.Client.Secret // the configured secret is for another issuer or client
}
