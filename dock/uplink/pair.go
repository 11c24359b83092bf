package uplink

import (
	"context"
	"errors"

	"sleevedock/dock/link"
	"sleevedock/observe"
	"sleevedock/sandbox/egress"
	"sleevedock/sealing"
)

// A Pairing is what a dock stores, as JSON, to find and know its console. It holds no secret.
type Pairing struct {
	Console    link.Console `json:"console"`
	DockID     string       `json:"dockId"`
	AfterEvent int64        `json:"afterEvent"` // events up to this number came before pairing, and stay here
}

// Pair joins the console at url with a one-time code, both as the user typed them.
func Pair(ctx context.Context, dialer *egress.Dialer, identity *sealing.Identity, events *observe.Log, url, code, name string) (Pairing, error) {
	address, err := link.ParseAddress(url)
	if err != nil {
		return Pairing{}, err
	}
	hello := link.Hello{Name: name}
	if hello.Code, err = link.ParsePairingCode(code); err != nil {
		return Pairing{}, err
	}
	newest, err := newestEvent(ctx, events)
	if err != nil {
		return Pairing{}, err
	}
	console, err := link.Dial(ctx, dialer.Transport(address.URL()), link.Console{Address: address}, identity, hello)
	if err != nil {
		return Pairing{}, err
	}
	console.Close()
	return Pairing{Console: console.Console, DockID: console.Welcome.DockID, AfterEvent: newest}, nil
}

// Leave tells the console that this dock is unpairing. Stop Run first.
func (l *Link) Leave(ctx context.Context) error {
	console, err := l.dial(ctx, link.Hello{Leaving: true})
	switch {
	case err == nil:
		console.Close()
	case errors.Is(err, link.Revoked), errors.Is(err, link.UnknownDock):
		return nil
	}
	return err
}

func (l *Link) dial(ctx context.Context, hello link.Hello) (*link.ToConsole, error) {
	console := l.Pairing.Console
	return link.Dial(ctx, l.Dialer.Transport(console.Address.URL()), console, l.Identity, hello)
}
