package conformancetest

import (
	"bytes"
	"context"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"sleevedock/internal/testkit/conformancetest/loopback"
	"sleevedock/internal/testkit/machine"
)

// A Cell runs clients, each in a network namespace where one address answers.
// They see the machine's files, its unix sockets among them, and none of its environment.
type Cell struct{ confine, address, socket string }

// NewCell returns a cell in which the loopback address inside leads to this
// machine's loopback address outside.
func NewCell(t *testing.T, inside, outside string) Cell {
	t.Helper()
	folder, err := os.MkdirTemp("", "cell") // a test's own folder can be too long for a socket
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(folder) })
	cell := Cell{filepath.Join(folder, "confine"), inside, filepath.Join(folder, "socket")}
	build(t, "./internal/testkit/conformancetest/confine", cell.confine)

	listener, err := net.Listen("unix", cell.socket)
	must(t, err)
	var forwarding sync.WaitGroup
	forwarding.Go(func() { loopback.Forward(listener, "tcp", outside) })
	t.Cleanup(func() {
		listener.Close()
		forwarding.Wait()
	})
	return cell
}

// Node runs Node in a program's folder, so that a script can import the package by name.
func (c Cell) Node(t *testing.T, program Program, args ...string) (stdout, stderr string, err error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, c.confine, slices.Concat([]string{c.address, c.socket, program.node}, args)...)
	var data, log bytes.Buffer
	cmd.Dir, cmd.Env = program.folder, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir()}
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = &data, &log, newNamespaces()
	err = cmd.Run()
	return data.String(), log.String(), err
}

// build makes a static program, as a sandbox needs.
func build(t *testing.T, source, program string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "go", "build", "-ldflags=-s", "-o", program, source)
	cmd.Dir, cmd.Env = machine.Root(), append(os.Environ(), "CGO_ENABLED=0")
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("building %s: %v\n%s", source, err, output)
	}
}
