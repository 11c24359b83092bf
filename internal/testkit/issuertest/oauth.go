package issuertest

import (
	"crypto/rand"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"
)

const consentPage = `<!doctype html><html lang="en"><title>Consent</title><form method="post"><button id="allow">Allow</button></form></html>`

func (i *Issuer) issuerRoutes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /.well-known/oauth-authorization-server", func(w http.ResponseWriter, _ *http.Request) {
		answer(w, http.StatusOK, oauthex.AuthServerMeta{
			Issuer: i.URL, AuthorizationEndpoint: i.URL + "/authorize", TokenEndpoint: i.URL + "/token",
			RegistrationEndpoint: i.URL + "/register", RevocationEndpoint: i.URL + "/revoke",
			ResponseTypesSupported: []string{"code"}, CodeChallengeMethodsSupported: []string{"S256"},
			TokenEndpointAuthMethodsSupported:          []string{"none", "client_secret_basic"},
			AuthorizationResponseIssParameterSupported: true,
		})
	})
	mux.HandleFunc("POST /register", i.register)
	mux.HandleFunc("/authorize", i.authorize)
	mux.HandleFunc("POST /token", i.token)
	mux.HandleFunc("POST /revoke", i.revoke)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		i.mu.Lock()
		defer i.mu.Unlock()
		mux.ServeHTTP(w, r)
	})
}

func answer(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

func refuse(w http.ResponseWriter, code string) {
	answer(w, http.StatusBadRequest, map[string]string{"error": code})
}

func (i *Issuer) register(w http.ResponseWriter, r *http.Request) {
	var client oauthex.ClientRegistrationResponse
	if json.NewDecoder(r.Body).Decode(&client.ClientRegistrationMetadata) != nil || len(client.RedirectURIs) == 0 {
		refuse(w, "invalid_client_metadata")
		return
	}
	client.ClientID = rand.Text()
	i.clients[client.ClientID] = client.RedirectURIs
	answer(w, http.StatusCreated, &client)
}

func (i *Issuer) authorize(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	client, redirectURI := query.Get("client_id"), query.Get("redirect_uri")
	back, err := url.Parse(redirectURI)
	switch {
	case err != nil || client != ClientID && !slices.Contains(i.clients[client], redirectURI):
		refuse(w, "invalid_client")
	case query.Get("code_challenge_method") != "S256" || query.Get("resource") != i.MCP:
		refuse(w, "invalid_request")
	case r.Method != http.MethodPost:
		_, _ = io.WriteString(w, consentPage)
	default:
		code, result := rand.Text(), back.Query()
		i.codes[code] = query
		result.Set("code", code)
		result.Set("state", query.Get("state"))
		result.Set("iss", i.URL)
		back.RawQuery = result.Encode()
		http.Redirect(w, r, back.String(), http.StatusSeeOther)
	}
}

// clientOf returns the client that r proves itself to be, or "".
func (i *Issuer) clientOf(r *http.Request) string {
	if id, secret, _ := r.BasicAuth(); id == ClientID && secret == ClientSecret {
		return id
	}
	if id := r.PostFormValue("client_id"); i.clients[id] != nil {
		return id
	}
	return ""
}

func (i *Issuer) token(w http.ResponseWriter, r *http.Request) {
	client, kind := i.clientOf(r), r.PostFormValue("grant_type")
	var g *grant
	switch {
	case client == "":
		refuse(w, "invalid_client")
		return
	case r.PostFormValue("resource") != i.MCP:
		refuse(w, "invalid_target")
		return
	case kind == "authorization_code":
		g = i.redeemCode(r.PostForm)
	case kind == "refresh_token":
		g = i.redeemRefresh(r.PostFormValue("refresh_token"))
	case kind == "client_credentials" && client == ClientID:
		g = &grant{client: client, scope: r.PostFormValue("scope")}
	}
	if g == nil || g.revoked || g.client != client {
		refuse(w, "invalid_grant")
		return
	}
	token := oauth2.Token{AccessToken: "access-" + rand.Text(), TokenType: "Bearer", ExpiresIn: int64(i.lifetime.Seconds())}
	i.access[token.AccessToken] = accessToken{g, time.Now().Add(i.lifetime)}
	if kind != "client_credentials" {
		g.refresh = "refresh-" + rand.Text()
		token.RefreshToken, i.refresh[g.refresh] = g.refresh, g
	}
	answer(w, http.StatusOK, token)
}

func (i *Issuer) redeemCode(form url.Values) *grant {
	asked := i.codes[form.Get("code")]
	delete(i.codes, form.Get("code"))
	if asked.Get("code_challenge") != oauth2.S256ChallengeFromVerifier(form.Get("code_verifier")) || asked.Get("redirect_uri") != form.Get("redirect_uri") {
		return nil
	}
	return &grant{client: asked.Get("client_id"), scope: asked.Get("scope")}
}

func (i *Issuer) redeemRefresh(token string) *grant {
	i.counts.Refreshes++
	g := i.refresh[token]
	if g != nil && g.refresh != token {
		i.counts.Reuses++
		g.revoked = true
	}
	return g
}

func (i *Issuer) revoke(w http.ResponseWriter, r *http.Request) {
	g := i.refresh[r.PostFormValue("token")]
	if g == nil {
		g = i.access[r.PostFormValue("token")].grant
	}
	switch {
	case g == nil:
	case g.client != i.clientOf(r):
		refuse(w, "invalid_client")
	default:
		g.revoked = true
		i.counts.Revocations++
	}
}
