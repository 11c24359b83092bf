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
	// measureTime bounds how long the guard looks at a workspace and not at the disk.
	measureTime = 10 * time.Second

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
	floor    int64
	measured map[*stack]measurement
}

// A measurement is the size of a workspace, and the free space at that time.
type measurement struct{ size, free int64 }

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
	known := make(map[*stack]measurement, len(g.measured))
	for _, s := range g.dock.allStacks() {
		last, measured := g.measured[s]
		if !measured {
			last = measure(ctx, s, free)
		}
		known[s] = last
		if free > 2*g.reserve {
			s.halt(nil)
		}
	}
	g.measured = known
	if free > g.reserve {
		g.holdBallast()
	}
}

func measure(ctx context.Context, s *stack, free int64) measurement {
	ctx, cancel := context.WithTimeout(ctx, measureTime)
	defer cancel()
	size, _ := s.workspaceSize(ctx) // beside an error it is a lower bound
	return measurement{size, free}
}

// stopGrowth halts each stack whose workspace took a quarter or more of the space
// lost since it was measured. When next to none is left it halts all, as a file
// that is open and deleted cannot be measured.
func (g *diskGuard) stopGrowth(ctx context.Context, free int64) {
	for _, s := range g.dock.allStacks() {
		cause := "the disk is almost full"
		if free > g.reserve/16 {
			before, now := g.measured[s], measure(ctx, s, free)
			g.measured[s] = now
			if now.size-before.size < max(before.free-free, g.floor/4)/4 {
				continue
			}
			cause = fmt.Sprintf("its workspace grew to %s and is filling the disk", units.BytesSize(float64(now.size)))
		}
		s.halt(&api.Error{
			Message: fmt.Sprintf("stopped: %s (%s free)", cause, units.BytesSize(float64(free))),
			Remedy:  "free some space and it starts again, or run `dock apply` to start the sleeve and delete files with `shell`",
		})
	}
}

func (g *diskGuard) holdBallast() {
	path := g.dock.home.path(ballastFile)
	if _, err := os.Stat(path); err != nil && os.WriteFile(path, make([]byte, ballastSize), 0o600) != nil {
		os.Remove(path)
	}
}
