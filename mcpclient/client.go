package mcpclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v4"

	"sleevedock/mcpclient/signin"
)

// ErrClosed is the cause given once a Client has been closed.
var ErrClosed = errors.New("the connection to the server was closed")

const (
	// steadyAfter is how long a local server must live for its end not to count as a crash loop.
	steadyAfter = 10 * time.Second
	// restartPatience is the longest pause before a restart that a call will sit out.
	restartPatience = 5 * time.Second
)

// A Client is the connection to one server. It is safe for concurrent use.
type Client struct {
	config Config
	lasting
	inFlight     atomic.Int64
	onListChange atomic.Pointer[func()]

	ctx       context.Context // ends when Close stops waiting for calls
	stop      context.CancelFunc
	workers   sync.WaitGroup
	calls     sync.WaitGroup
	attempted chan struct{}
	firstCall chan struct{} // closed when called is set
	wake      signal        // asks for an attempt now
	stateless bool          // the last session was of a stateless revision; only run touches it
	legacy    bool          // the last session was over legacy SSE; likewise

	mu           sync.Mutex
	status       Status
	called       bool
	session      *session      // nil while the server is down
	begun, ended int           // attempts to connect
	due          time.Time     // of the next attempt
	changed      chan struct{} // closed and replaced to wake the calls that wait for a session
}

// Start connects in the background. The caller must Close the Client.
func Start(config Config) *Client {
	config.Timeout = cmp.Or(config.Timeout, time.Minute)
	c := &Client{
		config:    config,
		lasting:   lasting{output: &lineWriter{to: cmp.Or(config.Output, io.Discard)}, turns: make(chan struct{}, maxLargeReads), lists: newLists()},
		firstCall: make(chan struct{}),
		attempted: make(chan struct{}),
		wake:      newSignal(),
		status:    Status{State: Starting, Tools: newToolList(config.Known).sorted},
		changed:   make(chan struct{}),
	}
	c.ctx, c.stop = context.WithCancel(context.Background())
	c.workers.Go(c.run)
	return c
}

// Status returns the state of the server and its last list of tools.
func (c *Client) Status() Status {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.status
}

// Attempted is closed when the first attempt to connect has ended, either way,
// and OnChange has returned.
func (c *Client) Attempted() <-chan struct{} { return c.attempted }

// Close refuses new calls, and lets those already sent finish until ctx ends.
// Then it stops the server and waits. It causes no call of OnChange, but waits
// for one under way.
func (c *Client) Close(ctx context.Context) {
	c.mu.Lock()
	c.status.State, c.status.Err = Failed, ErrClosed
	c.broadcast()
	c.mu.Unlock()

	defer context.AfterFunc(ctx, c.stop)()
	c.calls.Wait()
	c.stop()
	c.workers.Wait()
	if !c.local() && c.config.Remote.Account != nil {
		c.config.Remote.Account.Wait()
	}
}

func (c *Client) local() bool { return c.config.Remote == nil }

// run connects, serves the session until it is lost, and connects again.
func (c *Client) run() {
	attempted := sync.OnceFunc(func() { close(c.attempted) })
	defer attempted()
	pauses := reconnectPauses(c.local())
	if len(c.config.Known) > 0 && c.doze(nil) {
		attempted()
		c.awaitCall()
	}
	for c.begin() {
		s, err := c.connect()
		if err == nil && c.doze(s) {
			attempted()
			s.close()
			c.awaitCall()
			continue
		}
		if err == nil {
			c.update(func() {
				c.ended++
				c.session, c.due = s, time.Time{}
				c.status = Status{State: Ready, Tools: s.tools.Load().sorted, Listed: true}
			})
			attempted()
			since := time.Now()
			c.serve(s)
			// A remote server may only have forgotten the session, so it is asked again at
			// once; but one that drops every new session is not asked in a loop.
			if !c.local() {
				pauses.Reset()
				c.rest(time.Second - time.Since(since))
				continue
			}
			if time.Since(since) >= steadyAfter {
				pauses.Reset()
			}
			err = context.Cause(s.ctx)
		}
		due := c.fail(err, pauses)
		attempted()
		if s != nil {
			s.close() // before a restart, so that a server never runs twice over
		}
		c.rest(time.Until(due))
	}
}

// rest waits out a pause, unless a call wants an attempt now.
func (c *Client) rest(pause time.Duration) {
	select {
	case <-time.After(pause):
	case <-c.wake:
	case <-c.ctx.Done():
	}
}

