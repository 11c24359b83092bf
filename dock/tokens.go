package dock

import (
	"context"
	"errors"
	"time"

	"sleevedock/sandbox"
)

// A token's renewal is looked at this often at most, and at least: timers stand still in a suspend.
const (
	shortestTokenWait = time.Second
	longestTokenWait  = time.Minute
)

// A lease is the access token that a package holds, and when to ask for the next.
type lease struct {
	token string
	renew time.Time
}

// lend gives program the access token of a server that signs in.
func (s *server) lend(ctx context.Context, program *sandbox.Program) (held lease, err error) {
	if s.signIn == nil {
		return held, nil
	}
	if held.token, held.renew, err = s.signIn.Token(ctx); err != nil {
		return held, err
	}
	if place := s.signIn.plan; place.File != "" {
		program.File = &sandbox.File{Path: place.File, Text: held.token}
	} else {
		program.Env = append(program.Env, place.Env+"="+held.token)
	}
	return held, nil
}

// keepLent renews a running package's token until stop is called.
func (s *server) keepLent(running *sandbox.Sandbox, held lease) (stop func()) {
	ctx, stop := context.WithCancel(s.stack.alive)
	if s.signIn != nil && !held.renew.IsZero() {
		s.stack.background.Go(func() {
			if s.renewInPlace(ctx, running, held) != nil && ctx.Err() == nil {
				s.stack.replace(s, nil)
			}
		})
	}
	return stop
}

var errNewVariable = errors.New("a variable changes only by a restart")

// renewInPlace returns once the package cannot go on as it is, or ctx has ended.
func (s *server) renewInPlace(ctx context.Context, running *sandbox.Sandbox, held lease) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(min(max(time.Until(held.renew), shortestTokenWait), longestTokenWait)):
		}
		token, renew, err := s.signIn.Token(ctx)
		switch path := s.signIn.plan.File; {
		case err != nil:
			// The token has ended. The next start says why in status, and is tried again.
			return err
		case token == held.token:
		case path == "":
			return errNewVariable
		default:
			if err := running.Replace(sandbox.File{Path: path, Text: token}); err != nil {
				return err
			}
		}
		held = lease{token, renew}
	}
}
