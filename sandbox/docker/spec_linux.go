package docker

import (
	"encoding/json"
	"fmt"
	"strings"

	api "github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"
	"golang.org/x/sys/unix"

	"sleevedock/sandbox"
	"sleevedock/sandbox/wire"
)

// A spec is what the daemon is told of a container, and so all that it can show.
type spec struct {
	*api.Config
	host *api.HostConfig
}

// confined is what every container starts from. It spells out each setting
// that a daemon's own defaults could weaken.
func (c *container) confined(image string, limits sandbox.Limits) spec {
	e := c.engine
	labels := e.labels("")
	labels[homeLabel] = e.dir
	return spec{
		&api.Config{
			Image:           image,
			Entrypoint:      []string{sandbox.GuestPath},
			User:            fmt.Sprintf("%d:%[1]d", sandbox.UID),
			WorkingDir:      "/",
			Labels:          labels,
			NetworkDisabled: true, // spares the daemon a network sandbox of its own
			Healthcheck:     &api.HealthConfig{Test: []string{"NONE"}},
			StopSignal:      "SIGKILL", // the guest drops SIGTERM, and would hold a daemon's shutdown up
		},
		&api.HostConfig{
			ReadonlyRootfs: true,
			CapDrop:        []string{"ALL"},
			SecurityOpt:    append(e.filters(), "no-new-privileges", "label=disable"),
			NetworkMode:    "none",
			IpcMode:        api.IPCModePrivate,
			CgroupnsMode:   api.CgroupnsModePrivate,
			Init:           new(false),
			LogConfig:      api.LogConfig{Type: "none"},
			RestartPolicy:  api.RestartPolicy{Name: api.RestartPolicyDisabled},
			Resources:      e.resources(limits),
			Mounts:         []mount.Mount{bind(c.path(guestFile), sandbox.GuestPath)},
			MaskedPaths:    sandbox.MaskedPaths,
			ReadonlyPaths:  sandbox.ReadOnlyPaths,
		},
	}
}

// filters are the security options that Docker and Podman spell differently.
func (e *Engine) filters() []string {
	if e.podman { // it takes the profile's path, and ignores MaskedPaths
		return []string{"seccomp=" + e.path(seccompFile), "mask=" + strings.Join(sandbox.MaskedPaths, ":")}
	}
	return []string{"seccomp=" + e.seccomp}
}

// sandboxSpec is the container that a policy describes.
func (c *container) sandboxSpec(policy sandbox.Policy) spec {
	e := c.engine
	s := c.confined(e.imageRef(policy.Image), policy.Limits)
	s.Hostname = sandbox.Hostname
	s.Labels[nameLabel] = policy.Name
	// The guest listens on 53, 80 and 443 with no capability.
	s.host.Sysctls = map[string]string{"net.ipv4.ip_unprivileged_port_start": "0"}
	s.host.Tmpfs = map[string]string{}
	owned := fmt.Sprintf("uid=%d,gid=%[1]d", sandbox.UID)
	if e.podman {
		owned = "U,notmpcopyup" // the container's user, and not filled from the image
		// It would add writable ones of no set size.
		s.host.Tmpfs["/run"], s.host.Tmpfs["/var/tmp"] = "ro", "ro"
	}
	for _, scratch := range policy.Limits.Scratch() {
		s.host.Tmpfs[scratch.Path] = fmt.Sprintf("exec,nosuid,nodev,size=%d,%s", scratch.Size, owned)
	}
	s.host.Mounts = append(s.host.Mounts, bind(c.path(socketFile), wire.Socket))
	for name := range sandbox.EtcFiles() {
		s.host.Mounts = append(s.host.Mounts, bind(e.path(name), "/etc/"+name))
	}
	for _, m := range policy.Mounts {
		access := "rw"
		if m.ReadOnly {
			access = "ro"
		}
		// Podman heeds nocopy only in this form.
		s.host.Binds = append(s.host.Binds, e.qualified(m.Volume)+":"+m.Path+":nocopy,"+access)
	}
	return s
}

func bind(source, target string) mount.Mount {
	return mount.Mount{Type: mount.TypeBind, Source: source, Target: target, ReadOnly: true}
}

// resources leaves out the limits that [Engine.Shortfalls] reports, which some daemons refuse.
func (e *Engine) resources(limits sandbox.Limits) api.Resources {
	const period = 100_000 // microseconds

	r := api.Resources{Ulimits: []*api.Ulimit{{Name: "core"}}} // a core file would hold keys
	if e.podman {
		// Its own defaults can be more than it is allowed to set.
		for name, resource := range map[string]int{"nofile": unix.RLIMIT_NOFILE, "nproc": unix.RLIMIT_NPROC} {
			var own unix.Rlimit
			_ = unix.Getrlimit(resource, &own) // fails only for an unknown resource
			most := int64(min(own.Max, 1<<15)) // it lowers its own nproc to the kernel's pid_max
			r.Ulimits = append(r.Ulimits, &api.Ulimit{Name: name, Soft: most, Hard: most})
		}
	}
	if e.info.MemoryLimit {
		r.Memory = limits.Memory
		if e.info.SwapLimit {
			r.MemorySwap = limits.Memory // memory and swap together
		}
	}
	if e.info.CPUCfsQuota {
		r.CPUPeriod, r.CPUQuota = period, int64(min(limits.CPUs, float64(e.info.NCPU))*period)
	}
	if e.info.PidsLimit {
		r.PidsLimit = new(int64(limits.Pids))
	}
	return r
}

func seccompProfile() (string, error) {
	filter, err := sandbox.Seccomp()
	if err != nil {
		return "", err
	}
	profile, err := json.Marshal(filter)
	return string(profile), err
}
