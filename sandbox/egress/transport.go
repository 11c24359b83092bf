package egress

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

// idleTimeout is under the five seconds after which Node's and uvicorn's servers drop an idle
// connection. A request that races with that drop has an unknown outcome.
const idleTimeout = 4 * time.Second

var defaultPorts = map[string]string{"http": "80", "https": "443"}

// Transport gives an HTTP transport that reaches the scheme, host and port of origin, at a private
// address too, and refuses every other, so a redirect cannot carry a key elsewhere.
func (d *Dialer) Transport(origin *url.URL) *http.Transport {
	own, valid := targetOf(origin)
	return &http.Transport{
		// Proxy is the only hook that sees every request. The real proxy is the dialer's business.
		Proxy: func(request *http.Request) (*url.URL, error) {
			to, ok := targetOf(request.URL)
			switch {
			case !ok || !valid:
				return nil, &RefusedError{Reason: InvalidHost}
			case to != own || request.URL.Scheme != origin.Scheme:
				return nil, to.refused(OtherOrigin)
			}
			return nil, nil
		},
		// The address asked for is ignored, so the origin holds even for a clone whose Proxy is changed.
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return d.dial(ctx, own)
		},
		TLSClientConfig:     &tls.Config{RootCAs: d.roots()},
		TLSHandshakeTimeout: 15 * time.Second,
		ForceAttemptHTTP2:   true,
		HTTP2:               &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
		IdleConnTimeout:     idleTimeout,
		MaxIdleConnsPerHost: 64,
	}
}

func targetOf(u *url.URL) (target, bool) {
	host, ok := canonicalHost(u.Hostname())
	port, err := strconv.ParseUint(portOf(u), 10, 16)
	return target{host: host, port: uint16(port), exact: true, plain: u.Scheme == "http"}, ok && err == nil
}

func portOf(u *url.URL) string { return cmp.Or(u.Port(), defaultPorts[u.Scheme]) }

func hostPortOf(u *url.URL) string { return net.JoinHostPort(u.Hostname(), portOf(u)) }
