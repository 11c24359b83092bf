package wire

import (
	"io"
	"net"
	"sync"
)

// Relay copies both ways until both have ended or one fails, passing a
// half-close on, and then closes a and b.
func Relay(a, b net.Conn) {
	var back sync.WaitGroup
	back.Go(func() { pour(a, b) })
	pour(b, a)
	back.Wait()
	a.Close()
	b.Close()
}

func pour(to, from net.Conn) {
	// The wrappers keep io.Copy from splicing, which holds a pipe for as long
	// as the connection lasts and so triples its descriptors.
	_, err := io.Copy(struct{ io.Writer }{to}, struct{ io.Reader }{from})
	if half, ok := to.(interface{ CloseWrite() error }); ok && err == nil {
		_ = half.CloseWrite() // if the peer has gone, the other direction finds out
		return
	}
	// What a peer sent before it stopped reading is still owed to the other
	// side, and closing from here would cut that off.
	if failed, ok := err.(*net.OpError); ok && failed.Op == "write" { //nolint:errorlint // io.Copy does not wrap
		return
	}
	to.Close()
	from.Close()
}
