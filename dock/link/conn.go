package link

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/coder/websocket"
	"golang.org/x/sync/errgroup"
)

const (
	maxHandshakeBytes = 4 << 10
	maxReportBytes    = 2 << 20  // a status, or a batch of events
	maxBodyBytes      = 16 << 20 // desired state, a request or an answer

	// A link on which no whole message arrives for three heartbeats is dead.
	heartbeat = 20 * time.Second
)

var (
	// ErrClosed means that the link has ended.
	ErrClosed = errors.New("the link is closed")
	// ErrTooLarge means that a message was not sent. The link is unharmed.
	ErrTooLarge = errors.New("the message is too large for the link")

	errForged = errors.New("a message on the link was not made by the holder of the other end's key")
)

type kind string

const (
	kindHeartbeat kind = "heartbeat"

	// Down.
	kindWelcome kind = "welcome"
	kindRefusal kind = "refusal"
	kindDesired kind = "desired"
	kindStored  kind = "stored" // the oldest unacknowledged batch of events
	kindRequest kind = "request"
	kindCancel  kind = "cancel"

	// Up.
	kindProof  kind = "proof"
	kindStatus kind = "status"
	kindEvents kind = "events"
	kindAnswer kind = "answer"
)

func (k kind) limit() int {
	if k == kindStatus || k == kindEvents {
		return maxReportBytes
	}
	return maxBodyBytes
}

type frame struct {
	Kind   kind            `json:"kind"`
	ID     int64           `json:"id,omitempty"` // of a request
	Method string          `json:"method,omitempty"`
	Fault  *Fault          `json:"fault,omitempty"`
	Body   json.RawMessage `json:"body,omitempty"`
}

func newFrame(k kind, id int64, body any) (frame, error) {
	raw, err := json.Marshal(body)
	if err != nil {
		return frame{}, err
	}
	f := frame{Kind: k, ID: id, Body: raw}
	return f, f.checkSize()
}

func (f frame) checkSize() error {
	if len(f.Body) > f.Kind.limit() {
		return fmt.Errorf("%w: the limit is %d MiB", ErrTooLarge, f.Kind.limit()>>20)
	}
	return nil
}

// A direction tags the frames that go one way with the handshake's secret and their
// position. So a proxy that ends TLS can cut a link, but cannot forge, repeat or reorder.
type direction struct {
	secret []byte
	name   string
	count  uint64
}

func (d *direction) tag(message []byte) []byte {
	d.count++
	mac := hmac.New(sha256.New, d.secret)
	mac.Write(binary.BigEndian.AppendUint64([]byte(d.name), d.count))
	mac.Write(message)
	return mac.Sum(nil)
}

// A conn carries frames: each is JSON, then its tag. Any goroutine may write; one reads.
type conn struct {
	socket    *websocket.Conn
	in, out   direction
	writing   chan struct{} // a lock on out that a context can give up on
	heartbeat time.Duration
}

func newConn(socket *websocket.Conn, secret []byte, in, out string) *conn {
	return &conn{
		socket: socket, writing: make(chan struct{}, 1), heartbeat: heartbeat,
		in: direction{secret: secret, name: in}, out: direction{secret: secret, name: out},
	}
}

// trust lifts the size limit that holds for strangers.
func (c *conn) trust() { c.socket.SetReadLimit(maxBodyBytes + maxHandshakeBytes) }

// Close cuts the link at once.
func (c *conn) Close() { _ = c.socket.CloseNow() }

func (c *conn) send(ctx context.Context, k kind, body any) error {
	f, err := newFrame(k, 0, body)
	if err != nil {
		return err
	}
	return c.write(ctx, f)
}

func (c *conn) write(ctx context.Context, f frame) error {
	message, err := json.Marshal(f)
	if err != nil {
		return err
	}
	select {
	case c.writing <- struct{}{}:
		defer func() { <-c.writing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	// Giving up halfway ends the link, which one caller's context must not do.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*c.heartbeat)
	defer cancel()
	if err := c.socket.Write(ctx, websocket.MessageBinary, append(message, c.out.tag(message)...)); err != nil {
		c.Close()
		return fmt.Errorf("%w: %w", ErrClosed, err)
	}
	return nil
}

func (c *conn) read(ctx context.Context) (f frame, err error) {
	patient, cancel := context.WithTimeout(ctx, 3*c.heartbeat)
	defer cancel()
	_, message, err := c.socket.Read(patient)
	switch {
	case err != nil && ctx.Err() != nil:
		return f, ctx.Err()
	case err != nil && patient.Err() != nil:
		return f, fmt.Errorf("%w: the other end was silent for %v", ErrClosed, 3*c.heartbeat)
	case errors.Is(err, io.EOF):
		return f, fmt.Errorf("%w: the other end hung up", ErrClosed)
	case err != nil:
		return f, fmt.Errorf("%w: %w", ErrClosed, err)
	}
	end := len(message) - sha256.Size
	if end < 0 || !hmac.Equal(message[end:], c.in.tag(message[:end])) {
		return f, errForged
	}
	if err := json.Unmarshal(message[:end], &f); err != nil {
		return f, fmt.Errorf("reading a message on the link: %w", err)
	}
	return f, f.checkSize()
}

// serve gives each frame to handle and keeps the link alive, until something in group fails.
func (c *conn) serve(ctx context.Context, group *errgroup.Group, handle func(frame) error) error {
	group.Go(func() error {
		defer c.Close()
		for {
			f, err := c.read(ctx)
			if err == nil {
				err = handle(f)
			}
			if err != nil {
				return err
			}
		}
	})
	group.Go(func() error {
		ticker := time.NewTicker(c.heartbeat)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				_ = c.write(ctx, frame{Kind: kindHeartbeat}) // the reader reports a broken link
			case <-ctx.Done():
				return nil
			}
		}
	})
	return group.Wait()
}
