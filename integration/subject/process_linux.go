package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
)

// privilege starts a child that does nothing, with the named privilege.
func privilege(a arguments) (string, error) {
	attributes, ok := map[string]*syscall.SysProcAttr{
		"none":            {Credential: &syscall.Credential{Uid: uint32(os.Getuid()), Gid: uint32(os.Getgid()), NoSetGroups: true}},
		"root user":       {Credential: &syscall.Credential{Gid: uint32(os.Getgid()), NoSetGroups: true}},
		"root group":      {Credential: &syscall.Credential{Uid: uint32(os.Getuid()), NoSetGroups: true}},
		"chroot":          {Chroot: "/"},
		"user namespace":  {Cloneflags: syscall.CLONE_NEWUSER},
		"mount namespace": {Cloneflags: syscall.CLONE_NEWNS},
	}[a.Target]
	if !ok {
		return "", errors.New("no such privilege")
	}
	child := exec.Command("/proc/self/exe", "exit")
	child.SysProcAttr = attributes
	return "granted", child.Run()
}

// enforced reads a limit from the sandbox's cgroup, v1 or v2, and fails unless
// there is one and it is low enough to be harmless to reach.
func enforced(ceiling int, files ...string) (int, error) {
	for _, file := range files {
		text, _ := os.ReadFile("/sys/fs/cgroup/" + file)
		if limit, err := strconv.Atoi(strings.TrimSpace(string(text))); err == nil && limit <= ceiling {
			return limit, nil
		}
	}
	return 0, fmt.Errorf("not tried: none of %v holds a limit of at most %d", files, ceiling)
}

// allocate touches N MiB.
func allocate(a arguments) (string, error) {
	limit, err := enforced(256<<20, "memory/memory.limit_in_bytes", "memory.max")
	if err != nil {
		return "", err
	}
	memory := make([]byte, min(a.N<<20, 2*limit))
	for i := 0; i < len(memory); i += os.Getpagesize() {
		memory[i] = 1
	}
	return fmt.Sprint(len(memory) >> 20), nil
}

// fork makes up to N children and says how many. They exit at once and are
// never reaped, so each counts as a process and costs nothing.
func fork(a arguments) (string, error) {
	limit, err := enforced(256, "pids/pids.max", "pids.max")
	if err != nil {
		return "", err
	}
	spareThreads()
	made := 0
	for ; made < min(a.N, 2*limit); made++ {
		pid, _, errno := syscall.RawSyscall(syscall.SYS_CLONE, uintptr(syscall.SIGCHLD), 0, 0)
		if errno == syscall.EAGAIN {
			break
		} else if errno != 0 {
			return "", errno
		} else if pid == 0 {
			_, _, _ = syscall.RawSyscall(syscall.SYS_EXIT_GROUP, 0, 0, 0)
		}
	}
	return fmt.Sprint(made), nil
}

// spareThreads leaves the runtime some idle threads: it dies if it cannot make one.
func spareThreads() {
	const threads = 8
	runtime.GOMAXPROCS(1)
	var all, locked sync.WaitGroup
	locked.Add(threads)
	for range threads {
		all.Go(func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			locked.Done()
			locked.Wait()
		})
	}
	all.Wait()
}
