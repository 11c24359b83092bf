package mcptest

import (
	"crypto/tls"
	"encoding/binary"
	"net"
	"net/http"
	"time"

	"golang.org/x/net/http2"
)

// closeLag is how long the news of a closed connection takes to reach the
// client. Whatever the client sends meanwhile is lost.
const closeLag = 300 * time.Millisecond

type distantListener struct{ net.Listener }

func (l distantListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return distantConn{conn}, nil
}

type distantConn struct{ net.Conn }

func (c distantConn) Close() error {
	time.AfterFunc(closeLag, func() { c.Conn.Close() })
	return nil
}

func resetWithProtocolErrors(config *http.Server) {
	config.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){
		http2.NextProtoTLS: func(base *http.Server, conn *tls.Conn, handler http.Handler) {
			//nolint:staticcheck // net/http has no way to see the frames inside TLS
			new(http2.Server).ServeConn(&resetConn{Conn: conn}, &http2.ServeConnOpts{BaseConfig: base, Handler: handler})
		},
	}
}

// A resetConn changes the code of each RST_STREAM frame written to it.
type resetConn struct {
	*tls.Conn
	partial []byte // the start of a frame
}

func (c *resetConn) Write(p []byte) (int, error) {
	const headerSize = 9 // three bytes of length, then the type
	c.partial = append(c.partial, p...)
	for len(c.partial) >= headerSize {
		size := headerSize + int(binary.BigEndian.Uint32(c.partial)>>8)
		if size > len(c.partial) {
			break
		}
		frame := c.partial[:size]
		c.partial = c.partial[size:]
		if http2.FrameType(frame[3]) == http2.FrameRSTStream {
			binary.BigEndian.PutUint32(frame[headerSize:], uint32(http2.ErrCodeProtocol))
		}
		if _, err := c.Conn.Write(frame); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}
