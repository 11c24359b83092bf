package conformance

import (
	"context"
	"net"
	"os"
	"os/exec"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"sleevedock/internal/testkit/conformancetest"
	"sleevedock/mcpclient"
)

// listen starts an HTTP transport of the everything server, and returns its
// origin. Any port is free, since the network namespace is the test's own.
func listen(t *testing.T, server conformancetest.Program, transport, port string) string {
	cmd := server.Command(t, transport)
	cmd.Env = []string{"PORT=" + port}
	output, err := os.CreateTemp(t.TempDir(), "output")
	must(t, err)
	defer output.Close()
	cmd.Stderr = output
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })

	address := net.JoinHostPort("127.0.0.1", port)
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if conn, err := net.Dial("tcp", address); err == nil {
			conn.Close()
			return "http://" + address
		}
	}
	said, _ := os.ReadFile(output.Name())
	t.Fatalf("the %s server did not listen:\n%s", transport, said)
	return ""
}

// local gives the server one socket as stdin and stdout, as a sandbox does.
func local(t *testing.T, server conformancetest.Program) mcpclient.Config {
	cmd := server.Command(t, "stdio")
	return mcpclient.Config{Launch: func(context.Context) (mcpclient.Process, error) {
		pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
		if err != nil {
			return nil, err
		}
		ours, theirs := os.NewFile(uintptr(pair[0]), "client"), os.NewFile(uintptr(pair[1]), "server")
		defer theirs.Close()
		cmd.Stdin, cmd.Stdout, cmd.Stderr = theirs, theirs, t.Output()
		if err := cmd.Start(); err != nil {
			ours.Close()
			return nil, err
		}
		return process{ours, cmd, sync.OnceValue(cmd.Wait)}, nil
	}}
}

type process struct {
	*os.File
	cmd  *exec.Cmd
	wait func() error
}

func (p process) Wait() error { return p.wait() }

func (p process) Close() error {
	_ = p.cmd.Process.Kill()
	_ = p.wait()
	return p.File.Close()
}
