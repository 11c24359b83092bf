package repos

import "net"

// A pipeListener has no port, so nothing else on the machine can connect to it.
type pipeListener struct {
	conns  chan net.Conn
	closed <-chan struct{}
	close  func()
}

func (l pipeListener) dial() (net.Conn, error) {
	near, far := net.Pipe()
	select {
	case l.conns <- far:
		return near, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l pipeListener) Close() error {
	l.close()
	return nil
}

func (pipeListener) Addr() net.Addr { return &net.UnixAddr{Net: "pipe"} }
