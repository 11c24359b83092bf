package enginetest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// programsVariable names a folder of built programs, for a user who cannot reach Go's cache.
const programsVariable = "ENGINETEST_PROGRAMS"

// AsUser runs test, which must be all of a top-level test, as a user who is not root.
//
// Under root it starts the test binary again as a user of its own, with
// subordinate ids. Only that process's mount namespace knows the user, so the
// machine's accounts stay as they are.
func AsUser(t *testing.T, test func(*testing.T)) {
	if os.Geteuid() != 0 {
		test(t)
		return
	}
	const id, subordinate = 0x7100_0000, 0x7101_0000
	home, err := os.MkdirTemp("", "dock-user")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(home)) })
	must(t, os.Chown(home, id, id))

	self, err := os.Executable()
	must(t, err)
	subject, err := buildSubject()
	must(t, err)
	for name, original := range map[string]string{"test": self, "dock-guest": Guest(t), "subject": subject} {
		program, err := os.ReadFile(original)
		must(t, err)
		share(t, filepath.Join(home, name), program)
	}
	ranges := fmt.Appendf(nil, "docktest:%d:65536\n", subordinate)
	accounts := map[string][]byte{"passwd": fmt.Appendf(nil, "docktest:x:%d:%[1]d::%s:/bin/sh\n", id, home), "subuid": ranges, "subgid": ranges}
	for name, content := range accounts {
		share(t, filepath.Join(home, name), content)
	}

	runtime.LockOSThread() // never unlocked, so the namespace ends with the test
	must(t, unix.Unshare(unix.CLONE_NEWNS))
	must(t, unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""))
	for name := range accounts {
		must(t, unix.Mount(filepath.Join(home, name), "/etc/"+name, "", unix.MS_BIND, ""))
		defer func() { must(t, unix.Unmount("/etc/"+name, unix.MNT_DETACH)) }()
	}
	cmd := exec.CommandContext(t.Context(), filepath.Join(home, "test"), "-test.v", "-test.timeout=5m", "-test.run=^"+regexp.QuoteMeta(t.Name())+"$")
	cmd.Dir = home
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "TMPDIR=" + home, programsVariable + "=" + home}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: id, Gid: id}}
	output, err := cmd.CombinedOutput()
	t.Logf("as a user:\n%s", output)
	if err != nil || !strings.Contains(string(output), "--- PASS: "+t.Name()+" ") {
		t.Errorf("the test did not pass as a user: %v", err)
	}
}

func share(t *testing.T, path string, content []byte) {
	must(t, os.WriteFile(path, content, 0o600))
	must(t, os.Chmod(path, 0o755))
}
