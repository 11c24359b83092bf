package signin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
)

const resourceMetadataPath = "/.well-known/oauth-protected-resource"

// Metadata is what a server and its issuer say about signing in.
type Metadata struct {
	Issuer          string
	ScopesSupported []string // by the server, not by its issuer

	resource   string   // the server's name for itself
	challenged []string // the scopes in its 401
	server     *oauthex.AuthServerMeta
}

// scopes returns the configured scopes or, with none, those that the server asks for or offers.
func (m Metadata) scopes(configured []string) []string {
	switch {
	case len(configured) > 0:
		return configured
	case len(m.challenged) > 0:
		return m.challenged
	}
	return m.ScopesSupported
}

// Discover finds a server's issuer. It sends no secret, and needs only
// config's Resource, Transport and, if there is one, Issuer.
func Discover(ctx context.Context, config Config) (Metadata, error) {
	asked, err := config.provoke(ctx)
	if err != nil {
		return Metadata{}, fmt.Errorf("asking the server how to sign in: %w", err)
	}
	described, err := config.describeResource(ctx, asked.metadataURL)
	if err != nil {
		return Metadata{}, err
	}
	// A server of 2025-03-26 has no metadata of its own, and is its own issuer.
	origin := config.Resource.Scheme + "://" + config.Resource.Host
	found := Metadata{resource: origin + config.Resource.EscapedPath(), challenged: asked.scopes}
	issuer := origin
	if config.Issuer != "" {
		issuer = config.Issuer
	}
	if described != nil {
		found.resource, found.ScopesSupported = described.Resource, described.ScopesSupported
		if issuer, err = config.chooseIssuer(described.AuthorizationServers); err != nil {
			return Metadata{}, err
		}
	}
	found.server, err = auth.GetAuthServerMetadata(ctx, issuer, config.httpClient())
	switch {
	case err != nil:
		return Metadata{}, fmt.Errorf("reading the metadata of the issuer %.200q: %w", issuer, err)
	case found.server == nil && (described != nil || issuer != origin):
		return Metadata{}, fmt.Errorf("the issuer %.200q publishes no metadata", issuer)
	case found.server == nil && !asked.refused:
		return Metadata{}, errors.New("the server neither asks for a sign-in nor says how to make one; check its URL, and whether it takes a key instead")
	case found.server == nil:
		found.server = &oauthex.AuthServerMeta{
			Issuer: origin, CodeChallengeMethodsSupported: []string{"S256"},
			AuthorizationEndpoint: origin + "/authorize", TokenEndpoint: origin + "/token", RegistrationEndpoint: origin + "/register",
		}
	}
	found.Issuer = found.server.Issuer
	return found, nil
}

// A challenge is what a server says when it refuses a request.
type challenge struct {
	refused     bool
	metadataURL string
	scopes      []string
}

func challengeOf(response *http.Response) challenge {
	found := challenge{refused: response.StatusCode == http.StatusUnauthorized}
	offers, _ := oauthex.ParseWWWAuthenticate(response.Header.Values("WWW-Authenticate")) // the well-known addresses remain
	if i := slices.IndexFunc(offers, func(c oauthex.Challenge) bool { return c.Scheme == "bearer" }); i >= 0 {
		found.metadataURL, found.scopes = offers[i].Params["resource_metadata"], strings.Fields(offers[i].Params["scope"])
	}
	return found
}

// provoke makes a harmless request with no token. It lists tools, since some servers let anybody shake hands.
func (c *Config) provoke(ctx context.Context) (challenge, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.Resource.String(),
		strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`))
	if err != nil {
		return challenge{}, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json, text/event-stream")
	response, err := c.httpClient().Do(request)
	if err != nil {
		return challenge{}, err
	}
	defer response.Body.Close()
	return challengeOf(response), nil
}

// describeResource returns the server's protected-resource metadata, or nil if it has none.
func (c *Config) describeResource(ctx context.Context, named string) (*oauthex.ProtectedResourceMetadata, error) {
	root := c.Resource.Scheme + "://" + c.Resource.Host + resourceMetadataPath
	for _, address := range slices.Compact([]string{named, root + strings.TrimSuffix(c.Resource.EscapedPath(), "/"), root}) {
		if address == "" {
			continue
		}
		described, err := c.getResourceMetadata(ctx, address)
		switch {
		case err != nil:
			return nil, fmt.Errorf("reading the server's sign-in metadata: %w", err)
		case described == nil:
			continue
		case !covers(described.Resource, c.Resource):
			return nil, fmt.Errorf("the server's metadata is for the resource %.200q, so its tokens would be for another server; check the URL", described.Resource)
		}
		return described, nil
	}
	return nil, nil
}

// getResourceMetadata returns nil where address has no such document. The SDK's
// own reader cannot tell that from a failure, or from another server's document.
func (c *Config) getResourceMetadata(ctx context.Context, address string) (*oauthex.ProtectedResourceMetadata, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	response, err := c.httpClient().Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	switch {
	case response.StatusCode >= http.StatusInternalServerError:
		return nil, fmt.Errorf("%.200q answered HTTP %d", address, response.StatusCode)
	case response.StatusCode != http.StatusOK || strings.HasPrefix(response.Header.Get("Content-Type"), "text/html"):
		return nil, nil
	}
	described := new(oauthex.ProtectedResourceMetadata)
	return described, json.NewDecoder(response.Body).Decode(described)
}

// covers reports whether resource names server, or a path above it at the same origin.
func covers(resource string, server *url.URL) bool {
	u, err := url.Parse(resource)
	return err == nil && sameOrigin(u, server) && strings.HasPrefix(server.Path+"/", strings.TrimSuffix(u.Path, "/")+"/")
}

func (c *Config) chooseIssuer(named []string) (string, error) {
	for _, issuer := range named {
		if c.Issuer == "" || strings.TrimSuffix(issuer, "/") == strings.TrimSuffix(c.Issuer, "/") {
			return issuer, nil
		}
	}
	if len(named) == 0 {
		return "", errors.New("the server's metadata names no issuer")
	}
	return "", fmt.Errorf("the server names the issuer %.200q, not the configured %q", named[0], c.Issuer)
}
