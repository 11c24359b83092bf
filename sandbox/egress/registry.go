package egress

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"
)

// RegistryTransport gives an HTTP transport for pulling images from registry, a host with an
// optional port. It also reaches the token services and blob stores that the registry refers to:
// at public addresses, or at private ones if the registry itself has one. Plain HTTP stays on the
// machine, so a password never crosses a network in the clear.
func (d *Dialer) RegistryTransport(registry string) *http.Transport {
	own, _ := targetOf(&url.URL{Scheme: "https", Host: registry}) // no request can match an invalid one
	return &http.Transport{
		// Proxy is the only hook that sees every request. The real proxy is the dialer's business.
		Proxy: func(request *http.Request) (*url.URL, error) {
			to, ok := targetOf(request.URL)
			switch {
			case !ok:
				return nil, &RefusedError{Reason: InvalidHost}
			case request.URL.Scheme != "https" && !isLoopbackHost(to.host):
				return nil, fmt.Errorf("%s is not reached over plain HTTP: serve it over HTTPS, and give the dock its CA", to.host)
			}
			return nil, nil
		},
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			to, _ := targetOf(&url.URL{Host: address}) // checked above
			if to != own && !d.isPrivate(ctx, own.host) {
				to.exact, to.referred = false, true
			}
			return d.dial(ctx, to)
		},
		TLSClientConfig:       &tls.Config{RootCAs: d.roots()},
		TLSHandshakeTimeout:   15 * time.Second,
		ResponseHeaderTimeout: time.Minute,
		ForceAttemptHTTP2:     true,
		HTTP2:                 &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
		IdleConnTimeout:       idleTimeout,
	}
}

// CheckRegistry refuses an image's repository if the dialer would refuse its registry.
func (d *Dialer) CheckRegistry(ctx context.Context, repository string) error {
	registry, _, _ := strings.Cut(repository, "/")
	to, _ := targetOf(&url.URL{Scheme: "https", Host: registry})
	addrs, err := d.resolve(ctx, to.host)
	if err != nil {
		return nil // the pull reports that, unless a proxy resolves it
	}
	_, err = d.permitted(to, addrs)
	return err
}

func isLoopbackHost(host string) bool {
	addr, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && addr.IsLoopback()
}

// isPrivate reports whether host has private addresses only.
func (d *Dialer) isPrivate(ctx context.Context, host string) bool {
	addrs, err := d.resolve(ctx, host)
	return err == nil && !slices.ContainsFunc(addrs, func(addr netip.Addr) bool { return classify(addr) != private })
}
