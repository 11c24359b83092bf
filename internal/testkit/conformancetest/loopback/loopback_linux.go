// Package loopback equips a new network namespace: Raise gives it loopback, and
// Forward carries its connections across a unix socket.
package loopback

import (
	"fmt"
	"io"
	"net"
	"sync"

	"golang.org/x/sys/unix"
)

// Raise brings loopback up. It refuses a namespace that is already in use.
func Raise() error {
	interfaces, err := net.Interfaces()
	if err != nil {
		return err
	}
	for _, found := range interfaces {
		if found.Flags&net.FlagUp != 0 {
			return fmt.Errorf("%s is up, so this is no new network namespace", found.Name)
		}
	}
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}

// Forward joins each connection to a new one to address. It returns once the
// listener is closed and they have all ended.
func Forward(listener net.Listener, network, address string) {
	var copies sync.WaitGroup
	defer copies.Wait()
	for {
		near, err := listener.Accept()
		if err != nil {
			return
		}
		far, err := net.Dial(network, address)
		if err != nil {
			near.Close()
			continue
		}
		copies.Go(func() { pour(near, far) })
		copies.Go(func() { pour(far, near) })
	}
}

func pour(to, from net.Conn) {
	defer to.Close()
	_, _ = io.Copy(to, from)
}
