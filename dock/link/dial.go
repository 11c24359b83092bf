package link

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/coder/websocket"

	"sleevedock/sealing"
)

// ErrOtherConsole means that a console answered, but not the one that the dock was paired with.
var ErrOtherConsole = errors.New("the console at this address is not the one that this dock was paired with; " +
	"restore that one, or run `dock unpair` and pair again")

// A Console is where a console is and, once a dock has paired with it, who it is.
type Console struct {
	Address Address           `json:"url"`
	Key     ed25519.PublicKey `json:"key"`
}

// Dial does the dock's half of the handshake. It takes over transport, which must be its own.
// Only a dock that comes to pair may lack the console's key. An error may be a
// [Refusal] or a [*VersionError]; an HTTP status is never either.
func Dial(ctx context.Context, transport *http.Transport, console Console, identity *sealing.Identity, hello Hello) (*ToConsole, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	defer transport.CloseIdleConnections()
	socket, response, err := websocket.Dial(ctx, console.Address.Origin()+Path,
		&websocket.DialOptions{HTTPClient: console.Address.Client(transport)})
	if err != nil {
		return nil, explainDial(console.Address, response, err)
	}
	opened, err := greet(ctx, socket, console, identity, hello)
	if err != nil {
		_ = socket.CloseNow()
	}
	return opened, err
}

func explainDial(address Address, response *http.Response, err error) error {
	if response != nil {
		return fmt.Errorf("%s answered HTTP %d and opened no link; check the URL, and that any proxy on the way passes WebSockets to %s",
			address.Origin(), response.StatusCode, Path)
	}
	if _, unknown := errors.AsType[x509.UnknownAuthorityError](err); unknown {
		return fmt.Errorf("the certificate of %s is not signed by a CA that this dock trusts; "+
			"use the whole URL from the console's Docks page, with its #pin, or add your CA to the dock's config", address.Origin())
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	return fmt.Errorf("reaching the console at %s: %w", address.Origin(), err)
}

func greet(ctx context.Context, socket *websocket.Conn, console Console, identity *sealing.Identity, hello Hello) (*ToConsole, error) {
	raw, err := writeOpening(ctx, socket, greeting{Version: Version, PublicKey: identity.Public(), Nonce: rand.Text(), Hello: hello})
	if err != nil {
		return nil, err
	}
	var offered offer
	_, version, err := readOpening(ctx, socket, &offered)
	if err != nil {
		return nil, err
	}
	if version != Version {
		return nil, &VersionError{Dock: Version, Console: version}
	}
	if hello.Code != "" {
		console.Key = offered.Console
	}
	transcript := offered.transcript(raw)
	if len(console.Key) != ed25519.PublicKeySize || !ed25519.Verify(console.Key, transcript, offered.Signature) {
		return nil, ErrOtherConsole
	}
	secret, err := identity.Respond(offered.Challenge, transcript)
	if err != nil {
		return nil, err
	}
	opened := &ToConsole{Console: console, conn: newConn(socket, secret, down, up), unstored: make(chan struct{}, eventWindow)}
	if err := opened.prove(ctx); err != nil {
		return nil, err
	}
	return opened, nil
}

func (c *ToConsole) prove(ctx context.Context) error {
	if err := c.write(ctx, frame{Kind: kindProof}); err != nil {
		return err
	}
	verdict, err := c.read(ctx)
	switch {
	case err != nil:
		return err
	case verdict.Kind == kindRefusal:
		return refusalIn(verdict)
	case verdict.Kind != kindWelcome:
		return errNotLink
	}
	c.trust()
	return json.Unmarshal(verdict.Body, &c.Welcome)
}

func refusalIn(f frame) error {
	var why Refusal
	if err := json.Unmarshal(f.Body, &why); err != nil {
		return err
	}
	return why
}
