package oci

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"sleevedock/sandbox"
)

const cgroupRoot = "/sys/fs/cgroup"

// OutOfMemory implements [sandbox.Container].
func (c *container) OutOfMemory() bool {
	if !c.engine.cgroups.memory {
		return false
	}
	// No command of runc's gives the count of kills, or the cgroup that holds it.
	var state struct {
		Cgroups map[string]string `json:"cgroup_paths"`
	}
	data, err := os.ReadFile(c.engine.path(runcDir, c.id, "state.json"))
	if err != nil || json.Unmarshal(data, &state) != nil {
		return false
	}
	counters := filepath.Join(state.Cgroups[""], "memory.events")
	if v1, ok := state.Cgroups["memory"]; ok {
		counters = filepath.Join(v1, "memory.oom_control")
	}
	killed, _ := sandbox.OOMKilled(counters)
	return killed
}

// removeCgroups removes those of the containers ids, wherever they are. A runc
// that is killed early has made them and recorded nothing.
func removeCgroups(ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	var failures []error
	err := filepath.WalkDir(cgroupRoot, func(path string, entry fs.DirEntry, err error) error {
		// Other programs' cgroups come and go during the walk.
		if err == nil && entry.IsDir() && slices.Contains(ids, entry.Name()) {
			failures = append(failures, os.Remove(path))
			return fs.SkipDir
		}
		return nil
	})
	return errors.Join(append(failures, err)...)
}
