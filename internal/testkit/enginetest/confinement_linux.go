package enginetest

import (
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"sleevedock/sandbox"
)

func testConfinement(t *testing.T, r rig) {
	t.Run("the probe passes and leaves no image", func(t *testing.T) {
		before, err := r.engine.Images(t.Context())
		must(t, err)
		must(t, sandbox.Probe(t.Context(), r.engine))
		if after, err := r.engine.Images(t.Context()); err != nil || len(after) != len(before) {
			t.Errorf("the images were %v and are %v, error %v", before, after, err)
		}
	})
	t.Run("the root is read-only", func(t *testing.T) { r.fails(t, "read-only", "write", "/open/file", "1") })
	t.Run("the machine's files are absent", func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "file")
		must(t, os.WriteFile(path, nil, 0o644))
		r.fails(t, "no such file", "read", path)
	})
	t.Run("the guest is closed to the program", func(t *testing.T) { r.fails(t, "permission denied", "read", "/proc/1/environ") })
	t.Run("no namespace can be made", func(t *testing.T) { r.fails(t, "not permitted", "unshare") })
	t.Run("keyrings are refused", func(t *testing.T) { r.fails(t, "not permitted", "keyring") })
	t.Run("the kernel's details are masked", func(t *testing.T) { r.prints(t, "", "read", "/proc/interrupts") })
	t.Run("the user has a name", func(t *testing.T) { r.prints(t, sandbox.EtcFiles()["passwd"], "read", "/etc/passwd") })
}

// lacks reports whether the engine says, with a cause and a remedy, that it cannot enforce limit.
func (r rig) lacks(t *testing.T, limit string) bool {
	for _, shortfall := range r.engine.Shortfalls() {
		if shortfall.Name == limit {
			if shortfall.Level != sandbox.Weak || shortfall.Detail == "" || shortfall.Remedy == "" {
				t.Errorf("an incomplete shortfall: %+v", shortfall)
			}
			return true
		}
	}
	return false
}

// A limit either holds or is a shortfall, and never both. The subject forks and
// allocates only once it has seen the limit for itself.
func testLimits(t *testing.T, r rig) {
	const memory, pids = 64 << 20, 64
	r.policy.Limits = sandbox.Limits{Memory: memory, CPUs: 0.5, Pids: pids}
	t.Run("memory", func(t *testing.T) {
		if r.lacks(t, sandbox.MemoryLimit) {
			r.fails(t, "none of", "allocate", strconv.Itoa(memory))
			return
		}
		_, stderr, err := r.run(t, "allocate", strconv.Itoa(memory))
		t.Log(stderr)
		wantExit(t, err, sandbox.ExitError{Code: 137, Signal: syscall.SIGKILL, OutOfMemory: true})
	})
	t.Run("CPU", func(t *testing.T) {
		v1, _, _ := r.run(t, "read", "/sys/fs/cgroup/cpu/cpu.cfs_quota_us")
		v2, _, _ := r.run(t, "read", "/sys/fs/cgroup/cpu.max")
		if set := v1 == "50000\n" || v2 == "50000 100000\n"; set == r.lacks(t, sandbox.CPULimit) {
			t.Errorf("the quota is %q, and the shortfalls are %v", v1+v2, r.engine.Shortfalls())
		}
	})
	t.Run("the guest works at the process limit", func(t *testing.T) {
		r := r
		r.program.Network = newNetwork(t)
		r.prints(t, "", "crowd", strconv.Itoa(pids), "allowed.test:443")
	})
	t.Run("scratch folders fill up before memory does", func(t *testing.T) {
		for _, scratch := range r.policy.Limits.Scratch() {
			r.prints(t, "", "write", scratch.Path+"/file", strconv.FormatInt(scratch.Size, 10))
			r.fails(t, "no space left", "write", scratch.Path+"/file", strconv.FormatInt(scratch.Size+1, 10))
		}
	})
}
