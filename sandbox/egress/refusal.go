package egress

import (
	"fmt"
	"slices"
)

// A Reason is why a destination was refused.
type Reason string

// The reasons for a refusal.
const (
	NotListed        Reason = "not_listed"        // no rule covers it
	PrivateAddress   Reason = "private_address"   // only a wildcard covers it, and its address is not public
	NotPermitted     Reason = "not_permitted"     // private, and the dialer is PublicOnly
	ForbiddenAddress Reason = "forbidden_address" // link-local, metadata or reserved
	OwnListener      Reason = "own_listener"      // the dock itself listens there
	OtherOrigin      Reason = "other_origin"      // a Transport was asked for an origin that is not its own
	InvalidHost      Reason = "invalid_host"      // neither a name nor an address
)

// A RefusedError says that a destination was turned down, and that nothing was sent to it.
type RefusedError struct {
	Host   string // empty for InvalidHost
	Port   uint16 // 0 when a lookup was refused
	Reason Reason
}

// Line gives the egress line that would allow the destination, or "" if none would.
func (e *RefusedError) Line() string {
	if e.Reason != NotListed && e.Reason != PrivateAddress {
		return ""
	}
	return exactLine(e.Host, e.Port)
}

func exactLine(host string, port uint16) string {
	if slices.Contains(webPorts, port) {
		return host
	}
	return Rule{host: host, port: port}.String()
}

func (e *RefusedError) destination() string {
	return Rule{host: e.Host, port: e.Port}.String()
}

func (e *RefusedError) Error() string {
	switch e.Reason {
	case NotListed:
		return fmt.Sprintf("%s is not allowed: add %q to egress", e.destination(), e.Line())
	case PrivateAddress:
		return fmt.Sprintf("%s has a private address, which no wildcard reaches: add %q to egress", e.destination(), e.Line())
	case NotPermitted:
		return fmt.Sprintf("%s has a private address, which a console's spec reaches only if the machine's owner adds %q to console.allowPrivate in the dock's config.yaml", e.destination(), exactLine(e.Host, e.Port))
	case ForbiddenAddress:
		return e.destination() + " has a link-local, metadata or reserved address, which is never reached"
	case OwnListener:
		return e.destination() + " is the dock's own listener, which is never reached"
	case OtherOrigin:
		return e.destination() + " is not the origin of the configured URL"
	default:
		return "the destination is neither a host name nor an IP address"
	}
}
