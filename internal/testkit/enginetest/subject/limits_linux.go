package main

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// requireLimit fails unless one of the cgroup's files, for v1 or v2, holds limit.
func requireLimit(limit int, files ...string) error {
	for _, file := range files {
		if text, _ := os.ReadFile("/sys/fs/cgroup/" + file); strings.TrimSpace(string(text)) == strconv.Itoa(limit) {
			return nil
		}
	}
	return fmt.Errorf("none of %v is %d", files, limit)
}

// allocate touches twice the memory limit.
func allocate(limit int) error {
	if err := requireLimit(limit, "memory/memory.limit_in_bytes", "memory.max"); err != nil {
		return err
	}
	memory := make([]byte, 2*limit)
	for i := range memory {
		memory[i] = 1
	}
	return nil
}

// crowd takes every process that the limit leaves, then has the guest work.
func crowd(limit int, address string) error {
	var rlimit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NPROC, &rlimit); err != nil {
		return err
	}
	if err := requireLimit(limit, "pids/pids.max", "pids.max"); err != nil && rlimit.Max != uint64(limit) {
		return err
	}
	// This program needs threads of its own to get through what follows.
	const connections = 50
	runtime.GOMAXPROCS(1)
	var all sync.WaitGroup
	var held sync.WaitGroup
	held.Add(16)
	for range 16 {
		all.Go(func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			held.Done()
			held.Wait()
		})
	}
	all.Wait()
	if err := fillWithZombies(limit); err != nil {
		return err
	}
	failures := make([]error, connections)
	for i := range connections {
		all.Go(func() { _, failures[i] = exchange(address, "hello") })
	}
	all.Wait()
	return errors.Join(failures...)
}

// fillWithZombies uses up the process limit at no cost in memory or CPU.
func fillWithZombies(limit int) error {
	for range limit {
		switch pid, _, errno := syscall.RawSyscall(syscall.SYS_CLONE, uintptr(syscall.SIGCHLD), 0, 0); {
		case errno == syscall.EAGAIN:
			return nil
		case errno != 0:
			return errno
		case pid == 0:
			_, _, _ = syscall.RawSyscall(syscall.SYS_EXIT_GROUP, 0, 0, 0)
		}
	}
	return errors.New("the process limit did not hold")
}
