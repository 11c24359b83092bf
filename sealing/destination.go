package sealing

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/net/idna"
)

// A Destination is a place where a key may go, in a canonical form that can
// be compared with ==: an origin (https://host[:port], or http://) or a
// package (npm:NAME, pypi:NAME, image:REPO).
type Destination string

var (
	defaultPorts = map[string]string{"http": "80", "https": "443"}

	hostName       = regexp.MustCompile(`^[a-z0-9_-]+(\.[a-z0-9_-]+)*\.?$`)
	npmName        = regexp.MustCompile(`^(@[A-Za-z0-9][\w.~-]*/[\w.~-]+|[A-Za-z0-9][\w.~-]*)$`)
	pypiName       = regexp.MustCompile(`^[A-Za-z0-9]([\w.-]*[A-Za-z0-9])?$`)
	pypiSeparators = regexp.MustCompile(`[-_.]+`)
	imageRepo      = regexp.MustCompile(`^([a-z0-9][a-z0-9.-]*:[0-9]+/)?[a-z0-9][a-z0-9._-]*(/[a-z0-9][a-z0-9._-]*)*$`)
)

// ParseDestination returns the canonical form of a destination as a person wrote it.
func ParseDestination(text string) (Destination, error) {
	kind, name, _ := strings.Cut(strings.TrimSpace(text), ":")
	switch kind = strings.ToLower(kind); kind {
	case "http", "https":
		return parseOrigin(kind + ":" + name)
	case "npm":
		if !npmName.MatchString(name) {
			return "", errors.New("an npm destination is a package's name with no version, such as npm:@scope/server")
		}
	case "pypi":
		if !pypiName.MatchString(name) {
			return "", errors.New("a pypi destination is a package's name with no version or extras, such as pypi:mcp-server-fetch")
		}
		// PyPI treats these spellings as one name (PEP 503).
		name = pypiSeparators.ReplaceAllString(strings.ToLower(name), "-")
	case "image":
		if !imageRepo.MatchString(name) {
			return "", errors.New("an image destination is a repository in lower case with no tag or digest, such as image:ghcr.io/team/server")
		}
	default:
		return "", errors.New("a destination is https://HOST[:PORT], npm:NAME, pypi:NAME or image:REPO")
	}
	return Destination(kind + ":" + name), nil
}

func parseOrigin(text string) (Destination, error) {
	u, err := url.Parse(text)
	if err != nil || !isHost(canonicalHost(u.Hostname())) {
		return "", errors.New("an origin names one host, with no wildcard, such as https://api.example.com")
	}
	if port, err := strconv.ParseUint(cmp.Or(u.Port(), defaultPorts[u.Scheme]), 10, 16); err != nil || port == 0 {
		return "", errors.New("an origin's port is a number from 1 to 65535")
	}
	origin := OriginOf(u)
	// Dropping a path silently would promise a narrower limit than the one enforced.
	if u.User != nil || strings.Trim(u.Path, "/") != "" || u.RawQuery != "" || u.Fragment != "" {
		return "", fmt.Errorf("a destination is a whole origin, with no user, path or query; write %s", origin)
	}
	return origin, nil
}

func isHost(host string) bool {
	if address, err := netip.ParseAddr(host); err == nil {
		return address.Zone() == ""
	}
	return hostName.MatchString(host)
}

// OriginOf returns the destination that a request to u goes to.
func OriginOf(u *url.URL) Destination {
	scheme, host := strings.ToLower(u.Scheme), canonicalHost(u.Hostname())
	if strings.Contains(host, ":") {
		host = "[" + host + "]"
	}
	if port, err := strconv.Atoi(u.Port()); u.Port() != "" && (err != nil || strconv.Itoa(port) != defaultPorts[scheme]) {
		host += ":" + strconv.Itoa(port)
	}
	return Destination(scheme + "://" + host)
}

// canonicalHost spells host as net/http would dial it.
func canonicalHost(host string) string {
	if address, err := netip.ParseAddr(host); err == nil {
		return address.String()
	}
	if ascii, err := idna.Lookup.ToASCII(host); err == nil {
		return ascii
	}
	// Only ASCII is folded: Unicode folding could turn one name into another.
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r - 'A' + 'a'
		}
		return r
	}, host)
}

// HostPort returns an origin's host:port, with the scheme's port where it names none.
func (d Destination) HostPort() (hostPort string, isOrigin bool) {
	u, err := url.Parse(string(d))
	if err != nil || defaultPorts[u.Scheme] == "" {
		return "", false
	}
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), defaultPorts[u.Scheme])), true
}
