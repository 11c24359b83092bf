package oci

import (
	"fmt"
	"path"

	"github.com/opencontainers/runtime-spec/specs-go"

	"sleevedock/sandbox"
	"sleevedock/sandbox/wire"
)

// newSpec is the whole of a container's confinement.
func newSpec(id string, policy sandbox.Policy, ids idMap, cgroups cgroups) (*specs.Spec, error) {
	spec := &specs.Spec{
		Version:  "1.0.2",
		Hostname: sandbox.Hostname,
		Root:     &specs.Root{Path: rootfsDir, Readonly: true},
		Process: &specs.Process{
			Args:            []string{sandbox.GuestPath},
			Cwd:             "/",
			User:            specs.User{UID: sandbox.UID, GID: sandbox.UID, Umask: new(uint32(0o022))},
			Capabilities:    &specs.LinuxCapabilities{},
			NoNewPrivileges: true,
			Rlimits:         []specs.POSIXRlimit{{Type: "RLIMIT_CORE"}}, // a core file would hold keys
		},
		Mounts:      mounts(policy),
		Annotations: map[string]string{"dock.name": policy.Name},
		Linux: &specs.Linux{
			Namespaces: []specs.LinuxNamespace{
				{Type: specs.UserNamespace}, {Type: specs.MountNamespace}, {Type: specs.PIDNamespace},
				{Type: specs.NetworkNamespace}, {Type: specs.IPCNamespace}, {Type: specs.UTSNamespace},
				{Type: specs.CgroupNamespace},
			},
			UIDMappings: ids.mappings(),
			GIDMappings: ids.mappings(),
			// The guest listens on 53, 80 and 443 with no capability.
			Sysctl:        map[string]string{"net.ipv4.ip_unprivileged_port_start": "0"},
			MaskedPaths:   sandbox.MaskedPaths,
			ReadonlyPaths: sandbox.ReadOnlyPaths,
		},
	}
	cgroups.confine(spec, id, policy.Limits, ids.rootless)
	if len(policy.Addresses) > 0 {
		// This hook runs in the container's namespaces, before privileges are dropped.
		hook := specs.Hook{Path: path.Join(stage, rootfsDir, sandbox.GuestPath), Args: []string{"dock-guest", "addresses"}}
		for _, address := range policy.Addresses {
			hook.Args = append(hook.Args, address.String())
		}
		spec.Hooks = &specs.Hooks{CreateContainer: []specs.Hook{hook}}
	}
	var err error
	spec.Linux.Seccomp, err = sandbox.Seccomp()
	return spec, err
}

var readOnly = []string{"ro", "nosuid", "nodev", "noexec"}

func mounts(policy sandbox.Policy) []specs.Mount {
	all := []specs.Mount{
		{Destination: "/proc", Type: "proc", Source: "proc", Options: []string{"nosuid", "nodev", "noexec"}},
		{Destination: "/dev", Type: "tmpfs", Source: "tmpfs", Options: []string{"nosuid", "noexec", "mode=755", "size=64k"}},
		{Destination: "/dev/pts", Type: "devpts", Source: "devpts", Options: []string{"nosuid", "noexec", "newinstance", "ptmxmode=0666", "mode=0620", "max=64"}},
		{Destination: "/sys", Type: "sysfs", Source: "sysfs", Options: readOnly},
		bind(socketFile, wire.Socket, "ro"),
	}
	for _, scratch := range policy.Limits.Scratch() {
		all = append(all, specs.Mount{Destination: scratch.Path, Type: "tmpfs", Source: "tmpfs", Options: []string{
			"nosuid", "nodev", fmt.Sprint("size=", scratch.Size), fmt.Sprint("uid=", sandbox.UID), fmt.Sprint("gid=", sandbox.UID),
		}})
	}
	for i, mount := range policy.Mounts {
		access := "rw"
		if mount.ReadOnly {
			access = "ro"
		}
		all = append(all, bind(volumeDir(i), mount.Path, access))
	}
	return all
}

func bind(inBundle, destination, access string) specs.Mount {
	return specs.Mount{Destination: destination, Type: "bind", Source: path.Join(stage, inBundle), Options: []string{"bind", "nosuid", "nodev", access}}
}
