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
	"crypto/x509"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// Options vary a Server. The zero value has sessions, and answers with event streams.
type Options struct {
	Stateless bool // speak 2026-07-28
	JSON      bool // answer with plain JSON
	HTTP2     bool // over TLS, which Transport trusts
	LegacySSE bool // speak the HTTP+SSE transport of 2024-11-05
	Resumable bool // number the events of a stream, and replay them on request
	// ProtocolErrors makes an aborted HTTP/2 handler reset its stream with
	// PROTOCOL_ERROR, which net/http takes as leave to send the request again.
	ProtocolErrors bool
	// IdleTimeout closes idle connections as a distant server does: the client learns of it late.
	IdleTimeout time.Duration
	// Wrap puts a handler in front of the server, to inject faults or to watch.
	Wrap func(next http.Handler) http.Handler
}

// A Server serves Tools over HTTP. Stop and Start it from one goroutine.
type Server struct {
	*Tools

	t       testing.TB
	options Options
	http    *httptest.Server
	url     string
	address string
	conns   sync.Map // net.Conn by the client's address
}

// peerHeader tells Drop which connection a request came on.
const peerHeader = "Mcptest-Peer"

// Start serves on a free port until the test ends.
func Start(t testing.TB, options Options) *Server {
	t.Helper()
	s := &Server{t: t, options: options}
	s.Tools = NewTools(s.Drop)
	s.Start()
	s.url = s.http.URL + "/mcp"
	t.Cleanup(s.Stop)
	return s
}

// URL is the server's endpoint, which stays the same across Stop and Start.
func (s *Server) URL() string { return s.url }

// Transport reaches the server.
func (s *Server) Transport() *http.Transport { return s.http.Client().Transport.(*http.Transport) }

// Certificate is what a client must trust to reach any server with HTTP2.
func (s *Server) Certificate() *x509.Certificate { return s.http.Certificate() }

// Drop closes the connection that carried the request with this header.
func (s *Server) Drop(header http.Header) {
	if conn, ok := s.conns.Load(header.Get(peerHeader)); ok {
		conn.(net.Conn).Close()
	}
}

// DropAll closes every connection, busy or idle.
func (s *Server) DropAll() {
	for _, conn := range s.conns.Range {
		conn.(net.Conn).Close()
	}
}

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
	if s.options.IdleTimeout > 0 {
		s.http.Listener, s.http.Config.IdleTimeout = distantListener{listener}, s.options.IdleTimeout
	}
	if s.options.ProtocolErrors {
		resetWithProtocolErrors(s.http.Config)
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
	next := s.protocol()
	if s.options.Wrap != nil {
		next = s.options.Wrap(next)
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Set(peerHeader, r.RemoteAddr)
		next.ServeHTTP(w, r)
	})
}

func (s *Server) protocol() http.Handler {
	server := func(*http.Request) *mcp.Server { return s.MCP }
	if s.options.LegacySSE {
		return mcp.NewSSEHandler(server, nil)
	}
	options := &mcp.StreamableHTTPOptions{
		Stateless:                    s.options.Stateless,
		JSONResponse:                 s.options.JSON,
		PropagateRequestCancellation: true,
	}
	if s.options.Resumable {
		options.EventStore = mcp.NewMemoryEventStore(nil)
	}
	return mcp.NewStreamableHTTPHandler(server, options)
}

func (s *Server) track(conn net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		s.conns.Store(conn.RemoteAddr().String(), conn)
	case http.StateClosed:
		s.conns.CompareAndDelete(conn.RemoteAddr().String(), conn)
	}
}
