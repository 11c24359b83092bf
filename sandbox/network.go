package sandbox

import (
	"context"
	"net/netip"
	"regexp"
	"sync"
	"time"

	"sleevedock/sandbox/wire"
)

const (
	// MaxConnections is how many connections and lookups one sandbox may have open.
	MaxConnections = 256

	helloTimeout = 10 * time.Second
)

var hostName = regexp.MustCompile(`^[a-z0-9_][a-z0-9_.-]{0,252}$`)

// validHost keeps what a guest sends fit for a log line or a proxy request.
func validHost(host string) bool {
	address, err := netip.ParseAddr(host)
	return err == nil && address.Zone() == "" || hostName.MatchString(host)
}

// serveNetwork answers a guest's lookups and connections until its container ends.
func serveNetwork(ctx context.Context, container Container, network Network) {
	var streams sync.WaitGroup
	defer streams.Wait()
	slots := make(chan struct{}, MaxConnections)
	for {
		stream, err := container.Accept()
		if err != nil {
			return
		}
		select {
		case slots <- struct{}{}:
			streams.Go(func() {
				serveStream(ctx, stream, network)
				<-slots
			})
		default:
			stream.Close()
		}
	}
}

// serveStream refuses by closing. The program can open streams as well as its
// guest can, so those that exist once, such as control, are refused here.
func serveStream(ctx context.Context, stream Stream, network Network) {
	defer stream.Close()
	defer context.AfterFunc(ctx, func() { stream.Close() })()

	_ = stream.SetReadDeadline(time.Now().Add(helloTimeout)) // fails only once closed, and so does the read
	hello, err := wire.Receive[wire.Hello](stream, wire.MaxFromGuest)
	if err != nil {
		return
	}
	_ = stream.SetReadDeadline(time.Time{})

	allowed := network != nil && validHost(hello.Host)
	switch {
	case hello.Kind == wire.Lookup:
		var ports wire.Ports
		if allowed {
			ports = network.Ports(hello.Host)
		}
		_ = wire.Send(stream, ports)
	case hello.Kind == wire.Connect && allowed:
		remote, err := network.Dial(ctx, hello.Host, hello.Port)
		if err != nil {
			return
		}
		defer remote.Close()
		defer context.AfterFunc(ctx, func() { remote.Close() })()
		if wire.Send(stream, wire.Connected{}) == nil {
			wire.Relay(stream, remote)
		}
	}
}
