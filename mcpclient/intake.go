package mcpclient

import (
	"context"
	"io"
)

const (
	// largeMessage is the size past which a message is read only in its turn.
	largeMessage = 256 << 10
	// maxLargeReads is how many of one server's messages may have a turn at once.
	maxLargeReads = 8
)

// An intake reads the messages of one HTTP response. Large ones take turns, or
// a server could make the dock hold maxMessage bytes for every call in flight.
type intake struct {
	ctx     context.Context
	from    io.Reader
	turns   chan struct{}
	size    int64 // read of the current message
	hasTurn bool
}

func (in *intake) Read(p []byte) (int, error) {
	if err := in.admit(in.size); err != nil {
		return 0, err
	}
	n, err := in.from.Read(p)
	in.size += int64(n)
	return n, err
}

// admit waits until the current message may grow to size.
func (in *intake) admit(size int64) error {
	if in.hasTurn || size <= largeMessage {
		return nil
	}
	select {
	case in.turns <- struct{}{}:
		in.hasTurn = true
		return nil
	case <-in.ctx.Done():
		return context.Cause(in.ctx)
	}
}

// endMessage gives up the turn, if the message had one.
func (in *intake) endMessage() {
	if in.hasTurn {
		<-in.turns
	}
	in.size, in.hasTurn = 0, false
}
