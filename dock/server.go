package dock

import (
	"context"
	"crypto/sha256"
	"io"
	"reflect"
	"slices"
	"sync/atomic"

	"sleevedock/dock/link"
	"sleevedock/dock/spec"
	"sleevedock/mcpclient"
	"sleevedock/sandbox/packages"
)

// A server is one plan being carried out: an MCP client that keeps a remote
// server connected, or a container running.
type server struct {
	stack  *stack
	name   string
	plan   plan
	masker *liveMasker
	signIn *signIn // nil unless it has `auth: oauth` and is started
	advice advice
	hosts  *hostRecord
	client *mcpclient.Client // nil when the plan is off or has a fault
	output io.WriteCloser

	// previous are closed when the servers it replaces are gone. Two of a kind
	// must not run at once: they would write the same files.
	previous   []<-chan struct{}
	trust      atomic.Pointer[trust]
	installing atomic.Pointer[string]          // the install's latest progress line
	onTrial    atomic.Pointer[packages.Launch] // an update that is not yet kept
	launched   atomic.Pointer[packages.Launch]
	storedList atomic.Pointer[[sha256.Size]byte]
	lastStop   atomic.Pointer[stoppedError]

	draining context.Context
	cutOff   context.CancelFunc // ends the wait for calls in flight
	stopped  chan struct{}

	// published is the client's status as the call path last got it, so that a
	// server shown as ready has its tools listed. The stack's lock guards it.
	published mcpclient.Status
}

// startServer carries out a plan in the background, on trial if that is not
// nil. The caller holds s.mu.
func (s *stack) startServer(name string, p plan, trial *packages.Launch) *server {
	if s.hosts[name] == nil {
		s.hosts[name] = newHostRecord()
	}
	started := &server{stack: s, name: name, plan: p, masker: &s.masker, hosts: s.hosts[name], stopped: make(chan struct{})}
	started.onTrial.Store(trial)
	started.trust.Store(&p.trust)
	started.draining, started.cutOff = context.WithCancel(context.Background())
	if p.fault != nil {
		s.log.Warn("server not started", "stack", s.name, "server", name, "cause", p.fault.Message)
	}
	if p.off || p.fault != nil {
		return started
	}
	for _, old := range s.retired(func(old *server) bool { return old.name == name }) {
		started.previous = append(started.previous, old.stopped)
	}
	if p.signIn != nil {
		started.signIn = s.signInFor(name, *p.signIn)
	}
	started.output = started.logWriter()
	config := mcpclient.Config{
		Timeout:       p.timeout,
		AutoReconnect: p.autoReconnect,
		Elicitation:   p.elicitation,
		Output:        started.output,
		Known:         started.knownTools(),
		OnChange: func() {
			s.refresh() // waits for s.mu, so started.client is set from here on
			started.storeTools()
		},
	}
	if p.remote != nil {
		config.Remote = &mcpclient.Remote{URL: p.remote.url, Header: p.remote.header, Protocol: p.remote.protocol, Transport: s.dialer.Transport(p.remote.url)}
		if started.signIn != nil {
			config.Remote.Account = started.signIn.Account
		}
		if p.gated != nil {
			config.Remote.Transport.DialContext = throughGate(s.dialer.Gate(*p.gated, nil))
		}
	} else {
		config.Launch = started.launch
		if config.Lazy = p.container.lazy && trial == nil && !s.trial; config.Lazy && len(started.previous) > 0 {
			config.Known = nil // its settings have changed, so its tools may have
		}
	}
	started.client = mcpclient.Start(config)
	return started
}

// logWriter returns a writer for one stream of the server's output.
func (s *server) logWriter() io.WriteCloser {
	lines := &lineWriter{book: s.stack.logs, server: s.name}
	masked := maskedLines{s.masker.now().Writer(lines), lines}
	if s.signIn == nil {
		return masked
	}
	return &tokenWriter{live: s.masker, to: masked}
}

type maskedLines struct {
	io.WriteCloser
	lines *lineWriter
}

func (w maskedLines) Close() error {
	defer w.lines.flush()
	return w.WriteCloser.Close()
}

// update takes in the client's status, and logs a change of state but not each retry.
func (s *server) update() {
	if s.client == nil {
		return
	}
	before := s.published.State
	s.published = s.client.Status()
	if s.published.State == before || s.stack.alive.Err() != nil {
		return
	}
	log := s.stack.log.With("stack", s.stack.name, "server", s.name)
	if s.published.State == mcpclient.Ready {
		log.Info("server ready")
	} else if s.down() && s.published.Err != nil {
		fault := s.diagnose(s.published.Err)
		log.Warn("server is down", "cause", fault.Message)
		switch {
		case fault.Code == link.CodeKeyRejected:
			s.stack.notifyLocked(spec.NotifyKeyRejected, "server "+s.name+" rejected its key", fault.Remedy)
		case fault.Code == link.CodeNeedsSignIn && !s.stack.trial && s.signIn.hadToken.Swap(false):
			s.stack.notifyLocked(spec.NotifyKeyRejected, "server "+s.name+" needs a new sign-in", fault.Remedy)
		}
	}
}

// down reports whether the server has been tried and is not running.
func (s *server) down() bool {
	return slices.Contains([]mcpclient.State{mcpclient.Retrying, mcpclient.NeedsSignIn, mcpclient.Failed}, s.published.State)
}

// takesOver reports whether the server can go on under a new plan. One that is down
// starts afresh when other advisories are accepted, since one may have kept it down.
func (s *server) takesOver(p plan) bool {
	return s.plan.startsLike(p) && (!s.down() || slices.Equal(s.trust.Load().acceptAdvisories, p.trust.acceptAdvisories))
}

func (s *server) awaitsPrevious() bool {
	for _, gone := range s.previous {
		select {
		case <-gone:
		default:
			return s.plan.container != nil
		}
	}
	return false
}

// holdsOnly reports whether every key the server was given is still as it was.
func (s *server) holdsOnly(keys keyring) bool {
	for name, key := range s.plan.keys {
		if !reflect.DeepEqual(key, keys[name].Key) {
			return false
		}
	}
	return true
}

func (s *server) stop() {
	defer close(s.stopped)
	defer s.cutOff()
	if s.client != nil {
		s.client.Close(s.draining)
		s.output.Close()
	}
}
