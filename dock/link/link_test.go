package link

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"sleevedock/observe"
	"sleevedock/sealing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newIdentity(t *testing.T) *sealing.Identity {
	t.Helper()
	identity, err := sealing.OpenIdentity(filepath.Join(t.TempDir(), "identity"))
	must(t, err)
	return identity
}

func listen(t *testing.T, handle http.HandlerFunc) Address {
	t.Helper()
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	address, err := ParseAddress(server.URL)
	must(t, err)
	return address
}

// linked returns both ends of a real link. Neither is served yet.
func linked(t *testing.T) (*ToDock, *ToConsole) {
	t.Helper()
	docks := make(chan *ToDock, 1)
	address := listen(t, func(w http.ResponseWriter, r *http.Request) {
		if arrival, err := Accept(w, r, NewConsoleKey()); err == nil {
			dock, _ := arrival.Welcome(r.Context(), Welcome{DockID: "d1"})
			docks <- dock
		}
	})
	console, err := Dial(t.Context(), &http.Transport{}, Console{Address: address}, newIdentity(t), Hello{Code: NewPairingCode()})
	must(t, err)
	dock := <-docks
	t.Cleanup(console.Close)
	t.Cleanup(dock.Close)
	return dock, console
}

// background runs serve until the test ends, and delivers its error.
func background(t *testing.T, serve func(context.Context) error) <-chan error {
	var running sync.WaitGroup
	ended := make(chan error, 1)
	running.Go(func() { ended <- serve(t.Context()) })
	t.Cleanup(running.Wait)
	return ended
}

// An inbox stores a report only when the test takes it.
type inbox struct {
	statuses chan Status
	events   chan []observe.Event
	ended    <-chan error
}

