package dock

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/docker/go-units"

	"sleevedock/dock/api"
)

const (
	// fastestWrites, in bytes a second, decides how soon the disk is looked at again.
	fastestWrites = 2 << 30
	shortestPause = 50 * time.Millisecond
	longestPause  = 2 * time.Second

	// The ballast is space held for the dock's own state, since a container can
	// take all the rest between two looks.
	ballastFile = "ballast"
	ballastSize = 16 << 20
)

// A diskGuard stops the containers of a workspace that is filling the disk.
type diskGuard struct {
	dock    *Dock
	reserve int64

	// floor is the free space below which the guard acts. It follows a disk that
	// is already low, so that a sleeve can be started again to clear up.
	floor int64
	sizes map[*stack]int64 // each workspace, when it was last measured
}

// run watches the disk until ctx ends.
func (g *diskGuard) run(ctx context.Context) {
	for pause := time.Duration(0); ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		pause = longestPause
		if free, _, err := g.dock.Engine.Space(ctx); err == nil {
			g.look(ctx, free)
			pause = min(max(time.Duration(float64(free-g.floor)/fastestWrites*float64(time.Second)), shortestPause), longestPause)
		}
	}
}

func (g *diskGuard) look(ctx context.Context, free int64) {
	if free < g.floor {
		os.Remove(g.dock.home.path(ballastFile))
		g.stopGrowth(ctx, free)
		g.floor = 0
	}
	g.floor = max(g.floor, min(g.reserve, free*3/4))
	known := make(map[*stack]int64, len(g.sizes))
	for _, s := range g.dock.allStacks() {
		size, measured := g.sizes[s]
		if !measured {
			size, _ = s.workspaceSize(ctx) // if that fails, all of it will count as growth
		}
		known[s] = size
		if free > 2*g.reserve {
			s.halt(nil)
		}
	}
	g.sizes = known
	if free > g.reserve {
		g.holdBallast()
	}
}

// stopGrowth halts the stacks whose workspaces grew the most.
// When next to none is left it halts all, as an open, deleted file cannot be measured.
func (g *diskGuard) stopGrowth(ctx context.Context, free int64) {
	halt := func(s *stack, cause string) {
		s.halt(&api.Error{
			Message: fmt.Sprintf("stopped: %s (%s free)", cause, units.BytesSize(float64(free))),
			Remedy:  "free some space and it starts again, or run `dock apply` to start the sleeve and delete files with `shell`",
		})
	}
	growth, most := map[*stack]int64{}, int64(0)
	for _, s := range g.dock.allStacks() {
		if free <= g.reserve/16 {
			halt(s, "the disk is almost full")
		} else if size, _ := s.workspaceSize(ctx); size > 0 { // beside an error it is a lower bound
			growth[s], g.sizes[s] = size-g.sizes[s], size
			most = max(most, growth[s])
		}
	}
	for s, grown := range growth {
		if grown >= max(most/2, g.floor/16) {
			halt(s, fmt.Sprintf("its workspace grew to %s and is filling the disk", units.BytesSize(float64(g.sizes[s]))))
		}
	}
}

func (g *diskGuard) holdBallast() {
	path := g.dock.home.path(ballastFile)
	if _, err := os.Stat(path); err != nil && os.WriteFile(path, make([]byte, ballastSize), 0o600) != nil {
		os.Remove(path)
	}
}
