// Package wire is the protocol between a dock and the guest in a container.
//
// The guest opens every stream, and begins each with a [Hello]. The first four
// are [Control], [Stdin], [Stdout] and [Stderr], in that order; any later one
// is a [Lookup] or a [Connect]. On the control stream:
//
//	dock:  Launch    once; the only place where the environment travels
//	guest: Launched
//	dock:  Order     any number
//	guest: Exit
//
// The guest ends, and the container with it, when that stream closes.
// A message is JSON after a four-byte length.
package wire

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net/netip"
)

// What the dock and the guest both know of a container.
const (
	Socket     = "/.dock/socket" // on a local engine, each stream is a connection to it
	Home       = "/home/sandbox"
	Resolver   = "127.0.0.53" // where the guest answers DNS
	UID        = 65532
	FileFolder = "/tmp" // the tmpfs that a [File] goes in
)

// Aliases holds the addresses that the guest gives to names. They exist only
// inside a container. The range is public, so a server that refuses private
// addresses accepts them, and is of a military network that serves no one's API.
var Aliases = netip.MustParsePrefix("30.255.0.0/16")

// A Kind is what a stream is for.
type Kind string

const (
	Control Kind = "control"
	Stdin   Kind = "stdin"
	Stdout  Kind = "stdout"
	Stderr  Kind = "stderr"
	Lookup  Kind = "lookup"  // answered with Ports
	Connect Kind = "connect" // answered with Connected and then the host's bytes, or closed
)

// Hello opens a stream.
type Hello struct {
	Kind Kind
	Host string `json:",omitempty"`
	Port uint16 `json:",omitempty"`
	// Pipe says that an end of a pipe follows, and takes the stream's place. Programs
	// open /dev/stdin and /dev/stdout, which works for a pipe and not for a socket.
	Pipe bool `json:",omitempty"`
}

// Launch is the program to run.
type Launch struct {
	Args, Env []string
	Dir       string
	Listed    []Listed
	File      *File `json:",omitempty"` // written before the program starts
}

// A File is text for the program to read, at a path under [FileFolder].
type File struct{ Path, Text string }

// Listed is an IP address that the program may dial with no lookup.
type Listed struct {
	Address netip.Addr
	Ports   Ports
}

// Launched says that the program runs, or why it does not.
type Launched struct {
	Error    string `json:",omitempty"`
	NotFound bool   `json:",omitempty"`
}

// An Order asks for one thing while the program runs.
type Order struct {
	Stop bool  `json:",omitempty"` // send it SIGTERM
	File *File `json:",omitempty"` // replace this
}

// Exit is how the program ended.
type Exit struct{ Code, Signal uint8 }

// Ports are those that may be reached on a host.
type Ports []uint16

// Connected says that the dock has reached the host.
type Connected struct{}

// The largest message from each side. A Launch can be as large as execve allows.
const (
	MaxFromGuest = 8 << 10
	MaxFromDock  = 16 << 20
)

// Send writes one message.
func Send[M any](w io.Writer, message M) error {
	body, err := json.Marshal(message)
	if err != nil {
		return err
	}
	_, err = w.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...))
	return err
}

// Receive reads one message of at most limit bytes, and nothing past its end.
func Receive[M any](r io.Reader, limit uint32) (message M, err error) {
	var size uint32
	if err := binary.Read(r, binary.BigEndian, &size); err != nil {
		return message, err
	}
	if size > limit {
		return message, fmt.Errorf("a message of %d bytes is over the limit of %d", size, limit)
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(r, body); err != nil {
		return message, err
	}
	err = json.Unmarshal(body, &message)
	return message, err
}
