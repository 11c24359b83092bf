package signin

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"
)

const (
	requestTimeout = 30 * time.Second
	maxRedirects   = 5
	maxAnswer      = 1 << 20
)

// httpClient follows redirects only for a GET, which here never holds a secret.
func (c *Config) httpClient() *http.Client {
	return &http.Client{
		Transport: guard{c},
		Timeout:   requestTimeout,
		CheckRedirect: func(_ *http.Request, via []*http.Request) error {
			if via[0].Method != http.MethodGet || len(via) > maxRedirects {
				return http.ErrUseLastResponse
			}
			return nil
		},
	}
}

// A guard checks the address of every request, and bounds its answer.
type guard struct{ config *Config }

func (g guard) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := g.config.checkAddress(request.URL.String()); err != nil {
		return nil, err
	}
	transport, err := g.config.Transport(request.URL)
	if err != nil {
		return nil, err
	}
	request = request.Clone(request.Context())
	request.Header.Set("User-Agent", "dock")
	request.Close = true // requests are rare, and one that meets a dying connection cannot be repeated
	response, err := transport.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxAnswer)
	}
	return response, err
}

// checkAddress wants HTTPS, except on loopback. Only a server on this machine, or
// the configured issuer, can lead there.
func (c *Config) checkAddress(address string) error {
	u, err := url.Parse(address)
	switch {
	case err != nil || u.Host == "" || u.User != nil || u.Scheme != "https" && (u.Scheme != "http" || !isLoopback(u)):
		return fmt.Errorf("%.200q is not an HTTPS address, which a sign-in needs except on loopback", address)
	case isLoopback(u) && !isLoopback(c.Resource):
		if issuer, err := url.Parse(c.Issuer); err != nil || !sameOrigin(issuer, u) {
			return fmt.Errorf("%.200q is on this machine, where a server elsewhere may not lead a sign-in", address)
		}
	}
	return nil
}

func isLoopback(u *url.URL) bool {
	ip, err := netip.ParseAddr(u.Hostname())
	return strings.EqualFold(u.Hostname(), "localhost") || err == nil && ip.Unmap().IsLoopback()
}

func sameOrigin(a, b *url.URL) bool {
	return a.Scheme == b.Scheme && strings.EqualFold(strings.TrimSuffix(a.Host, ":443"), strings.TrimSuffix(b.Host, ":443"))
}
