// Package mcptest runs small working MCP servers on loopback, for tests.
//
//	server := mcptest.Start(t, mcptest.Options{})
//	// ... call the tool "drop" at server.URL() ...
//	if server.Runs("drop") != 1 { ... }
//
// Every server has the same [Tools].
package mcptest

import (
	"cmp"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// Options vary a Server. The zero value has sessions, and answers with event streams.
type Options struct {
	Stateless bool // speak 2026-07-28
	JSON      bool // answer with plain JSON
	HTTP2     bool // over TLS, which Transport trusts
	// Wrap puts a handler in front of the server, to inject faults or to watch.
	Wrap func(next http.Handler) http.Handler
}

// A Server serves Tools over streamable HTTP. Stop and Start it from one goroutine.
type Server struct {
	*Tools

	t       testing.TB
	options Options
	http    *httptest.Server
	url     string
	address string
	conns   sync.Map // net.Conn by the client's address
}

// peerHeader tells the tool "drop" which connection its call came on.
const peerHeader = "Mcptest-Peer"

// Start serves on a free port until the test ends.
func Start(t testing.TB, options Options) *Server {
	t.Helper()
	s := &Server{t: t, options: options}
	s.Tools = NewTools(func(header http.Header) {
		if conn, ok := s.conns.Load(header.Get(peerHeader)); ok {
			conn.(net.Conn).Close()
		}
	})
	s.Start()
	s.url = s.http.URL + "/mcp"
	t.Cleanup(s.Stop)
	return s
}

// URL is the server's endpoint, which stays the same across Stop and Start.
func (s *Server) URL() string { return s.url }

// Transport reaches the server.
func (s *Server) Transport() *http.Transport { return s.http.Client().Transport.(*http.Transport) }

// Start serves again after Stop, on the same port. Sessions are gone; counts are kept.
func (s *Server) Start() {
	s.t.Helper()
	listener, err := net.Listen("tcp", cmp.Or(s.address, "127.0.0.1:0"))
	if err != nil {
		s.t.Fatal(err)
	}
	s.address = listener.Addr().String()
	s.http = &httptest.Server{
		Listener:    listener,
		EnableHTTP2: s.options.HTTP2,
		Config:      &http.Server{Handler: s.handler(), ConnState: s.track, ErrorLog: log.New(io.Discard, "", 0)},
	}
	if s.options.HTTP2 {
		s.http.StartTLS()
	} else {
		s.http.Start()
	}
}

// Stop closes the port and every connection at once. It does nothing to a stopped server.
func (s *Server) Stop() {
	s.http.Config.Close()
	s.http.Close()
	s.ForgetSessions()
}

// ForgetSessions ends every session, so that a request naming one gets a 404.
func (s *Server) ForgetSessions() {
	s.Interrupt()
	for session := range s.MCP.Sessions() {
		session.Close()
	}
}

func (s *Server) handler() http.Handler {
	var next http.Handler = mcp.NewStreamableHTTPHandler(
		func(*http.Request) *mcp.Server { return s.MCP },
		&mcp.StreamableHTTPOptions{
			Stateless:                    s.options.Stateless,
			JSONResponse:                 s.options.JSON,
			PropagateRequestCancellation: true,
		})
	if s.options.Wrap != nil {
		next = s.options.Wrap(next)
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Set(peerHeader, r.RemoteAddr)
		next.ServeHTTP(w, r)
	})
}

func (s *Server) track(conn net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		s.conns.Store(conn.RemoteAddr().String(), conn)
	case http.StateClosed:
		s.conns.CompareAndDelete(conn.RemoteAddr().String(), conn)
	}
}
