package oci

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path"
	"runtime"
	"strconv"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"sleevedock/sandbox"
)

// cgroups says where containers' cgroups go, and what they can limit.
type cgroups struct {
	usable                  bool
	parent                  string // empty on cgroup v1: under the dock's own
	memory, swap, cpu, pids bool
	cause, remedy           string // of any of memory, cpu and pids that is false
}

const (
	// ownLeaf is where the dock moves within a cgroup that is its alone.
	ownLeaf = "dock"

	delegateRemedy = "run the dock as a service (dock service install), or under: systemd-run --user --scope -p Delegate=yes"
)

func findCgroups(rootless bool) cgroups {
	if exists(cgroupRoot, "cgroup.controllers") {
		return findV2(cgroupRoot, ownCgroup())
	}
	if rootless {
		return cgroups{
			cause:  "the machine has cgroup v1, on which only root can set limits",
			remedy: "run the dock as root, or boot with systemd.unified_cgroup_hierarchy=1",
		}
	}
	return cgroups{
		usable: true,
		memory: exists(cgroupRoot, "memory/memory.limit_in_bytes"),
		swap:   exists(cgroupRoot, "memory/memory.memsw.limit_in_bytes"),
		cpu:    exists(cgroupRoot, "cpu/cpu.cfs_quota_us"),
		pids:   exists(cgroupRoot, "pids/cgroup.procs"),
		cause:  "its cgroup controller is not mounted under " + cgroupRoot,
		remedy: "mount the controller, or boot with systemd.unified_cgroup_hierarchy=1",
	}
}

func ownCgroup() string {
	for line := range strings.Lines(read("/proc/self/cgroup")) {
		if own, ok := strings.CutPrefix(line, "0::"); ok {
			return strings.TrimSpace(own)
		}
	}
	return "/"
}

// findV2 puts containers beside the dock, because a cgroup that holds processes
// cannot limit the memory of cgroups below it. A dock that has a cgroup to itself,
// as a service does, first moves one level down, which keeps its containers
// within what was delegated.
func findV2(root, own string) cgroups {
	parent, me := path.Dir(own), strconv.Itoa(os.Getpid())
	if leaf := path.Join(root, own, ownLeaf); path.Base(own) != ownLeaf && read(root, own, "cgroup.procs") == me {
		if os.MkdirAll(leaf, 0o755) == nil && write(me, leaf, "cgroup.procs") == nil {
			parent = own
		}
	}
	found, err := tryParent(root, parent)
	found.cause = fmt.Sprintf("the cgroup %s has not been given that controller", parent)
	found.remedy = "set Delegate=yes on the dock's service, and take any cgroup_disable off the kernel's command line"
	// Below a user's own systemd, that is what holds controllers back.
	if strings.Contains(own, "/user@") {
		found.remedy = `as root, run "systemctl edit user@.service", set Delegate=cpu memory pids under [Service], and log in again`
	}
	if err != nil {
		found.cause, found.remedy = fmt.Sprintf("the dock cannot make cgroups in %s: %v", parent, err), delegateRemedy
	}
	return found
}

// tryParent makes a cgroup as runc would, and sees which limits it has.
func tryParent(root, parent string) (cgroups, error) {
	// Moving a process takes this file of the cgroup above both its ends.
	if err := unix.Access(path.Join(root, parent, "cgroup.procs"), unix.W_OK); err != nil {
		return cgroups{}, err
	}
	// Only the machine's root cgroup has no type, and is exempt.
	if exists(root, parent, "cgroup.type") && read(root, parent, "cgroup.procs") != "" {
		return cgroups{}, errors.New("it holds other processes")
	}
	dir := root
	for name := range strings.SplitSeq(parent, "/") {
		dir = path.Join(dir, name)
		for _, controller := range []string{"+memory", "+cpu", "+pids"} {
			_ = write(controller, dir, "cgroup.subtree_control") // the trial shows what came of it
		}
	}
	trial := path.Join(dir, "dock-trial-"+rand.Text())
	if err := os.Mkdir(trial, 0o755); err != nil {
		return cgroups{}, err
	}
	defer os.Remove(trial)
	return cgroups{
		usable: true, parent: parent,
		memory: exists(trial, "memory.max"), swap: exists(trial, "memory.swap.max"),
		cpu: exists(trial, "cpu.max"), pids: exists(trial, "pids.max"),
	}, nil
}

