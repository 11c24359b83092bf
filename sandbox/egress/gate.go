package egress

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
)

// An Attempt is one try by a sandbox to reach a destination.
type Attempt struct {
	Host    string // canonical, so safe to print; empty if the sandbox sent something that is no host
	Port    uint16 // 0: a refused lookup
	Refused error  // a *RefusedError, or nil if the destination was allowed
	Failed  error  // why an allowed destination could not be reached
}

// Contacted reports whether a connection was made.
func (a Attempt) Contacted() bool { return a.Refused == nil && a.Failed == nil }

// Line gives the egress line that names the destination exactly.
func (a Attempt) Line() string { return exactLine(a.Host, a.Port) }

// A Gate is one sandbox's way out: it is a sandbox.Network.
type Gate struct {
	dialer *Dialer
	allow  Allowlist
	seen   func(Attempt)
}

// Gate gives a network that reaches only what allow covers. Unless seen is nil, it is told of every
// connection and every refused lookup, from many goroutines at once.
func (d *Dialer) Gate(allow Allowlist, seen func(Attempt)) *Gate {
	if seen == nil {
		seen = func(Attempt) {}
	}
	return &Gate{dialer: d, allow: slices.Clone(allow), seen: seen}
}

// Ports lists the ports on which host is allowed. It resolves nothing, so a sandbox cannot send
// data out in the names that it looks up.
func (g *Gate) Ports(host string) []uint16 {
	host, ok := canonicalHost(host)
	if !ok {
		g.seen(Attempt{Refused: &RefusedError{Reason: InvalidHost}})
		return nil
	}
	ports := g.allow.ports(host)
	if len(ports) == 0 {
		g.seen(Attempt{Host: host, Refused: &RefusedError{Host: host, Reason: NotListed}})
	}
	return ports
}

// Open reports whether any rule allows anything.
func (g *Gate) Open() bool { return len(g.allow) > 0 }

// Addresses lists the IP addresses that rules name. A program connects to them with no lookup,
// so its sandbox must be ready for them from the start.
func (g *Gate) Addresses() []netip.Addr {
	var addrs []netip.Addr
	for _, rule := range g.allow {
		if addr, err := netip.ParseAddr(rule.host); err == nil && !slices.Contains(addrs, addr) {
			addrs = append(addrs, addr)
		}
	}
	return addrs
}

// Dial connects to an allowed destination. ctx bounds the connecting only.
func (g *Gate) Dial(ctx context.Context, host string, port uint16) (conn net.Conn, err error) {
	host, ok := canonicalHost(host)
	switch {
	case !ok:
		host, err = "", &RefusedError{Port: port, Reason: InvalidHost}
	case !slices.Contains(g.allow.ports(host), port):
		err = &RefusedError{Host: host, Port: port, Reason: NotListed}
	default:
		conn, err = g.dialer.dial(ctx, target{host: host, port: port, exact: g.allow.namesExactly(host, port), plain: port == 80})
	}
	if _, refused := errors.AsType[*RefusedError](err); refused {
		g.seen(Attempt{Host: host, Port: port, Refused: err})
	} else {
		g.seen(Attempt{Host: host, Port: port, Failed: err})
	}
	return conn, err
}
