package console

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"sleevedock/internal/certificate"
)

// DefaultListen is where a console listens unless told otherwise.
const DefaultListen = "127.0.0.1:7700"

// A Config says where a console keeps its state and how it is reached. Its
// errors name the flags of `dock console`.
type Config struct {
	Dir    string
	Listen string // beyond loopback only with TLS or BehindProxy
	URL    string // what people and docks open; by default made from Listen

	CertFile, KeyFile string // TLS with these PEM files, which are read again when they change
	SelfSigned        bool   // TLS with a certificate kept in Dir, which docks pin
	BehindProxy       bool   // a proxy ends TLS, and names the client in X-Forwarded-For

	Log *slog.Logger
}

func (c Config) hasTLS() bool { return c.SelfSigned || c.CertFile != "" }

// certificate returns nil for a console without TLS.
func (c Config) certificate(host string) (*certificate.Files, error) {
	switch {
	case c.SelfSigned:
		return certificate.SelfSigned(filepath.Join(c.Dir, certificateFile), host, c.Log)
	case c.hasTLS():
		return certificate.Load(c.CertFile, c.KeyFile, c.Log)
	}
	return nil, nil
}

// check returns the console's URL, or nil if it follows from the listener.
func (c Config) check() (*url.URL, error) {
	switch {
	case (c.CertFile == "") != (c.KeyFile == ""):
		return nil, errors.New("--tls-cert and --tls-key go together")
	case c.SelfSigned && (c.CertFile != "" || c.BehindProxy):
		return nil, errors.New("--self-signed goes with neither --tls-cert nor --behind-proxy")
	case c.URL == "" && c.BehindProxy:
		return nil, errors.New("--behind-proxy needs --url, the proxy's https:// address")
	case c.URL == "":
		return nil, nil
	}
	origin, err := url.Parse(strings.ToLower(strings.TrimRight(strings.TrimSpace(c.URL), "/")))
	if err != nil || origin.Hostname() == "" || origin.String() != (&url.URL{Scheme: origin.Scheme, Host: origin.Host}).String() {
		return nil, errors.New("--url takes a scheme, a host and no path, such as https://console.example.com")
	}
	switch secure := c.hasTLS() || c.BehindProxy; {
	case secure && origin.Scheme != "https":
		return nil, errors.New("--url must start with https:// under TLS or behind a proxy")
	case !secure && (origin.Scheme != "http" || !isLoopback(origin.Hostname())):
		return nil, fmt.Errorf("%s needs TLS: %s", origin, waysToTLS)
	}
	origin.Host = strings.TrimSuffix(origin.Host, defaultPorts[origin.Scheme])
	return origin, nil
}

const waysToTLS = "add --self-signed, or --tls-cert and --tls-key, or --behind-proxy if a proxy provides it"

// defaultPorts are left out of an origin, as a browser leaves them out.
var defaultPorts = map[string]string{"http": ":80", "https": ":443"}

func isLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

// listen also returns the console's URL: origin, or else one made from the address.
func (c Config) listen(origin *url.URL) (net.Listener, *url.URL, error) {
	wanted := cmp.Or(c.Listen, DefaultListen)
	host, _, err := net.SplitHostPort(wanted)
	if err != nil {
		return nil, nil, fmt.Errorf("--listen takes HOST:PORT, such as %s, and not %q", DefaultListen, wanted)
	}
	if !isLoopback(host) && !c.hasTLS() && !c.BehindProxy {
		return nil, nil, fmt.Errorf("listening on %s would send passwords over the network in the clear: %s", wanted, waysToTLS)
	}
	if origin == nil && (host == "" || net.ParseIP(host).IsUnspecified()) {
		if host, err = os.Hostname(); err != nil {
			return nil, nil, fmt.Errorf("finding this machine's name: %w; give --url", err)
		}
	}
	listener, err := net.Listen("tcp", wanted)
	if errors.Is(err, syscall.EADDRINUSE) {
		err = fmt.Errorf("%w; stop what uses it, or choose another port with --listen", err)
	}
	if err != nil || origin != nil {
		return listener, origin, err
	}
	origin = &url.URL{Scheme: "http"}
	if c.hasTLS() {
		origin.Scheme = "https"
	}
	port := strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
	origin.Host = strings.TrimSuffix(net.JoinHostPort(strings.ToLower(host), port), defaultPorts[origin.Scheme])
	return listener, origin, nil
}

// forwarded takes the client's address from the last entry of X-Forwarded-For,
// which the proxy wrote. The client may have written those before it.
func forwarded(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		hops := strings.Join(r.Header.Values("X-Forwarded-For"), ",")
		if client, err := netip.ParseAddr(strings.TrimSpace(hops[strings.LastIndex(hops, ",")+1:])); err == nil {
			r = r.WithContext(r.Context())
			r.RemoteAddr = netip.AddrPortFrom(client, 0).String()
		}
		next.ServeHTTP(w, r)
	})
}
