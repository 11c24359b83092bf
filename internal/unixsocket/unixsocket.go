// Package unixsocket listens on and dials unix sockets whose paths may be
// longer than the kernel's limit of about a hundred bytes.
package unixsocket

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
)

const longestPath = 100

// Listen makes a socket at path. Closing the listener leaves the file.
func Listen(path string) (*net.UnixListener, error) {
	return shortened(path, func(path string) (*net.UnixListener, error) {
		listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path, Net: "unix"})
		if err == nil {
			// The short name means nothing once its descriptor is closed.
			listener.SetUnlinkOnClose(false)
		}
		return listener, err
	})
}

// Dial connects to the socket at path.
func Dial(ctx context.Context, path string) (net.Conn, error) {
	return shortened(path, func(path string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", path)
	})
}

// shortened names a long path through an open descriptor of its folder.
func shortened[T any](path string, use func(string) (T, error)) (T, error) {
	if len(path) <= longestPath {
		return use(path)
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		var nothing T
		return nothing, err
	}
	defer folder.Close()
	return use(fmt.Sprintf("/proc/self/fd/%d/%s", folder.Fd(), filepath.Base(path)))
}
