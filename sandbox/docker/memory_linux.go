package docker

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"sleevedock/sandbox"
)

// endDelay is how long the daemon may take to notice that a guest has died.
const endDelay = 5 * time.Second

// OutOfMemory implements [sandbox.Container]. A daemon hears of a kill late,
// and some report it only once the whole container has ended, so the kernel's
// own count is read for as long as there is one.
func (c *container) OutOfMemory() bool {
	ctx, cancel := context.WithTimeout(context.Background(), endDelay)
	defer cancel()
	if state, err := c.state(ctx); err == nil && state.Running {
		if killed, err := cgroupKilled(state.Pid, c.id); err == nil {
			return killed
		}
	}
	select {
	case <-c.ended:
		exit, ok := errors.AsType[*sandbox.ExitError](c.failure)
		return ok && exit.OutOfMemory
	case <-ctx.Done():
		// The guest lives, in a cgroup that the dock cannot see.
		ctx, cancel := context.WithTimeout(context.Background(), endDelay)
		defer cancel()
		state, err := c.state(ctx)
		return err == nil && state.OOMKilled
	}
}

// cgroupKilled reads the count of kills in the cgroup of pid, if that is the container id's.
func cgroupKilled(pid int, id string) (bool, error) {
	cgroups, err := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", pid))
	if err != nil {
		return false, err
	}
	for line := range strings.Lines(string(cgroups)) {
		var counters string
		if line = strings.TrimSpace(line); !strings.Contains(line, id) {
			continue
		} else if _, v1, ok := strings.Cut(line, ":memory:"); ok {
			counters = filepath.Join("memory", v1, "memory.oom_control")
		} else if v2, ok := strings.CutPrefix(line, "0::"); ok {
			counters = filepath.Join(v2, "memory.events")
		} else {
			continue
		}
		return sandbox.OOMKilled(filepath.Join("/sys/fs/cgroup", counters))
	}
	return false, errors.New("the process is not in the container's cgroup")
}
