package guest

import (
	"errors"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"sleevedock/sandbox/wire"
)

// drainTimeout bounds the wait for hosts that keep a connection open after the program has closed it.
const drainTimeout = 1500 * time.Millisecond

// drain lets the connections of a program that has ended deliver what it sent.
// It keeps the lock, so that nothing is looked up afterwards.
func (a *aliases) drain() {
	a.mu.Lock()
	for _, known := range slices.Concat(a.listed, a.byAge) {
		for _, listener := range known.listeners {
			_ = listener.SetDeadline(time.Now()) // fails only once closed
		}
	}
	drained := make(chan struct{})
	go func() {
		a.forwarding.Wait()
		close(drained)
	}()
	select {
	case <-drained:
	case <-time.After(drainTimeout):
	}
}

// forwardAll returns once the listener is closed or past its deadline, and its connections have ended.
func forwardAll(listener *net.TCPListener, to wire.Hello) {
	var all sync.WaitGroup
	defer all.Wait()
	for draining := false; !draining || hasWaiting(listener); {
		switch conn, err := listener.AcceptTCP(); {
		case errors.Is(err, net.ErrClosed):
			return
		case errors.Is(err, os.ErrDeadlineExceeded):
			draining = true
			_ = listener.SetDeadline(time.Time{})
		case err != nil:
			time.Sleep(50 * time.Millisecond) // out of descriptors, for now
		default:
			all.Go(func() { forward(conn, to) })
		}
	}
}

// hasWaiting reports whether a connection has been made and not yet accepted.
func hasWaiting(listener *net.TCPListener) (waiting bool) {
	if raw, err := listener.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
			waiting = ready > 0
		})
	}
	return waiting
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
