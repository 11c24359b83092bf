package integration

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestTheSleeveIsConfined(t *testing.T) {
	t.Parallel()
	s := sharedDock(t).newStack(t, "egress: []")
	hostFile := writeFile(t, "host.txt", "on the host")

	contains(t, s.shell(t, "id -u").stdout, "65532")
	contains(t, s.shell(t, "cat /proc/self/status").stdout, "CapEff:\t0000000000000000", "CapBnd:\t0000000000000000", "NoNewPrivs:\t1", "Seccomp:\t2")
	fails(t, s.shell(t, "touch /planted"), 1, "Read-only file system")
	fails(t, s.shell(t, "cat "+hostFile), 1, "No such file")
	fails(t, s.shell(t, "ls "+s.home), 1, "No such file")
	contains(t, s.shell(t, "echo kept > /workspace/note && cat note").stdout, "kept")
}

func TestAWorkspaceOutlivesItsStackUntilPurged(t *testing.T) {
	t.Parallel()
	s := sharedDock(t).newStack(t, "egress: []")
	s.call(t, "write_file", `{"path": "note", "content": "kept"}`)

	s.run(t, "remove", s.name)
	fails(t, s.try(t, "call", s.name, "read_file", `{"path": "note"}`), 1, "no stack named")
	s.apply(t, "egress: []")
	contains(t, s.call(t, "read_file", `{"path": "note"}`), "kept")

	s.run(t, "remove", s.name)
	s.run(t, "remove", s.name, "--purge")
	s.apply(t, "egress: []")
	fails(t, s.shell(t, "cat note"), 1, "No such file")
}

func TestCopyKeepsContentAndTheRunBit(t *testing.T) {
	t.Parallel()
	s := sharedDock(t).newStack(t, "egress: []")
	script := writeFile(t, "greet.sh", "#!/bin/sh\necho hello from $0\n")
	if err := os.Chmod(script, 0o755); err != nil {
		t.Fatal(err)
	}
	s.run(t, "cp", script, s.name+":tools/")
	contains(t, s.shell(t, "tools/greet.sh").stdout, "hello from tools/greet.sh")

	back := filepath.Join(t.TempDir(), "back")
	s.run(t, "cp", s.name+":/workspace/tools", back)
	if info, err := os.Stat(filepath.Join(back, "greet.sh")); err != nil || info.Mode()&0o100 == 0 {
		t.Errorf("the copy is missing or cannot be run: %v, %v", info, err)
	}
	fails(t, s.try(t, "cp", s.name+":absent", back), 1, "absent")
	fails(t, s.try(t, "cp", s.name+":../etc/passwd", back), 1, "workspace")
}

func TestALongResultIsCutWithANotice(t *testing.T) {
	t.Parallel()
	s := sharedDock(t).newStack(t, `mcpServers: [{name: all, command: npx, args: ["%s"], egress: []}]`, everythingPackage)
	const lead = "Echo: "
	arguments := `{"message": "` + strings.Repeat("é", 100_000-len(lead)) + `"}`

	cut := s.feed(t, arguments, "call", s.name, "all__echo", "-").stdout
	notice, kept := strings.CutPrefix(cut, lead+strings.Repeat("é", 20_000-len(lead)))
	if !kept || strings.Contains(notice, "é") {
		t.Fatalf("the result kept %d characters, want 20,000", strings.Count(cut, "é")+len(lead))
	}
	contains(t, notice, "cut", "100000")

	if full := s.feed(t, arguments, "call", s.name, "all__echo", "-", "--full").stdout; strings.Count(full, "é") != 100_000-len(lead) {
		t.Errorf("--full gave %d bytes", len(full))
	}
}
