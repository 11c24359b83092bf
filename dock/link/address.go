package link

import (
	"cmp"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"sleevedock/sealing"
)

const pinPrefix = "pin="

// ErrWrongPin means that the server's certificate is not the one that the URL names.
var ErrWrongPin = errors.New("its certificate does not match the pin in the URL; " +
	"copy the URL from the console's Docks page again, and exempt the console from any proxy that inspects TLS")

// An Address is a console's URL as people paste it: an origin and, for a self-signed
// certificate, a pin, as in https://console.internal:7443/#pin=DIGEST.
type Address struct {
	origin url.URL
	pin    string
}

// NewAddress returns the address of the console at origin. Pinned is its
// certificate if that is self-signed, else nil.
func NewAddress(origin string, pinned *x509.Certificate) (Address, error) {
	address, err := ParseAddress(origin)
	if err == nil && pinned != nil {
		return ParseAddress(address.Origin() + "/#" + pinPrefix + pinOf(pinned))
	}
	return address, err
}

// pinOf covers the public key alone, so a certificate can be renewed.
func pinOf(certificate *x509.Certificate) string {
	sum := sha256.Sum256(certificate.RawSubjectPublicKeyInfo)
	return base64.RawURLEncoding.EncodeToString(sum[:])
}

// ParseAddress reads a pasted URL. With no scheme it is HTTPS, and the path of a page is dropped.
func ParseAddress(text string) (Address, error) {
	if text = strings.Trim(text, " \t\r\n\"'<>"); !strings.Contains(text, "://") {
		text = "https://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.User != nil || u.Scheme != "https" && u.Scheme != "http" {
		return Address{}, errNoAddress
	}
	origin, err := sealing.ParseDestination(u.Scheme + "://" + u.Host)
	if err != nil {
		return Address{}, errNoAddress
	}
	address := Address{origin: url.URL{Scheme: u.Scheme, Host: strings.TrimPrefix(string(origin), u.Scheme+"://")}}
	pin, pinned := strings.CutPrefix(u.Fragment, pinPrefix)
	if u.Scheme == "http" && (pinned || !isLoopback(address.origin.Hostname())) {
		return Address{}, errors.New("a console is reached over https://, unless it is on this machine's loopback and has no pin")
	}
	if digest, err := base64.RawURLEncoding.Strict().DecodeString(pin); u.Fragment != "" && (!pinned || err != nil || len(digest) != sha256.Size) {
		return Address{}, errors.New("the pin after the URL's # is damaged or cut short; copy the whole URL from the console's Docks page")
	}
	address.pin = pin
	return address, nil
}

var errNoAddress = errors.New("a console's URL looks like https://console.example.com; copy it from the console's Docks page")

func isLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && ip.IsLoopback()
}

// Origin returns the address with no pin and no final slash.
func (a Address) Origin() string { return a.origin.String() }

// URL returns the origin.
func (a Address) URL() *url.URL { return &a.origin }

// String returns what people paste.
func (a Address) String() string {
	if a.pin == "" {
		return a.Origin()
	}
	return a.Origin() + "/#" + pinPrefix + a.pin
}

// MarshalText implements [encoding.TextMarshaler].
func (a Address) MarshalText() ([]byte, error) { return []byte(a.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (a *Address) UnmarshalText(text []byte) (err error) {
	*a, err = ParseAddress(string(text))
	return err
}

// Client returns a client for this console that follows no redirect. It takes over
// transport: with a pin, that accepts the pinned key in place of any CA's word.
func (a Address) Client(transport *http.Transport) *http.Client {
	if a.pin != "" {
		config := cmp.Or(transport.TLSClientConfig, &tls.Config{}).Clone()
		config.InsecureSkipVerify = true // VerifyConnection is the stricter check
		config.VerifyConnection = func(state tls.ConnectionState) error {
			if pinOf(state.PeerCertificates[0]) != a.pin {
				return ErrWrongPin
			}
			return nil
		}
		transport.TLSClientConfig = config
	}
	return &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}
