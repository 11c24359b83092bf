package sandbox

import (
	"context"
	"errors"
	"io"
	"math"
	"net"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"sleevedock/sandbox/wire"
)

// A puppet is an engine and its one container, whose guest the test plays, to
// say what the real guest never would. Real containers are in the engines' tests.
type puppet struct {
	Engine
	streams  chan Stream
	gone     context.Context
	remove   context.CancelFunc
	guestEnd sync.WaitGroup
}

type pipe struct{ net.Conn }

func (pipe) CloseWrite() error { return nil }

func newPuppet() *puppet {
	p := &puppet{streams: make(chan Stream)}
	p.gone, p.remove = context.WithCancel(context.Background())
	return p
}

func (p *puppet) Run(context.Context, Policy) (Container, error) { return p, nil }
func (p *puppet) OutOfMemory() bool                              { return false }
func (p *puppet) Remove() error                                  { p.remove(); return nil }

func (p *puppet) Accept() (Stream, error) {
	select {
	case stream := <-p.streams:
		return stream, nil
	case <-p.gone.Done():
		return nil, net.ErrClosed
	}
}

func (p *puppet) dial() net.Conn {
	guest, dock := net.Pipe()
	context.AfterFunc(p.gone, func() { guest.Close() })
	p.streams <- pipe{dock}
	return guest
}

func (p *puppet) open(hello wire.Hello) net.Conn {
	stream := p.dial()
	_ = wire.Send(stream, hello)
	return stream
}

// start plays an honest guest until the program runs, and returns its control stream.
func (p *puppet) start(t *testing.T, network Network) (box *Sandbox, control net.Conn) {
	p.guestEnd.Go(func() {
		control = p.open(wire.Hello{Kind: wire.Control})
		for _, kind := range []wire.Kind{wire.Stdin, wire.Stdout, wire.Stderr} {
			p.open(wire.Hello{Kind: kind})
		}
		_, _ = wire.Receive[wire.Launch](control, wire.MaxFromDock)
		_ = wire.Send(control, wire.Launched{})
	})
	box, err := Start(t.Context(), p, Policy{}, Program{Args: []string{"x"}, Network: network})
	if err != nil {
		t.Fatal(err)
	}
	p.guestEnd.Wait()
	t.Cleanup(func() { box.Close() })
	return box, control
}

func TestSilentGuestIsRemoved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPuppet()
		go p.dial()
		_, err := Start(t.Context(), p, Policy{}, Program{Args: []string{"x"}})
		if err == nil || !strings.Contains(err.Error(), "did not answer") || p.gone.Err() == nil {
			t.Errorf("error %v, removed: %v", err, p.gone.Err() != nil)
		}
	})
}

type closedNetwork struct{ dialled []string }

func (*closedNetwork) Open() bool              { return false }
func (*closedNetwork) Addresses() []netip.Addr { return nil }
func (*closedNetwork) Ports(string) []uint16   { return nil }

func (n *closedNetwork) Dial(_ context.Context, host string, _ uint16) (net.Conn, error) {
	n.dialled = append(n.dialled, host)
	return nil, errors.New("refused")
}

func TestBadStreamsAreClosedUnanswered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, network := newPuppet(), &closedNetwork{}
		p.start(t, network)
		oversized := p.dial()
		_, _ = oversized.Write([]byte{0xff, 0xff, 0xff, 0xff})
		for name, stream := range map[string]net.Conn{
			"a second control stream": p.open(wire.Hello{Kind: wire.Control}),
			"a second stdin":          p.open(wire.Hello{Kind: wire.Stdin}),
			"a host with a newline":   p.open(wire.Hello{Kind: wire.Connect, Host: "a.test\r\nX: y"}),
			"a zone with a newline":   p.open(wire.Hello{Kind: wire.Connect, Host: "::1%\r\nX: y"}),
			"a host too long":         p.open(wire.Hello{Kind: wire.Connect, Host: strings.Repeat("a", 254)}),
			"a refused host":          p.open(wire.Hello{Kind: wire.Connect, Host: "a.test"}),
			"an oversized hello":      oversized,
			"silence":                 p.dial(),
		} {
			_ = stream.SetReadDeadline(time.Now().Add(2 * helloTimeout))
			if reply, err := io.ReadAll(stream); err != nil || len(reply) > 0 {
				t.Errorf("%s: reply %q, error %v", name, reply, err)
			}
		}
		if len(network.dialled) != 1 || network.dialled[0] != "a.test" {
			t.Errorf("dialled %q", network.dialled)
		}
	})
}

func TestNonsenseOnControlKills(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPuppet()
		box, control := p.start(t, nil)
		_ = wire.Send(control, "nonsense")
		if err := box.Wait(); err == nil || p.gone.Err() == nil {
			t.Errorf("error %v, removed: %v", err, p.gone.Err() != nil)
		}
	})
}

func TestPolicyCheck(t *testing.T) {
	mount := func(volume, path string) func(*Policy) {
		return func(p *Policy) { p.Mounts = []Mount{{Volume: volume, Path: path}} }
	}
	for _, test := range []struct {
		change func(*Policy)
		want   string // in the error; empty for none
	}{
		{mount("work.a-b_1", "/etcetera"), ""},
		{mount("../work", Workspace), "not a valid name"},
		{mount("work", "workspace"), "cannot be mounted"},
		{mount("work", "/a/../etc"), "cannot be mounted"},
		{mount("work", "/.dock"), "cannot be mounted"},
		{mount("work", "/"), "cannot be mounted"},
		{func(p *Policy) { p.Image = "a:b" }, "not a valid name"},
		{func(p *Policy) { p.Limits.Memory = -1 }, "at least 16 MiB"},
		{func(p *Policy) { p.Limits.CPUs = math.NaN() }, "at least 0.01"},
		{func(p *Policy) { p.Limits.Pids = 5 }, "at least 32"},
	} {
		policy := Policy{Image: "image", Limits: DefaultLimits}
		test.change(&policy)
		if err := policy.Check(); (err == nil) != (test.want == "") || err != nil && !strings.Contains(err.Error(), test.want) {
			t.Errorf("%+v: got %v, want %q", policy, err, test.want)
		}
	}
}