func hand[T any](ctx context.Context, to chan<- T, value T) error {
	select {
	case to <- value:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (i *inbox) Status(ctx context.Context, s Status) error          { return hand(ctx, i.statuses, s) }
func (i *inbox) Events(ctx context.Context, e []observe.Event) error { return hand(ctx, i.events, e) }

func serveDock(t *testing.T, dock *ToDock) *inbox {
	i := &inbox{statuses: make(chan Status), events: make(chan []observe.Event)}
	i.ended = background(t, func(ctx context.Context) error { return dock.Serve(ctx, i) })
	return i
}

// A puppet answers Details as the stack's name tells it to.
type puppet struct {
	Answerer
	started, stopped chan struct{}
	ended            <-chan error
}

func (p *puppet) Details(ctx context.Context, request DetailsRequest) (StackDetails, error) {
	switch request.Stack {
	case "hang":
		p.started <- struct{}{}
		<-ctx.Done()
		p.stopped <- struct{}{}
	case "fail":
		return StackDetails{}, &Fault{Message: "no such stack", Remedy: "apply it"}
	case "huge":
		return StackDetails{Detail: strings.Repeat("x", maxBodyBytes)}, nil
	}
	return StackDetails{Detail: request.Stack}, nil
}

func serveConsole(t *testing.T, console *ToConsole) *puppet {
	p := &puppet{started: make(chan struct{}, 2*maxRequests), stopped: make(chan struct{}, 2*maxRequests)}
	p.ended = background(t, func(ctx context.Context) error { return console.Serve(ctx, p, func(Desired) {}) })
	return p
}

func details(ctx context.Context, dock *ToDock, stack string) (string, error) {
	answer, err := Details.Ask(ctx, dock, DetailsRequest{Stack: stack})
	return answer.Detail, err
}

func TestAnswersFindTheirQuestions(t *testing.T) {
	dock, console := linked(t)
	serveDock(t, dock)
	serveConsole(t, console)
	var askers sync.WaitGroup
	for i := range maxRequests / 2 {
		askers.Go(func() {
			want := strings.Repeat("s", i*10_000)
			if got, err := details(t.Context(), dock, want); got != want || err != nil {
				t.Errorf("question %d got %d bytes, %v", i, len(got), err)
			}
		})
	}
	askers.Wait()
}

func TestFailedRequestsLeaveTheLinkUp(t *testing.T) {
	dock, console := linked(t)
	serveDock(t, dock)
	serveConsole(t, console)
	_, err := details(t.Context(), dock, "fail")
	if fault, ok := errors.AsType[*Fault](err); !ok || fault.Remedy != "apply it" {
		t.Errorf("a fault came as %#v", err)
	}
	if _, err := details(t.Context(), dock, "huge"); err == nil || !strings.Contains(err.Error(), "16 MiB") {
		t.Errorf("a huge answer gave %v", err)
	}
	if _, err := details(t.Context(), dock, strings.Repeat("x", maxBodyBytes)); !errors.Is(err, ErrTooLarge) {
		t.Errorf("a huge question gave %v", err)
	}
	_, err = Method[int, int]{"newer"}.Ask(t.Context(), dock, 1)
	if fault, ok := errors.AsType[*Fault](err); !ok || fault.Remedy != "upgrade the dock" {
		t.Errorf("an unknown method gave %v", err)
	}
	must(t, dock.write(t.Context(), frame{Kind: "newer"}))
	_, err = details(t.Context(), dock, "still here")
	must(t, err)
}

func TestRequestsAreBoundedAndCancelled(t *testing.T) {
	dock, console := linked(t)
	serveDock(t, dock)
	node := serveConsole(t, console)
	ctx, cancel := context.WithCancel(t.Context())
	var askers sync.WaitGroup
	for range maxRequests {
		askers.Go(func() {
			if _, err := details(ctx, dock, "hang"); !errors.Is(err, context.Canceled) {
				t.Errorf("a cancelled request gave %v", err)
			}
		})
		<-node.started
	}
	if _, err := details(t.Context(), dock, "one more"); err == nil || !strings.Contains(err.Error(), "busy") {
		t.Errorf("a request past the bound gave %v", err)
	}
	cancel()
	askers.Wait()
	for range maxRequests {
		<-node.stopped
	}
}

func TestABrokenLinkEndsRequestsAtBothEnds(t *testing.T) {
	dock, console := linked(t)
	serveDock(t, dock)
	node := serveConsole(t, console)
	asked := background(t, func(ctx context.Context) error {
		_, err := details(ctx, dock, "hang")
		return err
	})
	<-node.started
	dock.Close()
	<-node.stopped
	if err := <-asked; !errors.Is(err, ErrClosed) {
		t.Errorf("the request gave %v", err)
	}
}

func TestEventsWaitForASlowStoreAndAnswersDoNot(t *testing.T) {
	dock, console := linked(t)
	store := serveDock(t, dock)
	serveConsole(t, console)
	one := []observe.Event{{Seq: 1}}
	for range eventWindow {
		must(t, console.SendEvents(t.Context(), one))
	}
	brief, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if err := console.SendEvents(brief, one); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("a batch past the window gave %v", err)
	}
	_, err := details(t.Context(), dock, "meanwhile")
	must(t, err)
	<-store.events
	must(t, console.SendEvents(t.Context(), one))
}

func TestHeartbeatsAreSentAndSilenceEndsTheLink(t *testing.T) {
	dock, console := linked(t)
	console.heartbeat = 200 * time.Millisecond
	node := serveConsole(t, console)
	if f, err := dock.read(t.Context()); f.Kind != kindHeartbeat {
		t.Errorf("an idle dock sent %q, %v", f.Kind, err)
	}
	if err := <-node.ended; !errors.Is(err, ErrClosed) || !strings.Contains(err.Error(), "silent") {
		t.Errorf("silence gave %v", err)
	}
}

func TestOnlyATaggedFrameInItsPlaceRevokes(t *testing.T) {
	for name, try := range map[string]struct {
		change func(*direction)
		want   error
	}{
		"genuine":        {func(*direction) {}, Revoked},
		"another secret": {func(d *direction) { d.secret = []byte("a proxy's guess") }, errForged},
		"repeated":       {func(d *direction) { d.count-- }, errForged},
		"reflected":      {func(d *direction) { d.name = up }, errForged},
	} {
		dock, console := linked(t)
		node := serveConsole(t, console)
		try.change(&dock.out)
		dock.Revoke(t.Context())
		if err := <-node.ended; !errors.Is(err, try.want) {
			t.Errorf("%s: the link ended with %v", name, err)
		}
	}
}
