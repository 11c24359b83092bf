package guest

import (
	"errors"
	"fmt"
	"net"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"sleevedock/sandbox/wire"
)

// Probe returns every way in which the calling process is not confined as a sandbox should be.
func Probe() error {
	return errors.Join(probeUser(), probePrivileges(), probeFiles(), probeNetwork())
}

func probeUser() error {
	if uid, gid := os.Geteuid(), os.Getegid(); uid != wire.UID || gid != wire.UID {
		return fmt.Errorf("the user is %d:%d, not %d:%[3]d", uid, gid, wire.UID)
	}
	return nil
}

func probePrivileges() error {
	status, err := os.ReadFile("/proc/self/status")
	if err != nil {
		return err
	}
	var faults []error
	for _, check := range []struct{ line, fault string }{
		{"CapPrm:\t0000000000000000", "the process has capabilities"},
		{"CapBnd:\t0000000000000000", "the process can gain capabilities"},
		{"NoNewPrivs:\t1", "no-new-privileges is off"},
		{"Seccomp:\t2", "no seccomp filter is in force"},
	} {
		if !strings.Contains(string(status), "\n"+check.line+"\n") {
			faults = append(faults, errors.New(check.fault))
		}
	}
	return errors.Join(faults...)
}

func probeFiles() error {
	var faults []error
	for _, want := range []struct {
		path     string
		readOnly bool
	}{{"/", true}, {"/proc/sys", true}, {"/tmp", false}, {wire.Home, false}} {
		var mount unix.Statfs_t
		switch err := unix.Statfs(want.path, &mount); {
		case err != nil:
			faults = append(faults, fmt.Errorf("%s: %w", want.path, err))
		case want.readOnly && mount.Flags&unix.ST_RDONLY == 0:
			faults = append(faults, fmt.Errorf("%s is not read-only", want.path))
		case !want.readOnly && (mount.Flags&unix.ST_NOEXEC != 0 || unix.Access(want.path, unix.W_OK) != nil):
			faults = append(faults, fmt.Errorf("%s is not writable and executable", want.path))
		}
	}
	return errors.Join(faults...)
}

func probeNetwork() error {
	interfaces, err := net.Interfaces()
	if err != nil {
		return err
	}
	for _, link := range interfaces {
		// Some kernels put idle tunnel devices in every namespace.
		if link.Flags&net.FlagUp != 0 && link.Flags&net.FlagLoopback == 0 {
			return fmt.Errorf("the network interface %s is up", link.Name)
		}
	}
	return nil
}
