package docker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/docker/docker/api/types"
	"github.com/docker/docker/api/types/system"
	"github.com/docker/docker/api/types/versions"
	"github.com/docker/docker/client"

	"sleevedock/sandbox"
)

const (
	oldestAPI      = "1.41" // Docker 20.10, the first with cgroup namespaces
	connectTimeout = 20 * time.Second
)

// usualSockets lists a user's own daemon before the machine's, and Docker before Podman.
func usualSockets() (paths []string) {
	for _, name := range []string{"docker.sock", "podman/podman.sock"} {
		if dir := os.Getenv("XDG_RUNTIME_DIR"); dir != "" {
			paths = append(paths, filepath.Join(dir, name))
		}
		paths = append(paths, filepath.Join("/run", name))
	}
	return paths
}

// chooseHost takes the first socket that exists even if it does not answer:
// another daemon would not have the workspaces.
func chooseHost(host string, sockets []string) (string, error) {
	if host != "" {
		if !strings.HasPrefix(host, "unix:///") {
			// The rest of the address may hold a password.
			return "", errors.New("DOCKER_HOST is not a local socket, and sandboxes must run on the dock's own machine, not over tcp or ssh: unset it, or set it to unix:///path/to/docker.sock")
		}
		return host, nil
	}
	for _, path := range sockets {
		if _, err := os.Stat(path); err == nil {
			return "unix://" + path, nil
		}
	}
	return "", fmt.Errorf("no Docker or Podman socket is at %s: start the daemon, or name its socket in DOCKER_HOST", strings.Join(sockets, ", "))
}

// A daemon is a connection to one, and what it said of itself.
type daemon struct {
	client *client.Client
	info   system.Info
	podman bool
}

func connect(ctx context.Context, host string) (daemon, error) {
	host, err := chooseHost(cmp.Or(host, os.Getenv(client.EnvOverrideHost)), usualSockets())
	if err != nil {
		return daemon{}, err
	}
	var d daemon
	if d.client, err = client.NewClientWithOpts(client.WithHost(host), client.WithAPIVersionNegotiation()); err != nil {
		return daemon{}, fmt.Errorf("the daemon at %s: %w", host, err)
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	version, err := d.client.ServerVersion(ctx)
	if err == nil {
		d.podman = slices.ContainsFunc(version.Components, func(c types.ComponentVersion) bool { return c.Name == "Podman Engine" })
		d.info, err = d.client.Info(ctx)
	}
	switch {
	case errors.Is(err, fs.ErrPermission):
		err = errors.New("this user may not open its socket: join the docker group, or run a rootless daemon")
	case client.IsErrConnectionFailed(err), errors.Is(err, context.DeadlineExceeded):
		err = errors.New("it does not answer: start it, or name another socket in DOCKER_HOST")
	case err != nil:
	case versions.LessThan(d.client.ClientVersion(), oldestAPI):
		err = fmt.Errorf("version %s is too old: install Docker 20.10, Podman 4 or later", d.info.ServerVersion)
	case d.info.OperatingSystem == "Docker Desktop":
		err = errors.New("it is Docker Desktop, whose virtual machine cannot reach the dock's sockets: use Docker Engine, Podman or the oci engine")
	}
	if err != nil {
		return daemon{}, errors.Join(fmt.Errorf("the daemon at %s: %w", host, err), d.client.Close())
	}
	return d, nil
}

// Diagnose checks the daemon that [New] would use. It starts no container.
func Diagnose(ctx context.Context) []sandbox.Finding {
	d, err := connect(ctx, "")
	if err != nil {
		return []sandbox.Finding{{
			Name: "docker daemon", Level: sandbox.Broken, Detail: err.Error(),
			Remedy: "the docker engine needs Docker 20.10 or Podman 4, or later, on this machine",
		}}
	}
	defer d.client.Close()
	found := sandbox.Finding{
		Name: "docker daemon", Level: sandbox.Fine,
		Detail: fmt.Sprintf("version %s at %s, API %s", d.info.ServerVersion, d.client.DaemonHost(), d.client.ClientVersion()),
	}
	return append([]sandbox.Finding{found}, shortfalls(d.info)...)
}

func hasSecurity(info system.Info, name string) bool {
	return slices.ContainsFunc(info.SecurityOptions, func(option string) bool {
		return slices.Contains(strings.Split(option, ","), "name="+name)
	})
}

func shortfalls(info system.Info) (findings []sandbox.Finding) {
	add := func(name string, level sandbox.Level, detail, remedy string) {
		findings = append(findings, sandbox.Finding{Name: name, Level: level, Detail: detail, Remedy: remedy})
	}
	for _, limit := range []struct {
		name, controller string
		enforced         bool
	}{{sandbox.MemoryLimit, "memory", info.MemoryLimit}, {sandbox.CPULimit, "cpu", info.CPUCfsQuota}, {sandbox.ProcessLimit, "pids", info.PidsLimit}} {
		remedy := "turn on the kernel's " + limit.controller + " cgroup controller"
		if hasSecurity(info, "rootless") {
			remedy = "use cgroup v2, and set Delegate=cpu memory pids in a systemd drop-in for user@.service"
		}
		if !limit.enforced {
			add(limit.name, sandbox.Weak, "not enforced: the daemon has no "+limit.controller+" cgroup controller", remedy)
		}
	}
	if info.MemoryLimit && !info.SwapLimit {
		add(sandbox.SwapLimit, sandbox.Weak, "swap does not count toward a sandbox's memory limit", "boot with swapaccount=1, or turn swap off")
	}
	if !hasSecurity(info, "seccomp") {
		add("seccomp", sandbox.Broken, "the daemon cannot filter system calls", "install a build of the daemon, and a kernel, with seccomp")
	}
	if hasSecurity(info, "selinux") {
		add("SELinux", sandbox.Weak, "sandboxes run without a container label, which would bar them from the dock's socket", "nothing is needed; the rest of their confinement holds")
	}
	return findings
}
