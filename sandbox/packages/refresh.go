package packages

import (
	"context"
	"sync"
)

// A Candidate is a newer install that is not yet the one that Prepare gives. It must end in Commit
// or Discard; whichever comes second does nothing.
type Candidate struct {
	Launch  Launch
	Changed bool // if not, Launch is what Prepare gives

	store  *Store
	key    string
	record install
	ended  sync.Once
}

// Refresh resolves and installs a command afresh, on the newest runtime that fits.
func (s *Store) Refresh(ctx context.Context, request Request) (*Candidate, error) {
	if err := s.unrecorded.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	record, err := s.install(ctx, &job{request: request, fresh: true, progress: request.Progress})
	if err != nil {
		s.unrecorded.Release(1)
		return nil, err
	}
	c := &Candidate{store: s, key: request.Key(), record: record, Changed: true}
	if old, _ := s.records.Get(c.key); s.whole(old) && old.Runtime.Image == record.Runtime.Image && old.Resolution == record.Resolution {
		c.Discard()
		c.Changed, record = false, old
	}
	if c.Launch, err = record.launch(request.Command); err != nil {
		c.Discard()
		return nil, err
	}
	return c, nil
}

// Commit makes the candidate what Prepare gives from now on, for every stack. The install that it
// replaces stays until the next Prune or Open, as a server may be about to start from it.
func (c *Candidate) Commit() (err error) {
	c.ended.Do(func() {
		defer c.store.unrecorded.Release(1)
		err = c.store.inTurn(context.Background(), c.key, func() error { return c.store.records.Put(c.key, c.record) })
	})
	return err
}

// Discard removes the candidate's packages. Its sandboxes should have ended.
func (c *Candidate) Discard() {
	c.ended.Do(func() {
		defer c.store.unrecorded.Release(1)
		c.store.discard(context.Background(), c.record.Volume)
	})
}

// LaunchFor is Launch for another command with the same Key, which may run another program.
func (c *Candidate) LaunchFor(command Command) (Launch, error) { return c.record.launch(command) }
