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

const (
	resourceMetadataPath = "/.well-known/oauth-protected-resource"
	issuerMetadataPath   = "/.well-known/oauth-authorization-server"
)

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
	found := Metadata{resource: config.origin() + config.Resource.EscapedPath(), challenged: asked.scopes}
	switch {
	case described != nil:
		found.resource, found.ScopesSupported = described.Resource, described.ScopesSupported
		found.server, err = config.describeIssuer(ctx, described.AuthorizationServers)
	case config.Issuer != "":
		found.server, err = config.describeIssuer(ctx, []string{config.Issuer})
	default:
		found.server, err = config.describeOwnIssuer(ctx, asked)
	}
	if err != nil {
		return Metadata{}, err
	}
	found.Issuer = found.server.Issuer
	return found, nil
}

func (c *Config) origin() string { return c.Resource.Scheme + "://" + c.Resource.Host }

// describeIssuer returns the metadata of the first named issuer that the configuration allows.
func (c *Config) describeIssuer(ctx context.Context, named []string) (*oauthex.AuthServerMeta, error) {
	i := slices.IndexFunc(named, func(issuer string) bool {
		return c.Issuer == "" || strings.TrimSuffix(issuer, "/") == strings.TrimSuffix(c.Issuer, "/")
	})
	switch {
	case len(named) == 0:
		return nil, errors.New("the server's metadata names no issuer")
	case i < 0:
		return nil, fmt.Errorf("the server names the issuer %.200q, not the configured %q", named[0], c.Issuer)
	}
	server, err := auth.GetAuthServerMetadata(ctx, named[i], c.httpClient())
	switch {
	case err != nil:
		return nil, fmt.Errorf("reading the metadata of the issuer %.200q: %w", named[i], err)
	case server == nil:
		return nil, fmt.Errorf("the issuer %.200q publishes no metadata", named[i])
	}
	return server, nil
}

// describeOwnIssuer follows the revision of 2025-03-26, in which a server is its
// own issuer, under any name at its origin, and need not publish metadata.
func (c *Config) describeOwnIssuer(ctx context.Context, asked challenge) (*oauthex.AuthServerMeta, error) {
	origin := c.origin()
	server, err := getDocument[oauthex.AuthServerMeta](ctx, c, origin+issuerMetadataPath)
	switch {
	case err != nil:
		return nil, err
	case server == nil && !asked.refused:
		return nil, errors.New("the server neither asks for a sign-in nor says how to make one; check its URL, and whether it takes a key instead")
	case server == nil:
		return &oauthex.AuthServerMeta{
			Issuer: origin, CodeChallengeMethodsSupported: []string{"S256"},
			AuthorizationEndpoint: origin + "/authorize", TokenEndpoint: origin + "/token", RegistrationEndpoint: origin + "/register",
		}, nil
	}
	if issuer, err := url.Parse(server.Issuer); err == nil && sameOrigin(issuer, c.Resource) {
		return server, nil
	}
	return c.describeIssuer(ctx, []string{server.Issuer}) // another issuer must speak for itself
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
	root := c.origin() + resourceMetadataPath
	for _, address := range slices.Compact([]string{named, root + strings.TrimSuffix(c.Resource.EscapedPath(), "/"), root}) {
		if address == "" {
			continue
		}
		described, err := getDocument[oauthex.ProtectedResourceMetadata](ctx, c, address)
		switch {
		case err != nil:
			return nil, err
		case described == nil:
			continue
		case !covers(described.Resource, c.Resource):
			return nil, fmt.Errorf("the server's metadata is for the resource %.200q, so its tokens would be for another server; check the URL", described.Resource)
		}
		return described, nil
	}
	return nil, nil
}

// getDocument returns nil where address has no such document. The SDK's
// own reader cannot tell that from a failure, or from another server's document.
func getDocument[T any](ctx context.Context, c *Config, address string) (*T, error) {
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
	case response.StatusCode >= http.StatusInternalServerError || response.StatusCode == http.StatusTooManyRequests:
		return nil, fmt.Errorf("%.200q answered HTTP %d", address, response.StatusCode)
	case response.StatusCode != http.StatusOK || strings.HasPrefix(response.Header.Get("Content-Type"), "text/html"):
		return nil, nil
	}
	document := new(T)
	if err := json.NewDecoder(response.Body).Decode(document); err != nil {
		return nil, fmt.Errorf("reading %.200q: %w", address, err)
	}
	return document, nil
}

// covers reports whether resource names server, or a path above it at the same origin.
func covers(resource string, server *url.URL) bool {
	u, err := url.Parse(resource)
	return err == nil && sameOrigin(u, server) && strings.HasPrefix(server.Path+"/", strings.TrimSuffix(u.Path, "/")+"/")
}
