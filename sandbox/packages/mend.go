package packages

import (
	"context"
	"fmt"

	"golang.org/x/sync/semaphore"

	"sleevedock/sandbox/images"
)

// whole reports whether a record still has its image and its volume, if it ever had them.
func (s *Store) whole(record install) bool {
	return record.Unrunnable != "" || s.library.Has(record.Runtime.Image) && (record.Volume != "" || len(record.Packages) == 0)
}

// inTurn runs work while nothing else replaces the record under key.
func (s *Store) inTurn(ctx context.Context, key string, work func() error) error {
	s.mu.Lock()
	if s.turns[key] == nil {
		s.turns[key] = semaphore.NewWeighted(1)
	}
	turn := s.turns[key]
	s.mu.Unlock()
	if err := turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer turn.Release(1)
	return work()
}

// mend makes a record whole again, as after a change of CA took its image. It never changes a
// package's version, and leaves the record as it was if it fails.
func (s *Store) mend(ctx context.Context, request Request) error {
	key := request.Key()
	return s.inTurn(ctx, key, func() error {
		record, known := s.records.Get(key)
		if !known || s.whole(record) {
			return nil
		}
		mended, err := s.remake(ctx, request, record)
		if err != nil {
			return err
		}
		if err := s.records.Put(key, mended); err != nil {
			return err
		}
		if mended.Volume != record.Volume {
			s.discard(ctx, record.Volume)
		}
		return nil
	})
}

// remake keeps a record's volume if a runtime is at hand that it was built for. Otherwise it
// installs the recorded versions again.
func (s *Store) remake(ctx context.Context, request Request, record install) (install, error) {
	switch pkg := request.Command.Package; pkg.Ecosystem {
	case "":
		return s.install(ctx, &job{request: request, progress: request.Progress})
	case Image:
		// By digest: the tag may have moved on to an image that an update turned down.
		pulled, err := s.library.Pull(ctx, pkg.Name+"@"+record.Resolution, false, request.Progress)
		record.Runtime = pulled.Runtime
		return record, err
	}
	if record.Volume != "" {
		// A Python environment links to its interpreter.
		want := images.Want{Kind: request.Command.kind(), Range: "==" + record.Runtime.Version, Progress: request.Progress}
		want.Fits = pythonFits(want.Range)
		if want.Kind == images.Node {
			want.Range = "^" + record.Runtime.Version
			want.Fits = nodeFits(want.Range)
		}
		runtime, err := s.library.Runtime(ctx, want)
		if err == nil || ctx.Err() != nil {
			record.Runtime = runtime
			return record, err
		}
		s.log.Warn("an install lost its runtime, and is made again with the same versions", "package", record.Title, "error", err)
	}
	remade, err := s.install(ctx, &job{request: request, kept: &record, progress: request.Progress})
	if err != nil {
		return install{}, fmt.Errorf("restore the recorded version %s (`dock update` takes the newest): %w", record.Packages[0].Resolved, err)
	}
	return remade, nil
}
