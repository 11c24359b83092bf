// Package egress decides where a dock's outbound connections may go, and makes them.
//
// A spec's egress lines become an [Allowlist] through [ParseRule]. One [Dialer] serves the whole
// dock and owns its proxy and CA settings: [Dialer.Gate] gives a sandbox its network, and
// [Dialer.Transport] gives a remote server or a model its HTTP transport.
//
// Every connection passes the same steps: check the name against the allowlist, resolve it, check
// the address, dial that address. A wildcard reaches public addresses only. A private or loopback
// destination must be named exactly. Link-local addresses, cloud metadata services and the dock's
// own listeners are never reached. A connection that is turned down fails with a [*RefusedError].
package egress

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/idna"
)

// MachineHost is the name by which a sandbox reaches the loopback of the dock's machine.
const MachineHost = "host.dock.internal"

// webPorts are the ports of a rule that names none.
var webPorts = []uint16{80, 443}

// A Rule is one line of an allowlist. Rules are comparable, and the zero Rule allows nothing.
type Rule struct {
	host     string // canonical; for a wildcard its domain, which "*" lacks
	wildcard bool
	port     uint16 // 0: webPorts
}

// ParseRule reads "*", "*.domain", a host name or an IP address, each with an optional ":port".
// Without a port a rule means 80 and 443. "*.domain" covers subdomains at any depth, and not the
// domain itself. Errors do not repeat text, which may be a URL with a key in it.
func ParseRule(text string) (Rule, error) {
	text = strings.TrimSpace(text)
	if _, err := netip.ParsePrefix(text); err == nil {
		return Rule{}, errors.New("an address range cannot be allowed: list each address or host")
	}
	if strings.ContainsAny(text, "/@?#") {
		return Rule{}, errors.New("an egress rule is not a URL: write only the host, as in api.example.com or db.example.com:5432")
	}
	host, port, err := splitPort(text)
	if err != nil {
		return Rule{}, err
	}
	if host == "*" {
		return Rule{wildcard: true, port: port}, nil
	}
	host, wildcard := strings.CutPrefix(host, "*.")
	host, ok := canonicalHost(host)
	if !ok || wildcard && isAddress(host) {
		return Rule{}, errors.New(`not a host: write "*", "*.example.com", api.example.com or an IP address, with an optional :port`)
	}
	if addr, err := netip.ParseAddr(host); err == nil && classify(addr) == forbidden {
		return Rule{}, fmt.Errorf("%s is a link-local, metadata or reserved address, which is never reached", host)
	}
	return Rule{host: host, wildcard: wildcard, port: port}, nil
}

func splitPort(text string) (host string, port uint16, err error) {
	if bare := strings.Trim(text, "[]"); isAddress(bare) {
		return bare, 0, nil
	}
	if !strings.Contains(text, ":") {
		return text, 0, nil
	}
	host, digits, splitErr := net.SplitHostPort(text)
	number, err := strconv.ParseUint(digits, 10, 16)
	if splitErr != nil || err != nil || number == 0 {
		return "", 0, errors.New("a port is one number from 1 to 65535, as in db.example.com:5432 or [fd00::1]:5432")
	}
	return host, uint16(number), nil
}

// hostName wants a last label that is no number, since some resolvers read 127.1 or 0x7f000001 as addresses.
var (
	hostName    = regexp.MustCompile(`^([a-z0-9_-]{1,63}\.)*[a-z0-9_-]{1,63}$`)
	numericName = regexp.MustCompile(`(^|\.)([0-9]+|0x[0-9a-f]*)$`)
	nameProfile = idna.New(idna.MapForLookup(), idna.StrictDomainName(false), idna.CheckHyphens(false))
)

// canonicalHost gives the one spelling of a name or an address. It reports false for anything else,
// so that what a sandbox sends is safe to put in a log line or a CONNECT request.
func canonicalHost(host string) (string, bool) {
	if addr, err := netip.ParseAddr(host); err == nil {
		return addr.Unmap().String(), addr.Zone() == ""
	}
	name, err := nameProfile.ToASCII(strings.TrimSuffix(host, "."))
	return name, err == nil && len(name) <= 253 && hostName.MatchString(name) && !numericName.MatchString(name)
}

func isAddress(host string) bool {
	_, err := netip.ParseAddr(host)
	return err == nil
}

func joinPort(host string, port uint16) string {
	return net.JoinHostPort(host, strconv.Itoa(int(port)))
}

// String gives the rule in the form that ParseRule reads.
func (r Rule) String() string {
	host := r.host
	if r.wildcard {
		host = strings.TrimSuffix("*."+host, ".")
	}
	if r.port == 0 {
		return host
	}
	return joinPort(host, r.port)
}

// covers reports whether the rule is about a canonical host.
func (r Rule) covers(host string) bool {
	switch {
	case !r.wildcard:
		return host == r.host
	case host == MachineHost:
		return false
	default:
		return r.host == "" || !isAddress(host) && strings.HasSuffix(host, "."+r.host)
	}
}

func (r Rule) ports() []uint16 {
	if r.port == 0 {
		return webPorts
	}
	return []uint16{r.port}
}

// An Allowlist is the destinations that a sandbox may reach. An empty one allows nothing.
type Allowlist []Rule

// Allows reports whether a rule covers the destination. Its address is checked only when it is dialled.
func (a Allowlist) Allows(host string, port uint16) bool {
	host, ok := canonicalHost(host)
	return ok && slices.Contains(a.ports(host), port)
}

// ports lists, in order, the ports on which a canonical host is allowed.
func (a Allowlist) ports(host string) []uint16 {
	var ports []uint16
	for _, rule := range a {
		if rule.covers(host) {
			ports = append(ports, rule.ports()...)
		}
	}
	slices.Sort(ports)
	return slices.Compact(ports)
}

// namesExactly reports whether a rule with no wildcard covers a canonical host on this port.
func (a Allowlist) namesExactly(host string, port uint16) bool {
	return slices.ContainsFunc(a, func(rule Rule) bool {
		return !rule.wildcard && rule.covers(host) && slices.Contains(rule.ports(), port)
	})
}

// Names reports whether r and other are about the same exact host, and r covers other's port.
func (r Rule) Names(other Rule) bool {
	return r.host == other.host && Allowlist{r}.namesExactly(other.host, other.port)
}
