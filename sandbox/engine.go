package sandbox

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
)

// ErrInUse is the error for removing an image or volume that a container holds.
var ErrInUse = errors.New("a sandbox is using it")

// An Engine makes containers, and keeps the images and volumes of one dock.
// It is safe for concurrent use.
type Engine interface {
	Name() string
	// Shortfalls lists each limit that the engine cannot enforce, and why.
	// They are known when the engine is made.
	Shortfalls() []Finding
	// Space returns the bytes of the disk that holds volumes. It is cheap
	// enough to call several times a second.
	Space(context.Context) (free, total int64, err error)

	// Run starts a container with dock-guest as its first process. The context
	// bounds the start only. Most callers want [Start].
	Run(context.Context, Policy) (Container, error)

	// ImportImage stores a flat tar as an image, whole or not at all.
	// An id that is already stored keeps its content.
	ImportImage(ctx context.Context, id string, rootfs io.Reader) error
	Images(context.Context) ([]string, error)
	// RemoveImage removes an image. A missing one is no error.
	RemoveImage(ctx context.Context, id string) error

	Volumes(context.Context) ([]string, error)
	// RemoveVolume removes a volume and its files. A missing one is no error.
	RemoveVolume(ctx context.Context, name string) error

	// Sweep removes every container and unfinished import of this dock, and no
	// other's. It is for a dock's start and end, when nothing else uses the engine.
	Sweep(context.Context) error
}

// A Container is a running guest, as its engine sees it.
type Container interface {
	// Accept returns the streams that the guest opens, in order. It fails only
	// once the container has ended, with what the engine knows of the cause.
	Accept() (Stream, error)
	// OutOfMemory reports whether the memory limit has killed a process.
	OutOfMemory() bool
	// Remove kills every process and deletes the container. It may be called
	// more than once, and concurrently.
	Remove() error
}

// A Stream is a connection from a guest.
type Stream interface {
	net.Conn
	CloseWrite() error
}

// A Network is all that a program can reach outside its container.
type Network interface {
	// Open reports whether anything at all is allowed.
	Open() bool
	// Ports is asked when the program looks a name up. With none, the name does not exist.
	Ports(host string) []uint16
	// Addresses lists the IP addresses that a program may dial with no lookup.
	// Ports and Dial are asked about each by its text.
	Addresses() []netip.Addr
	// Dial decides for itself whether host and port are allowed: a guest can
	// ask for any. A connection with a CloseWrite method is half-closed when
	// the program's is.
	Dial(ctx context.Context, host string, port uint16) (net.Conn, error)
}
