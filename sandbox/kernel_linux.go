package sandbox

import (
	"fmt"
	"os"
	"regexp"

	"github.com/moby/profiles/seccomp"
	"github.com/opencontainers/runtime-spec/specs-go"
)

// The parts of the kernel that every engine hides from a container, or keeps it from changing.
var (
	MaskedPaths = []string{
		"/proc/acpi", "/proc/asound", "/proc/interrupts", "/proc/kcore", "/proc/keys",
		"/proc/latency_stats", "/proc/sched_debug", "/proc/scsi", "/proc/timer_list",
		"/proc/timer_stats", "/sys/devices/virtual/powercap", "/sys/firmware", "/dev/mqueue",
	}
	ReadOnlyPaths = []string{"/proc/bus", "/proc/fs", "/proc/irq", "/proc/sys", "/proc/sysrq-trigger"}
)

// Seccomp returns Moby's default filter for a process with no capabilities.
func Seccomp() (*specs.LinuxSeccomp, error) {
	filter, err := seccomp.GetDefaultProfile(&specs.Spec{Process: &specs.Process{Capabilities: &specs.LinuxCapabilities{}}})
	if err != nil {
		return nil, fmt.Errorf("the seccomp profile: %w", err)
	}
	// Only the machine's own system calls: the 32-bit ones are more kernel to
	// attack, and compiling their filters slows every start.
	filter.Architectures = nil
	return filter, nil
}

var someOOMKill = regexp.MustCompile(`(?m)^oom_kill [1-9]`)

// OOMKilled reads a cgroup's memory.events or memory.oom_control.
func OOMKilled(counters string) (bool, error) {
	data, err := os.ReadFile(counters)
	return someOOMKill.Match(data), err
}
