package packages

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"gopkg.in/ini.v1"

	"sleevedock/sandbox/egress"
)

// Config names a dock's package registries. The zero Config uses the machine's.
type Config struct{ NPM, PyPI Registry }

// A Registry is where packages come from.
type Registry struct {
	URL string // empty: the machine's
	// Credential gives a token or "user:password", and is asked at each install. nil: the machine's.
	Credential func() (string, error)
	Mirror     bool // it serves only what the public registry does, so the names of its packages are no secret
}

// login gives the configured credential, or else the one in the registry's URL, or nil.
// A token is a password with no user name.
func (r Registry) login(inURL *url.Userinfo) (*url.Userinfo, error) {
	if r.Credential == nil {
		return inURL, nil
	}
	credential, err := r.Credential()
	if err != nil {
		return nil, fmt.Errorf("the registry's credential: %w", err)
	}
	credential = strings.TrimSpace(credential)
	if user, password, ok := strings.Cut(credential, ":"); ok {
		return url.UserPassword(user, password), nil
	}
	return url.UserPassword("", credential), nil
}

// An endpoint is a registry as a sandbox reaches it.
type endpoint struct {
	url     url.URL // with no credentials
	written url.URL // as the machine knows it
	rule    egress.Rule
}

func parseEndpoint(address string) (endpoint, error) {
	parsed, err := url.Parse(strings.TrimSpace(address))
	if err != nil || parsed.Scheme != "https" && parsed.Scheme != "http" {
		return endpoint{}, errors.New("not an http:// or https:// URL") // the URL may hold a password
	}
	e := endpoint{url: *parsed, written: *parsed}
	e.url.User = nil
	host := parsed.Hostname()
	port := cmp.Or(parsed.Port(), map[string]string{"http": "80", "https": "443"}[parsed.Scheme])
	if addr, _ := netip.ParseAddr(host); addr.IsLoopback() || host == "localhost" {
		host = egress.MachineHost
		e.url.Host = net.JoinHostPort(host, port)
	}
	e.rule, err = egress.ParseRule(net.JoinHostPort(host, port))
	return e, err
}

func (e endpoint) onLoopback() bool { return e.url.Host != e.written.Host }

// access is what an installer may reach, and the credentials to keep out of all that it says.
type access struct {
	allow   egress.Allowlist
	secrets []string
	sources Sources
}

// basic gives a login as HTTP's Basic scheme carries it, and keeps both forms secret.
func (a *access) basic(user, password string) string {
	encoded := base64.StdEncoding.EncodeToString([]byte(user + ":" + password))
	secret := cmp.Or(password, user) // some registries take a token as the user name
	a.secrets = append(a.secrets, encoded, secret, url.QueryEscape(secret))
	return encoded
}

func (a *access) redact(text string) string {
	longestFirst := slices.SortedFunc(slices.Values(a.secrets), func(a, b string) int { return len(b) - len(a) })
	for _, secret := range longestFirst {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "***")
		}
	}
	return text
}

// readINI reads the files that exist, later ones overriding earlier ones.
func readINI(options ini.LoadOptions, paths ...string) (*ini.File, error) {
	options.Loose, options.SkipUnrecognizableLines = true, true
	file := ini.Empty(options)
	for _, path := range paths {
		if path != "" && file.Append(path) != nil { // its error would quote a line, which may be a credential
			return nil, fmt.Errorf("%s cannot be read: check its syntax and permissions", path)
		}
	}
	return file, nil
}
