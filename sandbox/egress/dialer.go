package egress

import (
	"cmp"
	"context"
	"crypto/x509"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"sync"
	"time"
)

const (
	dialTimeout = 30 * time.Second
	// nextAddressDelay is how long an address has to itself before the next is tried beside it.
	nextAddressDelay = 300 * time.Millisecond
)

// Config holds a dock's network settings. The zero Config uses the machine's.
type Config struct {
	Proxy   string // an http:// or https:// URL, which may hold credentials; default: HTTPS_PROXY and HTTP_PROXY
	NoProxy string // default: NO_PROXY
	CAFile  string // PEM certificates to trust besides the machine's; default: NODE_EXTRA_CA_CERTS
}

// A Dialer makes all of a dock's outbound connections. It is safe for concurrent use.
type Dialer struct {
	proxyFor func(*url.URL) (*url.URL, error)
	bundle   []byte
	roots    func() *x509.CertPool
	lookup   func(ctx context.Context, network, host string) ([]netip.Addr, error)
	connect  func(ctx context.Context, network, address string) (net.Conn, error)

	// private, unless nil, is all that may be reached at a private address.
	private *Allowlist
	own     *protected
}

// protected holds the dock's own listeners.
type protected struct {
	mu        sync.Mutex
	listeners []netip.AddrPort
}

// PublicOnly returns a dialer that reaches a private or loopback address only
// where except covers its name or address, however exactly a spec names it.
func (d *Dialer) PublicOnly(except Allowlist) *Dialer {
	limited := *d
	limited.private = &except
	return &limited
}

// NewDialer reads the proxy and CA settings, once.
func NewDialer(config Config) (*Dialer, error) {
	proxyFor, err := proxySettings(config)
	if err != nil {
		return nil, err
	}
	bundle, err := readBundle(config.CAFile)
	if err != nil {
		return nil, err
	}
	return &Dialer{
		proxyFor: proxyFor,
		bundle:   bundle,
		roots:    sync.OnceValue(func() *x509.CertPool { return trustedRoots(bundle) }),
		lookup:   net.DefaultResolver.LookupNetIP,
		connect:  new(net.Dialer).DialContext,
		own:      new(protected),
	}, nil
}

// Protect puts one of the dock's own listeners out of reach, whatever any rule says.
// Call it before the listener serves. Addresses other than TCP ones are out of reach already.
func (d *Dialer) Protect(listener net.Addr) {
	if tcp, ok := listener.(*net.TCPAddr); ok {
		d.own.mu.Lock()
		defer d.own.mu.Unlock()
		d.own.listeners = append(d.own.listeners, tcp.AddrPort())
	}
}

// A target is a destination that an allowlist covers.
type target struct {
	host  string // canonical
	port  uint16
	exact bool // named by a rule with no wildcard
	plain bool // it speaks HTTP without TLS
	// referred says that an image registry chose the host. Like a wildcard's, its address must be
	// public; like an exact host, it goes to a proxy by name.
	referred bool
}

func (t target) refused(reason Reason) error {
	return &RefusedError{Host: t.host, Port: t.port, Reason: reason}
}

func (d *Dialer) dial(ctx context.Context, to target) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()

	scheme, throughProxy := "https", d.tunnel
	if to.plain {
		scheme, throughProxy = "http", d.forward
	}
	proxy, err := d.proxyFor(&url.URL{Scheme: scheme, Host: joinPort(to.host, to.port)})
	if err != nil {
		return nil, err
	}
	byName := to.exact || to.referred
	addrs, err := d.resolve(ctx, to.host)
	switch {
	case err != nil && proxy == nil:
		return nil, err
	case err != nil && byName:
		// Behind a proxy, often only the proxy can resolve outside names.
		return throughProxy(ctx, proxy, joinPort(to.host, to.port))
	case err != nil:
		return nil, fmt.Errorf("%w; name %s in egress, and the proxy will resolve it", err, to.host)
	}
	if addrs, err = d.permitted(to, addrs); err != nil {
		return nil, err
	}
	if proxy != nil && byName && !addrs[0].IsLoopback() {
		return throughProxy(ctx, proxy, joinPort(to.host, to.port))
	}
	return firstToConnect(ctx, addrs, func(ctx context.Context, addr netip.Addr) (net.Conn, error) {
		address := netip.AddrPortFrom(addr, to.port).String()
		if proxy != nil && !addr.IsLoopback() {
			// Given the name, the proxy could resolve it to an address that was never checked.
			return d.tunnel(ctx, proxy, address)
		}
		return d.connect(ctx, "tcp", address)
	})
}

