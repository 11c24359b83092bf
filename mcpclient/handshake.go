package mcpclient

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"sleevedock/internal/version"
)

const (
	// handshakeTimeout covers the handshake and the first list of tools.
	handshakeTimeout = time.Minute
	// discoverTimeout leaves time for initialize where server/discover gets no answer.
	discoverTimeout = 10 * time.Second
	// lastStatefulVersion is the newest revision that opens with initialize.
	lastStatefulVersion = "2025-11-25"
	// maxGreeting bounds what the SDK decodes, which takes many times its size.
	maxGreeting = 2 << 20
)

var errLongGreeting = fmt.Errorf("the server's answer to the handshake is over the limit of %d MiB", maxGreeting>>20)

var errSlowHandshake = fmt.Errorf("the server did not finish the MCP handshake within %s: %w",
	handshakeTimeout, context.DeadlineExceeded)

// connect makes one attempt at a session that is ready for calls.
func (c *Client) connect() (*session, error) {
	if !sleep(c.ctx, c.holdOff.left()) {
		return nil, ErrClosed
	}
	if c.local() {
		return c.open(Detect)
	}
	protocol := c.config.Remote.Protocol
	if protocol != Detect {
		return c.open(protocol)
	}
	if c.legacy {
		s, err := c.open(LegacySSE)
		if !errors.Is(err, errNoEndpoint) {
			return s, err
		}
		c.legacy = false
	}
	s, err := c.open(Streamable)
	if !mayBeLegacy(err) || errors.Is(err, errSessionLost) {
		return s, err
	}
	s, legacyErr := c.open(LegacySSE)
	if errors.Is(legacyErr, errNoEndpoint) {
		return nil, err
	}
	c.legacy = legacyErr == nil
	return s, legacyErr
}

// newLink starts a local server, or reaches a remote one by protocol.
func (c *Client) newLink(s *session, protocol Protocol) (link, error) {
	switch {
	case c.local():
		process, err := c.config.Launch(c.ctx)
		if err != nil {
			return nil, err
		}
		return newStdioLink(s, process), nil
	case protocol == LegacySSE:
		return openLegacyLink(s, c.config.Remote)
	}
	return newHTTPLink(s, c.config.Remote), nil
}

func (c *Client) open(protocol Protocol) (*session, error) {
	s := newSession(c.ctx, &c.lasting)
	l, err := c.newLink(s, protocol)
	if err != nil {
		s.lose(err)
		return nil, err
	}
	s.attach(l)

	ctx, cancel := context.WithTimeoutCause(s.ctx, handshakeTimeout, errSlowHandshake)
	defer cancel()
	// Some stdio servers exit on server/discover, or never answer it.
	err = s.handshake(ctx, protocol == LegacySSE || c.local() && !c.stateless, c.config.Elicitation)
	if err == nil {
		s.startListening()
		err = s.listTools(ctx)
	}
	c.stateless = err == nil && s.revision.Load().stateless()
	if err != nil {
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		s.close()
		return nil, err
	}
	return s, nil
}

// handshake has the SDK agree on a revision. Left alone, the SDK tries
// server/discover and then initialize.
func (s *session) handshake(ctx context.Context, initializeFirst, elicitation bool) (err error) {
	capabilities := &mcp.ClientCapabilities{}
	if elicitation {
		capabilities.Elicitation = &mcp.ElicitationCapabilities{Form: &mcp.FormElicitationCapabilities{}}
	}
	client := mcp.NewClient(identity(), &mcp.ClientOptions{
		Capabilities:   capabilities,
		MultiRoundTrip: &mcp.MultiRoundTripOptions{Disabled: true},
	})
	if !initializeFirst {
		s.sdk, err = client.Connect(ctx, newBridge(s), nil)
		return err
	}
	s.sdk, err = client.Connect(ctx, newBridge(s), &mcp.ClientSessionOptions{ProtocolVersion: lastStatefulVersion})
	if _, refused := errors.AsType[*jsonrpc.Error](err); refused && s.handshake(ctx, false, elicitation) == nil {
		return nil
	}
	return err
}

func identity() *mcp.Implementation {
	return &mcp.Implementation{Name: "dock", Version: version.String()}
}

// A bridge is a session as the SDK sees it: a transport and its connection.
// Closing it leaves the link open.
type bridge struct {
	session *session
	answers chan *jsonrpc.Response
	open    context.Context
	close   context.CancelFunc
}

func newBridge(s *session) *bridge {
	b := &bridge{session: s, answers: make(chan *jsonrpc.Response)}
	b.open, b.close = context.WithCancel(context.Background())
	return b
}

func (b *bridge) Connect(context.Context) (mcp.Connection, error) { return b, nil }
func (b *bridge) SessionID() string                               { return "" }

func (b *bridge) Close() error {
	b.close()
	return nil
}

func (b *bridge) Read(context.Context) (jsonrpc.Message, error) {
	select {
	case answer := <-b.answers:
		return answer, nil
	case <-b.open.Done():
		return nil, io.EOF
	}
}

func (b *bridge) Write(ctx context.Context, message jsonrpc.Message) error {
	request, ok := message.(*jsonrpc.Request)
	switch {
	case !ok:
		return nil // the SDK is shown no request, so it has nothing to answer
	case request.IsCall():
		// An error returned from here would end the SDK's connection.
		answer := &jsonrpc.Response{ID: request.ID}
		answer.Result, answer.Error = b.forward(ctx, request)
		if len(answer.Result) > maxGreeting {
			answer.Result, answer.Error = nil, errLongGreeting
		}
		select {
		case b.answers <- answer:
		case <-b.open.Done():
		}
		return nil
	case request.Method == "notifications/cancelled":
		return nil // it names the SDK's id, which the server never saw
	}
	return b.session.notify(ctx, request.Method, request.Params)
}

// forward sends a request of the SDK's under an id of the session's, and
// learns from a handshake what later messages must say.
func (b *bridge) forward(ctx context.Context, request *jsonrpc.Request) ([]byte, error) {
	s := b.session
	switch request.Method {
	case "server/discover":
		ctx, cancel := context.WithTimeout(ctx, discoverTimeout)
		defer cancel()
		meta := gjson.GetBytes(request.Params, "_meta")
		s.revision.Store(&revision{version: meta.Get(gjson.Escape(mcp.MetaKeyProtocolVersion)).Str, meta: meta.Raw})
		return s.request(ctx, request.Method, nil)
	case "initialize":
		s.revision.Store(&revision{})
		result, err := s.request(ctx, request.Method, request.Params)
		s.revision.Store(&revision{version: gjson.GetBytes(result, "protocolVersion").Str})
		return result, err
	}
	return s.request(ctx, request.Method, request.Params)
}
