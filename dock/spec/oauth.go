package spec

import (
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"sleevedock/sandbox/wire"
)

// OAuth is how the dock signs in for a server that has `auth: oauth`.
type OAuth struct {
	Scopes   []string // sorted; nil: those that the server asks for
	Resource *url.URL // what the tokens are for: the server's url or, for a package, oauth.url

	ClientID          string // empty: the dock registers itself
	ClientSecret      Value  // names a key, or is zero
	ClientMetadataURL string
	Issuer            string // the only one that is accepted; empty: the one that Resource names
	ClientCredentials bool   // no person consents

	Env, File string // where a package finds its access token; exactly one is set for it
}

var (
	scopeToken = regexp.MustCompile(`^[!#-+\--\[\]-~]{1,256}$`) // RFC 6749, less the comma of a list written as one
	clientID   = regexp.MustCompile(`^[ -~]{1,512}$`)
	tokenFile  = regexp.MustCompile(`^` + wire.FileFolder + `(/[\w.-]{1,100}){1,8}$`)
)

// readOAuth runs after the server's other fields are read.
func readOAuth(m *mapping, server *Server) *OAuth {
	auth, scopes, settings := m.get("auth"), m.get("scopes"), m.get("oauth")
	if auth.oneOf("", "oauth") == "" {
		if !auth.present() {
			for _, f := range []field{scopes, settings} {
				if f.present() {
					f.fail("goes with auth: oauth", "add auth: oauth, or remove it")
				}
			}
		}
		return nil
	}
	o, _ := settings.mayBeEmpty().mapping("write its settings, such as clientId, each on a line")
	defer o.refuseUnknown()
	oauth := &OAuth{Scopes: readScopes(scopes)}
	readClient(o, oauth)
	if server.Remote == nil {
		readTokenPlace(o, oauth, server.Local)
		return oauth
	}
	oauth.Resource = server.Remote.URL
	refuseFields(o, []string{"url", "env", "file"}, "is for a local server, and this one has a url")
	if slices.ContainsFunc(server.Remote.Headers, func(v Variable) bool { return strings.EqualFold(v.Name, "Authorization") }) {
		auth.fail("sets the Authorization header, which is also in headers", "keep one of the two")
	}
	return oauth
}

func readScopes(f field) (scopes []string) {
	for _, item := range f.mayBeEmpty().items("write a list, as in [read, write]") {
		scopes = append(scopes, parsed(item, "", "write one scope, with no space or comma", matching(scopeToken)))
	}
	slices.Sort(scopes)
	return slices.Compact(scopes)
}

func readClient(o *mapping, oauth *OAuth) {
	id, secret, document, grant := o.get("clientId"), o.get("clientSecret"), o.get("clientMetadataURL"), o.get("grant")
	oauth.ClientID = parsed(id, "", "write the id that the issuer gave your client", matching(clientID))
	oauth.ClientSecret = readKey(secret)
	oauth.ClientCredentials = grant.oneOf("", "authorization_code", "client_credentials") == "client_credentials"
	if u := readURL(document, "https://example.com/dock-client.json", "clientSecret"); u != nil {
		oauth.ClientMetadataURL = u.String()
	}
	if u := readBaseURL(o.get("issuer"), "https://login.example.com", "clientSecret"); u != nil {
		oauth.Issuer = u.String()
	}
	switch {
	case oauth.ClientCredentials && (!id.present() || !secret.present()):
		grant.fail("needs a client of your own", "add clientId, and clientSecret: { secretRef: NAME }")
	case secret.present() && !id.present():
		secret.fail("goes with clientId", "add the id that the issuer gave your client")
	case id.present() && document.present():
		document.fail("cannot go with clientId", "keep one of the two")
	}
}

// readTokenPlace reads what a package signs in to, and how it is handed the token.
func readTokenPlace(o *mapping, oauth *OAuth, local *Local) {
	env, file := o.get("env"), o.get("file")
	oauth.Resource = readURL(o.get("url").required("add the address of the service that the server signs in to"), "https://api.example.com", "clientSecret")
	oauth.Env = parsed(env, "", "write a variable's name, such as ACCESS_TOKEN", matching(variableName))
	oauth.File = parsed(file, "", "write a path under "+wire.FileFolder+", which is kept in memory", func(text string) (string, bool) {
		return text, tokenFile.MatchString(text) && path.Clean(text) == text
	})
	switch {
	case env.present() == file.present():
		o.fail("needs either env or file", "name the variable, or the file under "+wire.FileFolder+", that the server reads its access token from")
	case local != nil && slices.ContainsFunc(local.Env, func(v Variable) bool { return v.Name == oauth.Env }):
		env.fail("is also set in env", "remove it there")
	}
}