func (d *Dialer) resolve(ctx context.Context, host string) ([]netip.Addr, error) {
	if host == MachineHost {
		return []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}, nil
	}
	if addr, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{addr}, nil
	}
	return d.lookup(ctx, "ip", host)
}

// permitted keeps the addresses that the target may be reached at, and refuses it if there are none.
func (d *Dialer) permitted(to target, addrs []netip.Addr) ([]netip.Addr, error) {
	machine, err := machineAddresses()
	if err != nil {
		return nil, err
	}
	d.own.mu.Lock()
	own := surroundings{machine: machine, listeners: d.own.listeners}
	d.own.mu.Unlock()

	var kept []netip.Addr
	var refusal Reason
	for _, addr := range addrs {
		addr = addr.Unmap()
		permits := d.private == nil || d.private.Allows(to.host, to.port) || d.private.Allows(addr.String(), to.port)
		reason := own.judge(netip.AddrPortFrom(addr, to.port), to.exact && permits)
		if reason == PrivateAddress && !permits {
			reason = NotPermitted
		}
		if reason == "" {
			kept = append(kept, addr)
		}
		if reason == OwnListener {
			return nil, to.refused(reason)
		}
		refusal = cmp.Or(refusal, reason)
	}
	if len(kept) == 0 {
		return nil, to.refused(refusal)
	}
	return kept, nil
}

// surroundings is what an address alone does not tell: which ones are the machine's and the dock's.
type surroundings struct {
	machine   []netip.Addr
	listeners []netip.AddrPort
}

// judge gives the reason to refuse a destination, or "".
func (s surroundings) judge(to netip.AddrPort, exact bool) Reason {
	addr := to.Addr()
	// The machine's public address counts as private: connections from inside bypass the firewall in front of it.
	local := addr.IsLoopback() || slices.Contains(s.machine, addr)
	listening := slices.ContainsFunc(s.listeners, func(listener netip.AddrPort) bool {
		bound := listener.Addr().Unmap()
		return listener.Port() == to.Port() && (bound == addr || bound.IsUnspecified() && local)
	})
	switch class := classify(addr); {
	case class == forbidden:
		return ForbiddenAddress
	case listening:
		return OwnListener
	case !exact && (class == private || local):
		return PrivateAddress
	default:
		return ""
	}
}

func machineAddresses() ([]netip.Addr, error) {
	assigned, err := net.InterfaceAddrs()
	if err != nil {
		return nil, fmt.Errorf("list the machine's addresses: %w", err)
	}
	var addrs []netip.Addr
	for _, address := range assigned {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil {
			addrs = append(addrs, prefix.Addr())
		}
	}
	return addrs, nil
}

// firstToConnect tries addrs in order, without letting one that is silent hold up the rest.
// If none connects, the error is that of the first to fail.
func firstToConnect(ctx context.Context, addrs []netip.Addr, connect func(context.Context, netip.Addr) (net.Conn, error)) (net.Conn, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var (
		attempts sync.WaitGroup
		mu       sync.Mutex
		winner   net.Conn
		firstErr error
	)
	for _, addr := range addrs {
		ended := make(chan struct{})
		attempts.Go(func() {
			defer close(ended)
			conn, err := connect(ctx, addr)
			mu.Lock()
			defer mu.Unlock()
			switch {
			case err != nil:
				firstErr = cmp.Or(firstErr, err)
			case winner != nil:
				conn.Close()
			default:
				winner = conn
				cancel()
			}
		})
		select {
		case <-ended:
		case <-time.After(nextAddressDelay):
		}
		if ctx.Err() != nil {
			break
		}
	}
	attempts.Wait()
	if winner == nil {
		return nil, firstErr
	}
	return winner, nil
}
