package api

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"
	"time"

	"sleevedock/dock/link"
)

// RefusalHeader marks an answer by which the dock itself, and no proxy, says that
// it did not act on a request. The body is an [Error].
const RefusalHeader = "Dock-Refusal"

const (
	connectTime = 10 * time.Second
	// idleTime is well under the dock's own, so that it never closes a connection that a request is entering.
	idleTime        = 30 * time.Second
	idleConnections = 64
	largestRefusal  = 64 << 10
)

// An Endpoint is one URL of a dock, here or elsewhere.
type Endpoint struct {
	client     *http.Client
	url, token string
}

// MCP returns a stack's MCP endpoint on the dock's socket.
func (c *Client) MCP(stack string) Endpoint {
	transport := newTransport()
	transport.DialContext = c.http.Transport.(*http.Transport).DialContext
	return Endpoint{client: &http.Client{Transport: transport}, url: "http://localhost/mcp/" + url.PathEscape(stack)}
}

// MCP returns the stack's MCP endpoint.
func (c Connection) MCP() Endpoint { return c.endpoint("/mcp/") }

func (c Connection) endpoint(route string) Endpoint {
	transport := newTransport()
	transport.Proxy, transport.DialContext = http.ProxyFromEnvironment, (&net.Dialer{Timeout: connectTime}).DialContext
	return Endpoint{client: c.Address.Client(transport), url: c.Address.Origin() + route + url.PathEscape(c.Stack), token: c.token}
}

// newTransport speaks only HTTP/1, where net/http repeats a plain POST only if it wrote none of it.
func newTransport() *http.Transport {
	transport := &http.Transport{
		Protocols: new(http.Protocols), DisableCompression: true,
		TLSHandshakeTimeout: connectTime, IdleConnTimeout: idleTime, MaxIdleConnsPerHost: idleConnections,
	}
	transport.Protocols.SetHTTP1(true)
	return transport
}

// Do makes one request. After [ErrInterrupted] or the end of ctx it may have arrived. Any other
// error proves that the dock did not act on it, and [ErrNotRunning] that a later try may work.
func (e Endpoint) Do(ctx context.Context, method string, header http.Header, body *bytes.Reader) (*http.Response, error) {
	var connected atomic.Bool
	traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { connected.Store(false) },
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	})
	request, err := http.NewRequestWithContext(traced, method, e.url, body)
	if err != nil {
		return nil, err
	}
	request.Header = header
	header.Set("Content-Type", "application/json")
	if e.token != "" {
		header.Set("Authorization", "Bearer "+e.token)
	}
	response, err := e.client.Do(request)
	switch {
	case err != nil && (connected.Load() || ctx.Err() != nil):
		return nil, interrupted(ctx)
	case err != nil:
		return nil, explainConnect(request.URL.Host, err)
	case response.Header.Get(RefusalHeader) == "":
		return response, nil
	}
	defer response.Body.Close()
	refusal := &Error{Message: "the dock answered " + response.Status}
	_ = json.NewDecoder(io.LimitReader(response.Body, largestRefusal)).Decode(refusal) // else the status is all there is
	if response.StatusCode == http.StatusServiceUnavailable {
		refusal.cause = ErrNotRunning
	}
	return nil, refusal
}

func explainConnect(host string, err error) *Error {
	if local, ok := errors.AsType[*Error](err); ok {
		return local
	}
	if errors.Is(err, link.ErrWrongPin) {
		return &Error{
			Message: "the certificate of " + host + " does not match the pin in the connection string, so the token was not sent",
			Remedy:  "ask for a new connection string, and exempt the dock from any proxy that inspects TLS",
		}
	}
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return &Error{Message: fmt.Sprintf("the certificate of %s is not trusted: %v", host, untrusted.Err), Remedy: "use the whole connection string, with its #pin if it had one"}
	}
	return &Error{
		cause:   ErrNotRunning,
		Message: fmt.Sprintf("no dock answers at %s: %v", host, errors.Unwrap(err)),
		Remedy:  "check that it runs with --listen, and that this machine can reach it",
	}
}
