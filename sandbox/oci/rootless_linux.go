package oci

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"sleevedock/sandbox"
)

// A user who is not root may mount, and touch a sandbox's files, only inside a
// user namespace. A Go program cannot enter one, so the dock starts itself again
// in one, under this name, for one chore.
const choreName = "dock-oci-chore"

func init() {
	if len(os.Args) != 1 || os.Args[0] != choreName {
		return
	}
	var c chore
	err := json.NewDecoder(os.Stdin).Decode(&c) // it comes once the ids are mapped
	if err == nil {
		err = c.do()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// A chore removes a folder or starts a container. An empty one proves that mounting is allowed.
type chore struct {
	Remove string
	Mount  *layout
	Runc   []string // what the process becomes after Mount
}

func (c chore) do() error {
	switch {
	case c.Remove != "":
		return os.RemoveAll(c.Remove)
	case c.Mount != nil:
		if err := c.Mount.mount(); err != nil {
			return err
		}
		return unix.Exec(c.Runc[0], c.Runc, os.Environ())
	}
	return newMountNamespace()
}

// inNamespace does a chore as root of a new user namespace that has a container's ids.
// It takes cmd's environment, files and context, and not its program.
func (m idMap) inNamespace(cmd *exec.Cmd, c chore) error {
	cmd.Path, cmd.Args = "/proc/self/exe", []string{choreName}
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Setsid:     true,
		Cloneflags: unix.CLONE_NEWUSER,
		// The process starts before it is mapped to root, and would lose these.
		AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_CHOWN, unix.CAP_DAC_OVERRIDE, unix.CAP_DAC_READ_SEARCH, unix.CAP_FOWNER},
	}
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("making a user namespace: %w", err)
	}
	err = errors.Join(
		mapIDs("newuidmap", cmd.Process.Pid, os.Geteuid(), m.subUID),
		mapIDs("newgidmap", cmd.Process.Pid, os.Getegid(), m.subGID),
	)
	if err == nil {
		err = json.NewEncoder(stdin).Encode(c)
	}
	stdin.Close()
	if ended := cmd.Wait(); err == nil {
		return ended
	}
	return err
}

var errMapping = errors.New("mapping ids")

func mapIDs(program string, pid, own, subordinate int) error {
	var args []string
	for _, n := range []int{pid, 0, own, 1, sandbox.UID, subordinate, 1} {
		args = append(args, strconv.Itoa(n))
	}
	if output, err := exec.Command(program, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %w: %s", errMapping, err, bytes.TrimSpace(output))
	}
	return nil
}

// runChore is inNamespace for a chore that starts nothing.
func (m idMap) runChore(ctx context.Context, c chore) error {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "/proc/self/exe")
	cmd.Stderr = &stderr
	err := m.inNamespace(cmd, c)
	if _, failed := errors.AsType[*exec.ExitError](err); failed && !errors.Is(err, errMapping) {
		return fmt.Errorf("%w: %.1000s", err, bytes.TrimSpace(stderr.Bytes()))
	}
	return err
}

// removeAll removes a folder that may hold a sandbox's files.
func (m idMap) removeAll(ctx context.Context, dir string) error {
	if m.rootless {
		return m.runChore(ctx, chore{Remove: dir})
	}
	return os.RemoveAll(dir)
}
