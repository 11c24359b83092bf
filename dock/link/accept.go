package link

import (
	"context"
	"crypto/ed25519"
	"net/http"

	"github.com/coder/websocket"

	"sleevedock/internal/printable"
	"sleevedock/sealing"
)

const longestDockName = 64

// An Arrival is a dock that has proved that it holds the private half of PublicKey, and no more.
// End it with one of Welcome, Confirm and Refuse.
type Arrival struct {
	Hello
	PublicKey sealing.PublicKey

	conn *conn
}

// Accept does the console's half of the handshake. After an error, which may be
// a [*VersionError], the request has been answered.
func Accept(w http.ResponseWriter, r *http.Request, key ConsoleKey) (*Arrival, error) {
	socket, err := websocket.Accept(w, r, nil)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(r.Context(), handshakeTimeout)
	defer cancel()
	arrival, err := challenge(ctx, socket, ed25519.NewKeyFromSeed(key[:]))
	if err != nil {
		_ = socket.CloseNow()
	}
	return arrival, err
}

func challenge(ctx context.Context, socket *websocket.Conn, key ed25519.PrivateKey) (*Arrival, error) {
	var greeted greeting
	raw, version, err := readOpening(ctx, socket, &greeted)
	if err != nil {
		return nil, err
	}
	if version != Version {
		_, _ = writeOpening(ctx, socket, offer{Version: Version})
		return nil, &VersionError{Dock: version, Console: Version}
	}
	fresh := sealing.NewChallenge()
	offered := offer{Version: Version, Console: key.Public().(ed25519.PublicKey), Challenge: fresh.Public()}
	transcript := offered.transcript(raw)
	offered.Signature = ed25519.Sign(key, transcript)
	secret, err := fresh.Expect(greeted.PublicKey, transcript)
	if err != nil {
		return nil, err
	}
	if _, err := writeOpening(ctx, socket, offered); err != nil {
		return nil, err
	}
	c := newConn(socket, secret, up, down)
	if _, err := c.read(ctx); err != nil {
		return nil, err
	}
	greeted.Name = printable.Shorten(printable.Line(greeted.Name), longestDockName)
	return &Arrival{Hello: greeted.Hello, PublicKey: greeted.PublicKey, conn: c}, nil
}

// Welcome opens the link. The caller must then call [ToDock.Serve] or Close.
func (a *Arrival) Welcome(ctx context.Context, welcome Welcome) (*ToDock, error) {
	if err := a.conn.send(ctx, kindWelcome, welcome); err != nil {
		a.conn.Close()
		return nil, err
	}
	a.conn.trust()
	return &ToDock{conn: a.conn, done: make(chan struct{}), waiting: map[int64]chan frame{}}, nil
}

// Confirm tells a dock that came to pair or to leave that this is stored, and hangs up.
func (a *Arrival) Confirm(ctx context.Context, dockID string) error {
	defer a.conn.Close()
	return a.conn.send(ctx, kindWelcome, Welcome{DockID: dockID})
}

// Refuse tells the dock why, if it still listens, and hangs up.
func (a *Arrival) Refuse(ctx context.Context, why Refusal) {
	defer a.conn.Close()
	_ = a.conn.send(ctx, kindRefusal, why)
}
