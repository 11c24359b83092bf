package access

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/net/netutil"

	"sleevedock/dock/api"
	"sleevedock/dock/config"
	"sleevedock/dock/link"
	"sleevedock/internal/certificate"
)

const mostConnections = 4096

// A Listener is the dock's port, with TLS unless it is on loopback.
type Listener struct {
	net.Listener
	Address link.Address // what clients open, with the pin of a self-signed certificate

	secure *certificate.Files // nil without TLS
	// private says that only this machine can reach it, as far as the dock is told.
	private bool
}

// Listen opens the port. A self-signed certificate, where one is needed, is kept at keptCertificate.
func Listen(settings config.Listener, keptCertificate string, log *slog.Logger) (*Listener, error) {
	if (settings.CertFile == "") != (settings.KeyFile == "") {
		return nil, &api.Error{Message: "a TLS certificate and its key go together", Remedy: "give both --tls-cert and --tls-key, or neither"}
	}
	host, _, err := net.SplitHostPort(settings.Listen)
	if err != nil {
		return nil, &api.Error{Message: fmt.Sprintf("%q is no address to listen on", settings.Listen), Remedy: "write HOST:PORT, such as 127.0.0.1:7444, or :7444 for every interface"}
	}
	port, err := net.Listen("tcp", settings.Listen)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, &api.Error{Message: err.Error(), Remedy: "stop what uses it, or choose another port with --listen"}
	} else if err != nil {
		return nil, err
	}
	l := &Listener{Listener: netutil.LimitListener(port, mostConnections)}
	if err := l.describe(host, settings, keptCertificate, log); err != nil {
		return nil, errors.Join(err, port.Close())
	}
	if l.secure != nil {
		l.Listener = tls.NewListener(l.Listener, l.secure.Serving())
	}
	return l, nil
}

// describe works out the listener's URL and certificate from the address that it really has.
func (l *Listener) describe(host string, settings config.Listener, keptCertificate string, log *slog.Logger) (err error) {
	bound := l.Addr().(*net.TCPAddr)
	plain := bound.IP.IsLoopback() && settings.CertFile == ""
	origin := settings.URL
	if origin == "" {
		if origin, err = defaultOrigin(host, bound, plain); err != nil {
			return err
		}
	}
	l.Address, err = link.ParseAddress(origin)
	if err != nil || !plain && l.Address.URL().Scheme != "https" {
		return &api.Error{Message: fmt.Sprintf("clients cannot use %q as the dock's URL", origin), Remedy: "give --url as https://HOST[:PORT]"}
	}
	name := l.Address.URL().Hostname()
	l.private = bound.IP.IsLoopback() && isLoopback(name)
	switch {
	case settings.CertFile != "":
		l.secure, err = certificate.Load(settings.CertFile, settings.KeyFile, log)
	case !plain:
		if l.secure, err = certificate.SelfSigned(keptCertificate, name, log); err == nil {
			l.Address, err = link.NewAddress(l.Address.Origin(), l.secure.Current().Leaf)
		}
	}
	return err
}

func defaultOrigin(host string, bound *net.TCPAddr, plain bool) (origin string, err error) {
	switch {
	case plain:
		return "http://" + bound.String(), nil
	case bound.IP.IsUnspecified():
		if host, err = os.Hostname(); err != nil {
			return "", fmt.Errorf("finding this machine's name: %w; give --url", err)
		}
	}
	return "https://" + net.JoinHostPort(host, strconv.Itoa(bound.Port)), nil
}

func isLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

func hostname(hostPort string) string { return strings.ToLower((&url.URL{Host: hostPort}).Hostname()) }

// checkSite keeps web pages out: by Origin those that ask openly, and by Host those
// that have pointed a name of their own at the dock.
func (l *Listener) checkSite(r *http.Request) error {
	if !l.answersTo(hostname(r.Host)) {
		return &api.Error{Message: "the dock does not answer to this host name", Remedy: "use the URL that `dock status` shows, or start the dock with this one as --url"}
	}
	origin := r.Header.Get("Origin")
	if origin == "" || origin == l.Address.Origin() {
		return nil
	}
	if page, err := url.Parse(origin); err == nil && l.private && isLoopback(page.Hostname()) {
		return nil
	}
	return &api.Error{Message: "the dock takes no requests from other sites' pages", Remedy: "send no Origin header"}
}

func (l *Listener) answersTo(host string) bool {
	if host == l.Address.URL().Hostname() || isLoopback(host) {
		return true
	}
	return l.secure != nil && (net.ParseIP(host) != nil || l.secure.Current().Leaf.VerifyHostname(host) == nil)
}
