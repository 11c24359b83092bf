package oci

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"sleevedock/sandbox"
)

var (
	// oldestKernel is the first with pidfd_open.
	oldestKernel = []int{5, 3}
	// rootlessKernel counts RLIMIT_NPROC for each user namespace, and lets one mount overlays.
	rootlessKernel = []int{5, 14}
)

const (
	mapToolsRemedy    = "install the uidmap package (on Fedora and RHEL, shadow-utils), and do not run the dock with NoNewPrivileges"
	subordinateRemedy = "as root, give the user a range that no one else in /etc/subuid has: usermod --add-subuids 1000000-1065535 --add-subgids 1000000-1065535 USER"
)

// Diagnose checks what the engine needs of the machine, for the calling user.
// It starts no container: [sandbox.Probe] is the last word.
func Diagnose(ctx context.Context) []sandbox.Finding {
	ids, all := prerequisites(ctx)
	limits := findCgroups(ids.rootless).shortfalls()
	if len(limits) == 0 {
		limits = append(limits, fine("cgroups", "memory, CPU and process limits can be enforced"))
	}
	return slices.Concat(all, limits, []sandbox.Finding{checkSELinux(read("/sys/fs/selinux/enforce"))})
}

// prerequisites are the checks without which no container starts.
func prerequisites(ctx context.Context) (idMap, []sandbox.Finding) {
	rootless := os.Geteuid() != 0
	all := []sandbox.Finding{checkRunc(ctx), checkKernel(rootless)}
	ids, err := newIDMap()
	if rootless {
		tools := checkMapTools()
		if err != nil {
			return idMap{rootless: true}, append(all, tools, broken("subordinate ids", err, subordinateRemedy))
		}
		all = append(all, tools, fine("subordinate ids", fmt.Sprintf("sandboxes run as user %d", ids.subUID)))
		if tools.Level == sandbox.Broken {
			return ids, all
		}
	}
	return ids, append(all, checkNamespaces(ctx, ids))
}

func fine(name, detail string) sandbox.Finding {
	return sandbox.Finding{Name: name, Level: sandbox.Fine, Detail: detail}
}

func broken(name string, err error, remedy string) sandbox.Finding {
	return sandbox.Finding{Name: name, Level: sandbox.Broken, Detail: err.Error(), Remedy: remedy}
}

func checkRunc(ctx context.Context) sandbox.Finding {
	output, err := exec.CommandContext(ctx, "runc", "--version").Output()
	if err != nil {
		return broken("runc", err, "install your system's runc package")
	}
	version, _, _ := strings.Cut(string(output), "\n")
	return fine("runc", version)
}

func kernelRelease() string { return read("/proc/sys/kernel/osrelease") }

func kernelAtLeast(version []int) bool {
	have := make([]int, 2)
	_, err := fmt.Sscanf(kernelRelease(), "%d.%d", &have[0], &have[1])
	return err == nil && slices.Compare(have, version) >= 0
}

func checkKernel(rootless bool) sandbox.Finding {
	need := oldestKernel
	if rootless {
		need = rootlessKernel
	}
	if !kernelAtLeast(need) {
		return broken("kernel", fmt.Errorf("the kernel, %s, is too old", kernelRelease()), fmt.Sprintf("use Linux %d.%d or later, or the docker engine", need[0], need[1]))
	}
	return fine("kernel", "Linux "+kernelRelease())
}

func checkMapTools() sandbox.Finding {
	for _, program := range []string{"newuidmap", "newgidmap"} {
		if _, err := exec.LookPath(program); err != nil {
			return broken("uidmap", err, mapToolsRemedy)
		}
	}
	return fine("uidmap", "newuidmap and newgidmap are installed")
}

// checkNamespaces tries, because many things can forbid them, and only then asks which does.
func checkNamespaces(ctx context.Context, ids idMap) sandbox.Finding {
	const name = "user namespaces"
	sysctl := func(name string) string { return read("/proc/sys", name) }
	var err error
	switch {
	case ids.rootless:
		err = ids.runChore(ctx, chore{})
	case sysctl("user/max_user_namespaces") == "0":
		err = errors.New("the machine allows none")
	default:
		err = onSpareThread(newMountNamespace)
	}
	switch {
	case errors.Is(err, errMapping):
		return broken(name, err, mapToolsRemedy)
	case err != nil:
		return broken(name, err, namespaceRemedy(sysctl, ids.rootless))
	}
	return fine(name, "allowed")
}

func namespaceRemedy(sysctl func(string) string, rootless bool) string {
	switch {
	case sysctl("user/max_user_namespaces") == "0":
		return "as root, run: sysctl -w user.max_user_namespaces=15000 (and keep it in /etc/sysctl.d)"
	case rootless && sysctl("kernel/unprivileged_userns_clone") == "0":
		return "as root, run: sysctl -w kernel.unprivileged_userns_clone=1 (and keep it in /etc/sysctl.d)"
	case rootless && sysctl("kernel/apparmor_restrict_unprivileged_userns") == "1":
		dock, _ := os.Executable()
		return fmt.Sprintf("AppArmor keeps them for programs with a profile; as root, put `abi <abi/4.0>, profile dock %q flags=(unconfined) { userns, }` in /etc/apparmor.d/dock and run: apparmor_parser -r /etc/apparmor.d/dock", dock)
	}
	return "run the dock outside any container, and without systemd's RestrictNamespaces; or use the docker engine"
}

func checkSELinux(enforce string) sandbox.Finding {
	if enforce != "1" {
		return fine("SELinux", "not enforcing")
	}
	return sandbox.Finding{
		Name: "SELinux", Level: sandbox.Weak,
		Detail: "enforcing, and this engine gives sandboxes no label of their own",
		Remedy: "if the probe fails, see what was denied with: ausearch -m avc -ts recent; or use the docker engine",
	}
}
