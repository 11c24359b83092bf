// Package sandbox runs a program in a locked-down container.
//
// A [Policy] says what the container holds, an [Engine] makes it, and [Start]
// runs a [Program] in it:
//
//	box, err := sandbox.Start(ctx, engine, policy, program)
//	if err != nil { ... }
//	defer box.Close()
//	// Write to box for the program's stdin; read from it for its stdout.
//
// Every container has a read-only root, a user with no privileges, and no
// network interface but loopback. Its first process is dock-guest, which gets
// the program and its environment over a stream, so that neither is ever in a
// file or known to the engine. Nothing that comes out of a container is trusted.
package sandbox

import (
	"cmp"
	"fmt"
	"net/netip"
	"path"
	"regexp"

	"sleevedock/sandbox/wire"
)

// What a program finds in every container, on any engine.
const (
	GuestPath = "/.dock/guest"
	Home      = wire.Home
	Workspace = "/workspace" // where a stack's volume is mounted, if it is
	UID       = wire.UID     // also the group's id
	Hostname  = "sandbox"
)

// A Policy describes a container. It names no path on the machine.
type Policy struct {
	Name   string // for people: "triage/memory"
	Image  string // an imported image's id
	Mounts []Mount
	Limits Limits
	// Addresses are added to the container's loopback interface, by running
	// "dock-guest addresses IP...". [Start] fills them in from the program's Network.
	Addresses []netip.Addr
}

// A Mount puts a volume at a path, which need not exist in the image.
// The volume is made on first use, owned by the sandbox's user.
type Mount struct {
	Volume   string
	Path     string
	ReadOnly bool
}

// Limits bound a whole container, the guest included.
// [Start] takes a zero field from [DefaultLimits].
type Limits struct {
	Memory int64 // bytes, counting swap and the files in [Limits.Scratch]
	CPUs   float64
	Pids   int // processes and threads
}

var (
	// DefaultLimits apply where a Policy gives none.
	DefaultLimits = Limits{Memory: 1 << 30, CPUs: 1, Pids: 256}
	// MinLimits are the least in which the guest and a small program can start.
	MinLimits = Limits{Memory: 16 << 20, CPUs: 0.01, Pids: 32}
)

func (l Limits) orDefault() Limits {
	return Limits{
		Memory: cmp.Or(l.Memory, DefaultLimits.Memory),
		CPUs:   cmp.Or(l.CPUs, DefaultLimits.CPUs),
		Pids:   cmp.Or(l.Pids, DefaultLimits.Pids),
	}
}

// A Scratch is a writable, executable folder in memory that ends with its container.
type Scratch struct {
	Path string
	Size int64
}

// Scratch lists a container's scratch folders. Together they are smaller than
// its memory, so filling one is a full disk and not a kill.
func (l Limits) Scratch() []Scratch {
	return []Scratch{{"/tmp", l.Memory / 2}, {Home, l.Memory / 4}, {"/dev/shm", l.Memory / 8}}
}

// Check reports why no engine could apply the policy.
func (p Policy) Check() error {
	if err := CheckName(p.Image); err != nil {
		return fmt.Errorf("image: %w", err)
	}
	for _, m := range p.Mounts {
		if err := CheckName(m.Volume); err != nil {
			return fmt.Errorf("volume: %w", err)
		}
		if !path.IsAbs(m.Path) || path.Clean(m.Path) != m.Path || reservedPath.MatchString(m.Path) {
			return fmt.Errorf("a volume cannot be mounted at %q: use a clean absolute path of its own, such as %s", m.Path, Workspace)
		}
	}
	switch l := p.Limits; {
	case l.Memory < MinLimits.Memory:
		return fmt.Errorf("a memory limit of %d bytes is too low: allow at least %d MiB", l.Memory, MinLimits.Memory>>20)
	case !(l.CPUs >= MinLimits.CPUs): // NaN too
		return fmt.Errorf("a limit of %v CPUs is too low: allow at least %v", l.CPUs, MinLimits.CPUs)
	case l.Pids < MinLimits.Pids:
		return fmt.Errorf("a limit of %d processes is too low: allow at least %d", l.Pids, MinLimits.Pids)
	}
	return nil
}

var (
	validName    = regexp.MustCompile(`^[a-z0-9][a-z0-9_.-]{0,199}$`)
	reservedPath = regexp.MustCompile(`^/$|^/(\.dock|dev|etc|proc|sys)(/|$)`)
)

// CheckName reports whether name can be a volume's name or an image's id.
func CheckName(name string) error {
	if !validName.MatchString(name) {
		return fmt.Errorf("%q is not a valid name: use up to 200 of a-z, 0-9, _, . and -, starting with a letter or digit", name)
	}
	return nil
}

// EtcFiles returns, by name, the files that an engine lays over an image's /etc
// so that the user has a name and lookups go to the guest.
func EtcFiles() map[string]string {
	return map[string]string{
		"passwd":        fmt.Sprintf("root:x:0:0::/root:/bin/sh\nsandbox:x:%d:%d::%s:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n", UID, UID, Home),
		"group":         fmt.Sprintf("root:x:0:\nsandbox:x:%d:\nnogroup:x:65534:\n", UID),
		"hosts":         "127.0.0.1 localhost " + Hostname + "\n::1 localhost\n",
		"resolv.conf":   "nameserver " + wire.Resolver + "\n",
		"nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
	}
}