// reconnectPauses grows from a few seconds, or less for a local server, to a minute.
func reconnectPauses(local bool) backoff.BackOff {
	first, growth := 2*time.Second, 1.3
	if local {
		first, growth = 200*time.Millisecond, 2
	}
	return backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(first),
		backoff.WithMultiplier(growth),
		backoff.WithRandomizationFactor(0.1),
		backoff.WithMaxInterval(time.Minute),
		backoff.WithMaxElapsedTime(0),
	)
}

// begin counts an attempt, unless there are to be no more.
func (c *Client) begin() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.begun++
	c.wake.clear()
	return c.status.State != Failed
}

// serve watches a session until it is lost, and takes it out of use. A remote
// one is closed only after its calls, which may yet be answered or refused.
func (c *Client) serve(s *session) {
	var keepers sync.WaitGroup
	defer keepers.Wait()
	for kind := range c.lists {
		keepers.Go(func() { c.keepList(s, kind) })
	}
	s.watch(func(err error) {
		c.update(func() { c.status.Tools, c.status.ListErr = s.tools.Load().sorted, err })
	})
	c.update(func() {
		c.session = nil
		switch err := context.Cause(s.ctx); {
		case errors.Is(err, signin.ErrNeedsSignIn):
			c.status.State, c.status.Err = NeedsSignIn, err
		case !c.local() && c.config.AutoReconnect && !errors.Is(err, errSessionLost):
			c.status.State, c.status.Err = Retrying, err
		case c.status.State == NeedsSignIn: // only for a scope, so calls may wait for the next session
			c.status.State, c.status.Err = Ready, nil
		}
	})
	if !c.local() {
		c.workers.Go(func() {
			defer context.AfterFunc(c.ctx, s.close)()
			s.calls.Wait()
			s.close()
		})
	}
}

// fail records why the server is down, and returns when to try it again.
func (c *Client) fail(err error, pauses backoff.BackOff) (due time.Time) {
	c.update(func() {
		c.ended = c.begun
		c.status.State, c.status.Err = Failed, err
		if errors.Is(err, signin.ErrNeedsSignIn) {
			c.status.State, due = NeedsSignIn, time.Now().Add(signInPause)
			return
		}
		if !c.config.AutoReconnect {
			return
		}
		c.status.State = Retrying
		// An attempt that a call prompted leaves the schedule as it was.
		if now := time.Now(); !now.Before(c.due) {
			c.due = now.Add(pauses.NextBackOff())
		}
		due = c.due
	})
	return due
}

// update applies change under the lock, and reports a real difference. Failed is final.
func (c *Client) update(change func()) {
	c.mu.Lock()
	before := c.status
	if before.State != Failed {
		change()
		c.broadcast()
	}
	after := c.status
	c.mu.Unlock()

	same := before.State == after.State && fmt.Sprint(before.Err) == fmt.Sprint(after.Err) &&
		before.Listed == after.Listed && fmt.Sprint(before.ListErr) == fmt.Sprint(after.ListErr) &&
		reflect.DeepEqual(before.Tools, after.Tools)
	if !same && c.config.OnChange != nil {
		c.config.OnChange()
	}
}

func (c *Client) broadcast() {
	close(c.changed)
	c.changed = make(chan struct{})
}

// acquire returns a live session, to be released. With none at hand it awaits
// the end of one attempt: for a remote server, of one that starts now.
func (c *Client) acquire(ctx context.Context) (*session, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.called {
		c.called = true
		close(c.firstCall)
	}
	awaited := c.begun + 1
	if c.local() {
		awaited = c.ended + 1
	}
	for {
		switch s := c.session; {
		case c.status.State == Failed:
			return nil, c.status.Err
		case ctx.Err() != nil:
			return nil, errors.Join(context.Cause(ctx), c.status.Err)
		case s != nil && s.ctx.Err() == nil:
			c.hold(s)
			return s, nil
		case s == nil && c.status.State == Retrying && c.ended >= awaited,
			s == nil && c.status.State == NeedsSignIn,
			c.local() && time.Until(c.due) > restartPatience:
			return nil, c.status.Err
		case !c.local() && c.begun < awaited:
			c.wake.raise()
		}
		changed := c.changed
		c.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
		c.mu.Lock()
	}
}

// hold keeps s open until release. The caller has c.mu, or holds s already.
func (c *Client) hold(s *session) {
	c.calls.Add(1)
	s.calls.Add(1)
}

func (c *Client) release(s *session) {
	s.calls.Done()
	c.calls.Done()
}

// A signal is a flag that can be waited for. Raising it twice is raising it once.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

func (s signal) clear() {
	select {
	case <-s:
	default:
	}
}
