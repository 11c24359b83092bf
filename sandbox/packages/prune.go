package packages

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"sleevedock/sandbox"
)

// pruneWait is short because no install starts while Prune waits.
const pruneWait = 10 * time.Second

// Prune removes the packages and images that keep does not need and no sandbox holds, and names
// them for people. It gives up if an install or a Candidate does not end soon.
func (s *Store) Prune(ctx context.Context, keep []Request) (removed []string, err error) {
	waiting, cancel := context.WithTimeout(ctx, pruneWait)
	defer cancel()
	if s.unrecorded.Acquire(waiting, allWork) != nil {
		return nil, errors.New("an install or update is under way: prune when it is done")
	}
	defer s.unrecorded.Release(allWork)

	// Records go first, so that a kill never leaves one that names half a volume.
	dropped := s.records.Records()
	for _, request := range keep {
		delete(dropped, request.Key())
	}
	for key := range dropped {
		if err := s.records.Forget(key); err != nil {
			return nil, err
		}
	}
	if removed, err = s.pruneVolumes(ctx, slices.Collect(maps.Values(dropped))); err != nil {
		return removed, err
	}
	var needed []string
	for _, record := range s.records.Records() {
		needed = append(needed, record.Runtime.Image)
	}
	images, err := s.library.Prune(ctx, needed)
	return append(removed, images...), err
}

// pruneVolumes removes the volumes that no record names.
func (s *Store) pruneVolumes(ctx context.Context, dropped []install) (removed []string, err error) {
	volumes, err := s.engine.Volumes(ctx)
	if err != nil {
		return nil, err
	}
	kept := slices.Collect(maps.Values(s.records.Records()))
	for _, volume := range volumes {
		names := func(record install) bool { return record.Volume == volume }
		if !strings.HasPrefix(volume, volumePrefix) || slices.ContainsFunc(kept, names) {
			continue
		}
		title := "a replaced install"
		if i := slices.IndexFunc(dropped, names); i >= 0 {
			title = dropped[i].Title
		}
		if err := s.engine.RemoveVolume(ctx, volume); err == nil {
			removed = append(removed, title)
		} else if !errors.Is(err, sandbox.ErrInUse) {
			return removed, err
		}
	}
	slices.Sort(removed)
	return removed, nil
}
