//go:build soak

package integration

import (
	"net/http"
	"testing"

	"sleevedock/observe"
)

// Each disturbance fails the test unless it is seen to take effect.
var disturbances = []struct {
	name  string
	cause func(*soak, *testing.T)
}{
	{"kill", (*soak).killServer},
	{"drop", (*soak).dropConnections},
	{"same-spec", (*soak).applySameSpec},
	{"outage", (*soak).stopRemote},
	{"changed-spec", (*soak).applyChangedSpec},
	{"purge", (*soak).applyAndPurge},
	{"new-key", (*soak).replaceKey},
	{"abandon", (*soak).abandonSessions},
}

// life differs for each start of the sandboxed server.
func (s *soak) life(t *testing.T) string { return s.call(t, "near__life", `{}`) }

func (s *soak) failCall(t *testing.T, server string) {
	if outcome := s.disturber.call(t, server, soakArguments{Fail: true}); outcome != observe.Unknown {
		t.Errorf("a call that %s never answered is %s", server, outcome)
	}
}

func (s *soak) killServer(t *testing.T) {
	before := s.life(t)
	s.failCall(t, "near")
	s.recovers(t)
	if s.life(t) == before {
		t.Error("the server outlived its kill")
	}
}

func (s *soak) dropConnections(t *testing.T) {
	s.failCall(t, "far")
	s.far.DropAll()
}

func (s *soak) stopRemote(t *testing.T) {
	s.far.Stop()
	defer s.far.Start()
	eventually(t, "a call is not sent", func() bool { return s.disturber.call(t, "far", soakArguments{}) == observe.NotSent })
}

func (s *soak) applySameSpec(t *testing.T) {
	before := s.life(t)
	s.apply(t, soakSpec, s.edition, s.far.URL())
	if s.life(t) != before {
		t.Error("an unchanged spec restarted the server")
	}
}

func (s *soak) applyChangedSpec(t *testing.T) {
	before := s.life(t)
	s.edition++
	s.apply(t, soakSpec, s.edition, s.far.URL())
	if s.life(t) == before {
		t.Error("a changed spec did not restart the server")
	}
}

// applyAndPurge uses a new name each time, so that whatever is kept by name adds up.
func (s *soak) applyAndPurge(t *testing.T) {
	passing := s.newStack(t, farSpec, s.far.URL())
	contains(t, passing.call(t, "far__echo", `{"text": "passing"}`), "passing")
	fails(t, passing.shell(t, "echo passing > file"), 0)
	s.run(t, "remove", passing.name, "--purge")
	fails(t, s.try(t, "status", passing.name), 1)
}

// replaceKey alternates between two values. A stack goes on masking its last
// hundred keys, so fresh values would take more memory until there were that many.
func (s *soak) replaceKey(t *testing.T) {
	s.keys[0], s.keys[1] = s.keys[1], s.keys[0]
	key := s.keys[0]
	s.setKey(t, "soak", key)
	eventually(t, "the remote server gets the new key", func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		return s.farKey == key
	})
}

// abandonSessions opens sessions and their streams, and leaves without ending them.
func (s *soak) abandonSessions(t *testing.T) {
	const sessions = 25
	path := s.disturber.path
	for range sessions {
		stream := holder{origin: s.origin, token: s.disturber.token}.withSession(t, path).open(t, http.MethodGet, path, "")
		if stream.Body.Close(); stream.StatusCode != http.StatusOK {
			t.Fatalf("a session's stream gave %s", stream.Status)
		}
	}
}
