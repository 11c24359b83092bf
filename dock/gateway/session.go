package gateway

import (
	"crypto/rand"
	"errors"
	"net/http"
	"time"
)

// A session is a client of a revision before 2026-07-28. It has no goroutine.
// Its tenant's lock guards the fields that change.
type session struct {
	id        string
	mailbox   *mailbox
	abilities abilities
	busy      int // open exchanges
	used      time.Time
}

var (
	errSessionEnded = errors.New("the session has ended")
	errReplaced     = errors.New("the client opened another stream")
)

// openSession makes room, if it must, by dropping the session that has been idle longest.
func (t *tenant) openSession(can abilities) (*session, error) {
	s := &session{id: rand.Text(), mailbox: newMailbox(everyList), abilities: can, used: time.Now()}
	t.mu.Lock()
	var oldest *session
	if len(t.sessions) >= maxSessions {
		for _, other := range t.sessions {
			if other.busy == 0 && (oldest == nil || other.used.Before(oldest.used)) {
				oldest = other
			}
		}
		if oldest == nil {
			t.mu.Unlock()
			return nil, errSessions.wire()
		}
		delete(t.sessions, oldest.id)
	}
	t.sessions[s.id], t.mailboxes[s.mailbox] = s, struct{}{}
	t.mu.Unlock()

	if oldest != nil {
		t.closeMailbox(oldest.mailbox)
	}
	return s, nil
}

// dropSessions forgets the sessions that match.
func (t *tenant) dropSessions(matches func(*session) bool) {
	var dropped []*session
	t.mu.Lock()
	for id, s := range t.sessions {
		if matches(s) {
			delete(t.sessions, id)
			dropped = append(dropped, s)
		}
	}
	t.mu.Unlock()
	for _, s := range dropped {
		t.closeMailbox(s.mailbox)
	}
}

func (x *exchange) deleteSession() {
	x.tenant.dropSessions(func(s *session) bool { return s == x.session })
	x.tenant.interrupt(errSessionEnded, func(other *exchange) bool { return other != x && other.session == x.session })
	x.reply.w.WriteHeader(http.StatusNoContent)
}

// streamSession sends a session's notifications. It takes over from an earlier
// stream, whose connection may be dead without our knowing.
func (x *exchange) streamSession() {
	if !x.reply.canStream {
		x.refuse(errAccept)
		return
	}
	x.tenant.interrupt(errReplaced, func(other *exchange) bool {
		return other != x && other.session == x.session && other.request.Method == http.MethodGet
	})
	x.deliver(x.session.mailbox, nil)
}

func (x *exchange) setLogLevel(level string) error {
	rank, known := logLevels[level]
	if !known {
		return invalidParams("%.64q is not a log level; use one from debug to emergency", level).wire()
	}
	if x.session != nil {
		x.tenant.mu.Lock()
		defer x.tenant.mu.Unlock()
		x.session.abilities.logLevel = rank
	}
	return nil
}
