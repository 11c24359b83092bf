package enginetest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"sleevedock/sandbox"
)

// A network has port 443 on listed, and 80 and 443 on names that end in allowed.test,
// all served by one loopback listener, and lists ports for down.test that it cannot dial.
type network struct{ address string }

// newNetwork's server sends a prompt, reads to the end, and echoes. Dial writes
// the host and port first, so the echo shows what was asked for.
func newNetwork(t *testing.T) network {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	var serving sync.WaitGroup
	t.Cleanup(func() {
		listener.Close()
		serving.Wait() // so a sandbox that leaks a connection hangs its test
	})
	serving.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			serving.Go(func() {
				defer conn.Close()
				fmt.Fprint(conn, "> ")
				text, _ := io.ReadAll(conn)
				fmt.Fprintf(conn, "%s", text)
			})
		}
	})
	return network{listener.Addr().String()}
}

// listed are addresses for documentation, which exist only in the container.
var listed = []netip.Addr{netip.MustParseAddr("192.0.2.7"), netip.MustParseAddr("2001:db8::7")}

func (network) Open() bool              { return true }
func (network) Addresses() []netip.Addr { return listed }

func allowed(host string) bool {
	address, _ := netip.ParseAddr(host)
	return strings.HasSuffix(host, "allowed.test") || slices.Contains(listed, address)
}

func (network) Ports(host string) []uint16 {
	if _, err := netip.ParseAddr(host); err == nil && allowed(host) {
		return []uint16{443}
	}
	if allowed(host) || host == "down.test" {
		return []uint16{80, 443}
	}
	return nil
}

func (n network) Dial(ctx context.Context, host string, port uint16) (net.Conn, error) {
	if !allowed(host) {
		return nil, errors.New("refused")
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", n.address)
	if err == nil {
		fmt.Fprintf(conn, "%s:%d ", host, port)
	}
	return conn, err
}

// A slowNetwork takes longer to connect than a program takes to end.
type slowNetwork struct {
	network
	reading  sync.WaitGroup
	received strings.Builder
}

func (n *slowNetwork) Dial(ctx context.Context, _ string, _ uint16) (net.Conn, error) {
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-time.After(200 * time.Millisecond):
	}
	near, far := net.Pipe()
	n.reading.Go(func() { _, _ = io.Copy(&n.received, far) })
	return near, nil
}

func testNetwork(t *testing.T, r rig) {
	t.Run("none by default", func(t *testing.T) { r.fails(t, "no such host", "send", "allowed.test:443") })

	outside := newNetwork(t)
	r.program.Network = outside
	t.Run("by name, with a half-close", func(t *testing.T) { r.prints(t, "> allowed.test:443 hello", "send", "Allowed.TEST:443") })
	t.Run("by a listed address", func(t *testing.T) {
		r.prints(t, "> 192.0.2.7:443 hello", "send", "192.0.2.7:443")
		r.prints(t, "> 2001:db8::7:443 hello", "send", "[2001:db8::7]:443")
		r.fails(t, "connection refused", "send", "192.0.2.7:8080")
		r.fails(t, "unreachable", "send", "192.0.2.8:443")
	})
	t.Run("a name passes a guard against private addresses", func(t *testing.T) { r.prints(t, "", "public", "allowed.test") })
	t.Run("what is sent just before the end arrives", func(t *testing.T) {
		r, slow := r, &slowNetwork{network: outside}
		r.program.Network = slow
		r.prints(t, "", "post", "allowed.test:443")
		slow.reading.Wait()
		if got := slow.received.String(); got != "hello" {
			t.Errorf("the host got %q", got)
		}
	})
	t.Run("an unlisted name", func(t *testing.T) { r.fails(t, "no such host", "send", "other.test:443") })
	t.Run("an unlisted port", func(t *testing.T) { r.fails(t, "connection refused", "send", "allowed.test:8080") })
	t.Run("the machine's loopback", func(t *testing.T) { r.fails(t, "connection refused", "send", outside.address) })
	t.Run("a failed dial is no empty reply", func(t *testing.T) { r.fails(t, "tcp", "send", "down.test:443") })
	t.Run("beside the program's own listeners", func(t *testing.T) {
		r.prints(t, "> allowed.test:80 hello", "serve-and-send", "127.0.0.1:80", "allowed.test:80")
		r.prints(t, "> allowed.test:443 hello", "serve-and-send", ":80", "allowed.test:443")
	})
	t.Run("more names than the guest keeps", func(t *testing.T) { r.prints(t, "> n0.allowed.test:443 hello", "many-names", "600") })
	t.Run("connections are capped", func(t *testing.T) {
		stdout, stderr, err := r.run(t, "hold", "allowed.test:443", strconv.Itoa(sandbox.MaxConnections+20))
		// The lookup may not have given its place back yet.
		if n, _ := strconv.Atoi(stdout); err != nil || n < sandbox.MaxConnections-1 || n > sandbox.MaxConnections {
			t.Errorf("%q connections were served; error %v, stderr %q", stdout, err, stderr)
		}
	})
}
