package link

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"sleevedock/sealing"
)

// knock opens a bare socket to a console, and delivers what Accept made of it.
func knock(t *testing.T, key ConsoleKey) (*websocket.Conn, <-chan error) {
	t.Helper()
	accepted := make(chan error, 1)
	address := listen(t, func(w http.ResponseWriter, r *http.Request) {
		arrival, err := Accept(w, r, key)
		if accepted <- err; err == nil {
			arrival.Refuse(r.Context(), UnknownDock)
		}
	})
	socket, _, err := websocket.Dial(t.Context(), address.Origin(), nil)
	must(t, err)
	t.Cleanup(func() { _ = socket.CloseNow() })
	return socket, accepted
}

func TestAProofIsGoodForOneKeyConsoleAndChallenge(t *testing.T) {
	identity, key := newIdentity(t), NewConsoleKey()
	var first offer
	for _, try := range []struct {
		name   string
		prover *sealing.Identity
		change func(*offer)
		want   error
	}{
		{"genuine", identity, func(o *offer) { first = *o }, nil},
		{"another private key", newIdentity(t), func(*offer) {}, errForged},
		{"an earlier challenge", identity, func(o *offer) { *o = first }, errForged},
		{"made for another console", identity, func(o *offer) { o.Console[0]++ }, errForged},
	} {
		socket, accepted := knock(t, key)
		raw, err := writeOpening(t.Context(), socket, greeting{Version: Version, PublicKey: identity.Public()})
		must(t, err)
		var offered offer
		_, _, err = readOpening(t.Context(), socket, &offered)
		must(t, err)
		try.change(&offered)
		secret, err := try.prover.Respond(offered.Challenge, offered.transcript(raw))
		must(t, err)
		must(t, newConn(socket, secret, down, up).write(t.Context(), frame{Kind: kindProof}))
		if err := <-accepted; !errors.Is(err, try.want) {
			t.Errorf("%s: Accept gave %v", try.name, err)
		}
	}
}

func TestAVersionMismatchNamesTheOlderEnd(t *testing.T) {
	// A later version may give any other field a new shape.
	newer := map[string]any{"version": Version + 1, "publicKey": 7, "challenge": 7}

	socket, accepted := knock(t, NewConsoleKey())
	_, err := writeOpening(t.Context(), socket, newer)
	must(t, err)
	if _, version, err := readOpening(t.Context(), socket, &offer{}); version != Version {
		t.Errorf("the console told a newer dock version %d, %v", version, err)
	}
	if err := <-accepted; err == nil || !strings.HasSuffix(err.Error(), "upgrade the console") {
		t.Errorf("a newer dock gave %v", err)
	}

	address := listen(t, func(w http.ResponseWriter, r *http.Request) {
		if socket, err := websocket.Accept(w, r, nil); err == nil {
			defer func() { _ = socket.CloseNow() }()
			_, _, _ = socket.Read(r.Context())
			_, _ = writeOpening(r.Context(), socket, newer)
		}
	})
	_, err = Dial(t.Context(), &http.Transport{}, Console{Address: address}, newIdentity(t), Hello{})
	if err == nil || !strings.HasSuffix(err.Error(), "upgrade the dock") {
		t.Errorf("a newer console gave %v", err)
	}
}

func TestAStrangersGreetingIsBounded(t *testing.T) {
	socket, accepted := knock(t, NewConsoleKey())
	_, err := writeOpening(t.Context(), socket, greeting{Version: Version, Nonce: strings.Repeat("n", maxHandshakeBytes)})
	must(t, err)
	socket.CloseRead(t.Context())
	if err := <-accepted; !errors.Is(err, websocket.ErrMessageTooBig) {
		t.Errorf("Accept gave %v", err)
	}
}