// shortfalls leaves processes out where an rlimit bounds them.
func (c cgroups) shortfalls() (all []sandbox.Finding) {
	for _, limit := range []struct {
		name     string
		enforced bool
	}{{sandbox.MemoryLimit, c.memory}, {sandbox.CPULimit, c.cpu}, {sandbox.ProcessLimit, c.pids || kernelAtLeast(rootlessKernel)}} {
		if !limit.enforced {
			all = append(all, sandbox.Finding{Name: limit.name, Level: sandbox.Weak, Detail: "not enforced: " + c.cause, Remedy: c.remedy})
		}
	}
	if hasSwap := strings.Contains(read("/proc/swaps"), "\n"); c.memory && !c.swap && hasSwap {
		all = append(all, sandbox.Finding{
			Name: sandbox.SwapLimit, Level: sandbox.Weak,
			Detail: "not enforced: the kernel does not count swap, so a sandbox can use it past its memory limit",
			Remedy: "boot with swapaccount=1, or turn swap off",
		})
	}
	return all
}

// confine adds to spec each limit that can be enforced. runc fails on any other.
func (c cgroups) confine(spec *specs.Spec, id string, limits sandbox.Limits, rootless bool) {
	if !c.pids && kernelAtLeast(rootlessKernel) {
		pids := uint64(limits.Pids)
		spec.Process.Rlimits = append(spec.Process.Rlimits, specs.POSIXRlimit{Type: "RLIMIT_NPROC", Soft: pids, Hard: pids})
	}
	if !c.usable {
		return // runc goes on without a cgroup only if it is given no path
	}
	resources := &specs.LinuxResources{}
	// One level, so no parent is left to remove.
	spec.Linux.CgroupsPath, spec.Linux.Resources = path.Join(c.parent, id), resources
	// Node, Go and Java size their heaps and pools by the limits they read here.
	spec.Mounts = append(spec.Mounts, specs.Mount{Destination: "/sys/fs/cgroup", Type: "cgroup", Source: "cgroup", Options: readOnly})
	if !rootless { // only root can filter devices; in a user namespace none can be made
		resources.Devices = []specs.LinuxDeviceCgroup{{Allow: false, Access: "rwm"}} // runc adds null, zero, random and the like
	}
	switch {
	case c.memory && c.swap:
		resources.Memory = &specs.LinuxMemory{Limit: &limits.Memory, Swap: &limits.Memory} // memory and swap together
	case c.memory:
		resources.Memory = &specs.LinuxMemory{Limit: &limits.Memory, Swappiness: new(uint64(0))} // only v1 has swappiness
	}
	if c.cpu {
		const period = 100_000 // microseconds
		resources.CPU = &specs.LinuxCPU{Period: new(uint64(period)), Quota: new(int64(min(limits.CPUs, float64(runtime.NumCPU())) * period))}
	}
	if c.pids {
		resources.Pids = &specs.LinuxPids{Limit: new(int64(limits.Pids))}
	}
}

func exists(names ...string) bool {
	_, err := os.Stat(path.Join(names...))
	return err == nil
}

// read returns one of the kernel's small files, or nothing if it is absent.
func read(names ...string) string {
	text, _ := os.ReadFile(path.Join(names...))
	return strings.TrimSpace(string(text))
}

func write(text string, names ...string) error {
	return os.WriteFile(path.Join(names...), []byte(text), 0o644)
}
