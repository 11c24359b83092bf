package conformancetest

import (
	"flag"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"sleevedock/internal/testkit/conformancetest/loopback"
)

// Isolated runs test, which must be the rest of a top-level test, in a network
// namespace that has only loopback.
//
// It starts the test binary again, so what precedes it runs twice. That process
// is PID 1 of its own namespace, so no program outlives it. Of this process's
// environment it gets nothing that could hold a key or name a proxy.
func Isolated(t *testing.T, test func(*testing.T)) {
	if os.Getenv(isolatedVariable) != "" {
		must(t, loopback.Raise())
		test(t)
		return
	}
	self, err := os.Executable()
	must(t, err)
	run := "^" + regexp.QuoteMeta(t.Name()) + "$"
	if _, subtests, found := strings.Cut(flag.Lookup("test.run").Value.String(), "/"); found {
		run += "/" + subtests
	}
	cmd := exec.CommandContext(t.Context(), self, "-test.v", "-test.timeout=5m", "-test.run="+run)
	cmd.Env = []string{isolatedVariable + "=1", "PATH=" + os.Getenv("PATH"), "TMPDIR=" + t.TempDir()}
	cmd.SysProcAttr = newNamespaces()
	output, err := cmd.CombinedOutput()
	t.Logf("in a network namespace:\n%s", output)
	if err != nil || !strings.Contains(string(output), "--- PASS: "+t.Name()+" ") {
		t.Errorf("the test did not pass in a network namespace: %v", err)
	}
}

func newNamespaces() *syscall.SysProcAttr {
	process := &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNET | unix.CLONE_NEWPID}
	if os.Geteuid() != 0 {
		process.Cloneflags |= unix.CLONE_NEWUSER
		process.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		process.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	return process
}
