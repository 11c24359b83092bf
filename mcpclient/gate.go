package mcpclient

import (
	"bytes"
	"errors"
	"sync/atomic"
)

// A gate is a request body that is either read or sealed, never both. If
// sealing wins, not one byte of the message has left, and none ever will.
type gate struct {
	state atomic.Int32
	body  *bytes.Reader
}

const (
	gateUntouched = iota
	gateRead
	gateSealed
)

var errSealed = errors.New("the request was withdrawn")

func (g *gate) Read(p []byte) (int, error) {
	g.state.CompareAndSwap(gateUntouched, gateRead)
	if g.state.Load() == gateSealed {
		return 0, errSealed
	}
	return g.body.Read(p)
}

func (g *gate) Close() error { return nil }

// seal reports whether the body was still unread.
func (g *gate) seal() bool { return g.state.CompareAndSwap(gateUntouched, gateSealed) }
