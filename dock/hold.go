package dock

import (
	"bytes"
	"context"
	"time"

	"sleevedock/dock/api"
	"sleevedock/dock/spec"
)

// A revision is one version of a stack's spec.
type revision struct {
	spec        *spec.Spec
	source      []byte
	appliedAt   time.Time
	extended    bool // spec also holds the workspace's own servers
	version     int  // the console's
	unscheduled bool // another dock fires its schedule
}

// apply converges on a revision: at once, or after the run that holds the stack.
// With now, it ends that run and cuts off the calls of servers that changed.
func (s *stack) apply(wanted revision, keys keyring, now bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.wanted, s.halted = wanted, nil
	s.setClock(wanted)
	if s.endHold != nil {
		if now && !bytes.Equal(wanted.source, s.now.source) {
			s.endHold(&api.Error{Message: "a new spec was applied with --now"})
		} else {
			wanted = s.now.revision
		}
	}
	// Servers that are down get a fresh attempt.
	s.converge(wanted, keys, func(old *server) bool { return !old.down() })
	for old := range s.retiring {
		if now {
			old.cutOff()
		}
	}
}

func (s *stack) newest() revision {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.wanted
}

// hold keeps the stack on one spec for the length of a run: the present one or,
// for a run that resumes, the source that it started with. It returns once each
// server has had its first attempt.
func (s *stack) hold(ctx context.Context, source []byte) (now setup, release func(), err error) {
	held := revision{source: source}
	if source != nil {
		var fault *api.Error
		if held.spec, fault = parseSpec(s.name+".yaml", source); fault != nil {
			return setup{}, nil, fault
		}
	}
	alive, end := context.WithCancelCause(ctx)
	s.mu.Lock()
	s.endHold = end
	s.moveTo(held)
	s.changed.raise()
	s.mu.Unlock()
	release = func() {
		end(nil)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.endHold = nil
		s.moveTo(s.wanted)
		s.changed.raise()
	}

	err = s.settle(alive, ignoreStatus)
	if now = s.current(); err == nil && now.fault != nil {
		err = now.fault
	}
	if err != nil {
		release()
		return setup{}, nil, err
	}
	now.alive = alive
	return now, release, nil
}

// moveTo converges on a revision that is not the present one. The caller holds s.mu.
func (s *stack) moveTo(next revision) {
	if next.spec != nil && (s.now.extended || !bytes.Equal(next.source, s.now.source)) && s.alive.Err() == nil {
		s.converge(next, s.now.keys, keepAll)
	}
}

func keepAll(*server) bool { return true }
