package guest

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	"sleevedock/sandbox/wire"
)

// maxAliases bounds the names in use. Past it, the one looked up longest ago is dropped.
const maxAliases = 512

// aliasRange is clear of the loopback addresses that programs pick for themselves.
var aliasRange = netip.MustParsePrefix("127.128.0.0/10")

var errRefused = errors.New("the dock allows no port of that host")

// An alias is a loopback address that stands for a host.
type alias struct {
	host      string
	address   netip.Addr
	listeners []*net.TCPListener
}

// aliases are a sandbox's names. They are not safe for concurrent use.
type aliases struct {
	byAge []alias    // the latest lookup last
	last  netip.Addr // addresses go round, so a stale one leads nowhere and not to another host
}

// resolve returns an address on which host's allowed ports are being forwarded.
func (a *aliases) resolve(host string) (netip.Addr, error) {
	if i := slices.IndexFunc(a.byAge, func(known alias) bool { return known.host == host }); i >= 0 {
		known := a.byAge[i]
		a.byAge = append(slices.Delete(a.byAge, i, i+1), known)
		return known.address, nil
	}
	ports, err := askPorts(host)
	if err != nil {
		return netip.Addr{}, fmt.Errorf("the dock did not answer, as when too many connections are open: %w", err)
	}
	if len(ports) == 0 {
		return netip.Addr{}, errRefused
	}
	if a.last = a.last.Next(); !aliasRange.Contains(a.last) {
		a.last = aliasRange.Addr().Next()
	}
	added := alias{host: host, address: a.last}
	if err := added.listen(ports); err != nil {
		return netip.Addr{}, err
	}
	if len(a.byAge) == maxAliases {
		for _, listener := range a.byAge[0].listeners {
			listener.Close()
		}
		a.byAge = slices.Delete(a.byAge, 0, 1)
	}
	a.byAge = append(a.byAge, added)
	return added.address, nil
}

func askPorts(host string) (wire.Ports, error) {
	stream, err := open(wire.Hello{Kind: wire.Lookup, Host: host})
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	return wire.Receive[wire.Ports](stream, wire.MaxFromDock)
}

// listen fails only if it gets none of the ports: a program that has taken
// port 80 on every address can still reach 443.
func (a *alias) listen(ports wire.Ports) (err error) {
	for _, port := range ports {
		var listener *net.TCPListener
		if listener, err = net.ListenTCP("tcp4", net.TCPAddrFromAddrPort(netip.AddrPortFrom(a.address, port))); err == nil {
			a.listeners = append(a.listeners, listener)
			go forwardAll(listener, wire.Hello{Kind: wire.Connect, Host: a.host, Port: port})
		}
	}
	if len(a.listeners) > 0 {
		return nil
	}
	return err
}

func forwardAll(listener *net.TCPListener, to wire.Hello) {
	for {
		switch conn, err := listener.AcceptTCP(); {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			time.Sleep(50 * time.Millisecond) // out of descriptors, for now
		default:
			go forward(conn, to)
		}
	}
}

func forward(conn *net.TCPConn, to wire.Hello) {
	defer conn.Close()
	stream, err := open(to)
	if err == nil {
		defer stream.Close()
		_, err = wire.Receive[wire.Connected](stream, wire.MaxFromDock)
	}
	if err != nil {
		_ = conn.SetLinger(0) // a reset, so that a refusal does not look like an empty reply
		return
	}
	wire.Relay(conn, stream)
}
