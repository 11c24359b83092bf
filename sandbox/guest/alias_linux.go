package guest

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"

	"sleevedock/sandbox/wire"
)

// maxAliases bounds the names in use. Past it, the one looked up longest ago is dropped.
const maxAliases = 512

var errRefused = errors.New("the dock allows no port of that host")

// An alias is an address on the loopback interface that stands for a host.
type alias struct {
	host      string
	address   netip.Addr
	listeners []*net.TCPListener
}

// aliases are a sandbox's ways out.
type aliases struct {
	mu         sync.Mutex
	listed     []alias    // IP addresses, which stand for themselves
	byAge      []alias    // names, the latest lookup last
	last       netip.Addr // addresses go round, so a stale one leads nowhere and not to another host
	forwarding sync.WaitGroup
}

// list forwards the allowed ports of an address that the engine has added.
func (a *aliases) list(listed wire.Listed) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	added, err := a.listen(listed.Address.String(), listed.Address, listed.Ports)
	if err == nil {
		a.listed = append(a.listed, added)
	}
	return err
}

// resolve returns an address on which host's allowed ports are being forwarded.
func (a *aliases) resolve(host string) (netip.Addr, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if i := slices.IndexFunc(a.byAge, func(known alias) bool { return known.host == host }); i >= 0 {
		known := a.byAge[i]
		a.byAge = append(slices.Delete(a.byAge, i, i+1), known)
		return known.address, nil
	}
	ports, err := askPorts(host)
	if err != nil {
		return netip.Addr{}, fmt.Errorf("the dock did not answer, as when too many connections are open: %w", err)
	}
	added, err := a.listen(host, a.nextAddress(), ports)
	if err != nil {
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

// nextAddress returns one that stands for nothing.
func (a *aliases) nextAddress() netip.Addr {
	taken := func(known alias) bool { return known.address == a.last }
	for {
		if a.last = a.last.Next(); !wire.Aliases.Contains(a.last.Next()) { // the last is for broadcasts
			a.last = wire.Aliases.Addr().Next()
		}
		if !slices.ContainsFunc(a.listed, taken) && !slices.ContainsFunc(a.byAge, taken) {
			return a.last
		}
	}
}

// listen forwards host's ports from address. It fails only if it gets none
// of them: a program that has taken port 80 on every address can still reach 443.
func (a *aliases) listen(host string, address netip.Addr, ports wire.Ports) (alias, error) {
	added, failure := alias{host: host, address: address}, errRefused
	for _, port := range ports {
		listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(address, port)))
		if err != nil {
			failure = err
			continue
		}
		added.listeners = append(added.listeners, listener)
		a.forwarding.Go(func() { forwardAll(listener, wire.Hello{Kind: wire.Connect, Host: host, Port: port}) })
	}
	if len(added.listeners) == 0 {
		return alias{}, failure
	}
	return added, nil
}

func askPorts(host string) (wire.Ports, error) {
	stream, err := open(wire.Hello{Kind: wire.Lookup, Host: host})
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	return wire.Receive[wire.Ports](stream, wire.MaxFromDock)
}
