package oci_test

import (
	"bufio"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"sleevedock/internal/testkit/enginetest"
	"sleevedock/sandbox"
	"sleevedock/sandbox/oci"
)

func TestSuite(t *testing.T) { enginetest.Suite(t, enginetest.OCI(t)) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newEngine(t *testing.T) (*oci.Engine, oci.Config) {
	config := oci.Config{Dir: t.TempDir(), Dock: "test" + strings.ToLower(rand.Text()[:6]), Guest: enginetest.Guest(t)}
	engine, err := oci.New(config)
	must(t, err)
	t.Cleanup(func() { enginetest.Empty(t, engine) })
	enginetest.ImportSubject(t, engine)
	return engine, config
}

var policy = sandbox.Policy{Name: "test", Image: enginetest.SubjectImage, Mounts: []sandbox.Mount{{Volume: "work", Path: sandbox.Workspace}}}

func start(t *testing.T, engine sandbox.Engine, program sandbox.Program) *sandbox.Sandbox {
	box, err := sandbox.Start(t.Context(), engine, policy, program)
	must(t, err)
	t.Cleanup(func() { must(t, box.Close()) })
	return box
}

func wantEcho(t *testing.T, box *sandbox.Sandbox) {
	t.Helper()
	fmt.Fprintln(box, "ping")
	if line, err := bufio.NewReader(box).ReadString('\n'); line != "ping\n" {
		t.Errorf("the sandbox answered %q, error %v", line, err)
	}
}

// cgroups lists a dock's.
func cgroups(dock string) (paths []string) {
	_ = filepath.WalkDir("/sys/fs/cgroup", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && strings.HasPrefix(entry.Name(), "dock-"+dock+"-") {
			paths = append(paths, path)
		}
		return nil
	})
	return paths
}

// processes lists those that have one of a dock's images mounted.
func processes(config oci.Config) (pids []string) {
	tables, _ := filepath.Glob("/proc/[0-9]*/mountinfo")
	for _, table := range tables {
		if mounts, _ := os.ReadFile(table); strings.Contains(string(mounts), "lowerdir=containers/dock-"+config.Dock+"-") {
			pids = append(pids, filepath.Base(filepath.Dir(table)))
		}
	}
	return pids
}

func wantNothingLeft(t *testing.T, config oci.Config) {
	t.Helper()
	left := append(cgroups(config.Dock), processes(config)...)
	for _, dir := range []string{"containers", "runc", "unfinished"} {
		files, err := filepath.Glob(filepath.Join(config.Dir, dir, "*"))
		must(t, err)
		left = append(left, files...)
	}
	if len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestSeenFromTheMachine(t *testing.T) {
	defer unix.Umask(unix.Umask(0o077)) // as a careful service has it
	engine, config := newEngine(t)
	secret := rand.Text()
	box := start(t, engine, sandbox.Program{Args: []string{"subject", "cat"}, Env: []string{"KEY=" + secret}})
	wantEcho(t, box)

	pids := processes(config)
	if len(pids) < 2 {
		t.Fatalf("the container's processes are %v", pids)
	}
	session, err := unix.Getsid(0)
	must(t, err)
	for _, pid := range pids {
		number, _ := strconv.Atoi(pid)
		if theirs, err := unix.Getsid(number); err != nil || theirs == session {
			t.Errorf("process %s is in reach of the dock's terminal (error %v)", pid, err)
		}
		status, err := os.ReadFile("/proc/" + pid + "/status")
		must(t, err)
		_, ids, _ := strings.Cut(string(status), "\nUid:\t")
		if uid, _ := strconv.Atoi(strings.Fields(ids)[0]); uid <= 65535 || uid == os.Getuid() {
			t.Errorf("process %s is not mapped to an unprivileged id:\n%s", pid, status)
		}
	}
	mounts, err := os.ReadFile("/proc/self/mountinfo")
	must(t, err)
	if strings.Contains(string(mounts), config.Dock) {
		t.Errorf("the machine has the container's mounts:\n%s", mounts)
	}
	must(t, filepath.WalkDir(config.Dir, func(path string, _ fs.DirEntry, err error) error {
		if content, _ := os.ReadFile(path); strings.Contains(string(content), secret) {
			t.Errorf("%s holds the environment", path)
		}
		return err
	}))
	must(t, box.Close())
	wantNothingLeft(t, config)
}

func TestFailedStartsLeaveNothing(t *testing.T) {
	engine, config := newEngine(t)
	if _, err := sandbox.Start(t.Context(), engine, policy, sandbox.Program{Args: []string{"absent"}}); err == nil {
		t.Error("a missing program started")
	}
	// A guest that exits at once, and one that runc cannot start.
	for _, content := range []string{"#!/bin/subject exit\n", "not a program"} {
		config.Guest = filepath.Join(t.TempDir(), "guest")
		must(t, os.WriteFile(config.Guest, []byte(content), 0o600))
		engine, err := oci.New(config)
		must(t, err)
		_, err = sandbox.Start(t.Context(), engine, policy, sandbox.Program{Args: []string{"subject", "cat"}})
		if err == nil || !strings.Contains(err.Error(), sandbox.GuestPath) {
			t.Errorf("the error does not pass on what the container said: %v", err)
		}
	}
	wantNothingLeft(t, config)
}

// TestMain lets the test binary stand in for a dock that can be signalled.
func TestMain(m *testing.M) {
	if len(os.Args) == 5 && os.Args[1] == "dock" {
		if err := keepStarting(oci.Config{Dir: os.Args[2], Dock: os.Args[3], Guest: os.Args[4]}); err != nil {
			panic(err)
		}
		return
	}
	m.Run()
}

func TestKilledDock(t *testing.T) {
	other, _ := newEngine(t)
	bystander := start(t, other, sandbox.Program{Args: []string{"subject", "cat"}})
	engine, config := newEngine(t)

	for _, delay := range []time.Duration{0, 5, 15, 30} {
		dock := exec.Command(os.Args[0], "dock", config.Dir, config.Dock, config.Guest)
		dock.Stderr = os.Stderr
		stdout, err := dock.StdoutPipe()
		must(t, err)
		must(t, dock.Start())
		_, err = io.ReadFull(stdout, make([]byte, 1))
		time.Sleep(delay * time.Millisecond) // into the next start
		must(t, dock.Process.Kill())
		_ = dock.Wait()
		must(t, err)

		// Sandboxes die with their dock, with no sweep.
		for deadline := time.Now().Add(20 * time.Second); delay == 0 && len(processes(config)) > 0; time.Sleep(10 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("still running: %v", processes(config))
			}
		}
		if bundles, _ := os.ReadDir(filepath.Join(config.Dir, "containers")); len(bundles) == 0 {
			t.Fatal("there is nothing to sweep")
		}
		must(t, engine.Sweep(t.Context()))
		wantNothingLeft(t, config)
	}
	wantEcho(t, bystander)
}

func keepStarting(config oci.Config) error {
	engine, err := oci.New(config)
	if err != nil {
		return err
	}
	var boxes []*sandbox.Sandbox // the collector would close their streams
	for range 10 {
		box, err := sandbox.Start(context.Background(), engine, policy, sandbox.Program{Args: []string{"subject", "stubborn"}})
		if err != nil {
			return err
		}
		boxes = append(boxes, box)
		fmt.Println()
	}
	return boxes[0].Wait()
}
