// Command subject is the program that the engine suite runs in its containers.
// Its first argument picks one small action; an error is exit status 1.
package main

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"sleevedock/sandbox/wire"
)

func main() {
	if os.Getuid() != wire.UID {
		fmt.Fprintln(os.Stderr, "subject runs only in a sandbox")
		os.Exit(2)
	}
	if err := act(os.Args[1], os.Args[2:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func act(action string, args []string) error {
	switch action {
	case "cat":
		_, err := io.Copy(os.Stdout, os.Stdin)
		return err
	case "env":
		dir, err := os.Getwd()
		fmt.Print(dir, " ", strings.Join(os.Environ(), " "))
		return err
	case "read":
		content, err := os.ReadFile(args[0])
		fmt.Printf("%s", content)
		return err
	case "write":
		return os.WriteFile(args[0], make([]byte, number(args[1])), 0o644) // untouched, so it takes no memory
	case "exit":
		os.Exit(number(args[0]))
	case "signal":
		return unix.Kill(os.Getpid(), unix.SIGKILL)
	case "sleep":
		fmt.Println("ready")
		time.Sleep(time.Minute)
	case "stubborn":
		signal.Ignore(unix.SIGTERM)
		return act("sleep", nil)
	case "abandon":
		child := exec.Command(os.Args[0], "stubborn")
		child.Stdout, child.Stderr = os.Stdout, os.Stderr
		return child.Start()
	case "orphans":
		return orphans()
	case "stdio":
		return stdio()
	case "unshare":
		child := exec.Command(os.Args[0], "exit", "0")
		child.SysProcAttr = &unix.SysProcAttr{Cloneflags: unix.CLONE_NEWUSER}
		return child.Run()
	case "keyring":
		_, err := unix.KeyctlGetKeyringID(unix.KEY_SPEC_THREAD_KEYRING, false)
		return err
	case "allocate":
		return allocate(number(args[0]))
	case "crowd":
		return crowd(number(args[0]), args[1])
	case "send":
		return send(args[0])
	case "serve-and-send":
		listener, err := net.Listen("tcp", args[0])
		if err != nil {
			return err
		}
		defer listener.Close()
		return send(args[1])
	case "post":
		return post(args[0])
	case "public":
		return public(args[0])
	case "link":
		return errors.Join(os.Link(args[0], args[0]+".hard"), os.Symlink("/bin/subject", args[0]+".soft"))
	case "lock":
		return errors.Join(os.Mkdir(args[0], 0o700), os.WriteFile(args[0]+"/file", nil, 0), os.Chmod(args[0], 0))
	case "mode":
		info, err := os.Stat(args[0])
		if err == nil {
			fmt.Print(info.Mode())
		}
		return err
	case "hold":
		return hold(args[0], number(args[1]))
	case "many-names":
		return manyNames(number(args[0]))
	default:
		return errors.New("no such action")
	}
	return nil
}

func number(text string) int {
	n, err := strconv.Atoi(text)
	if err != nil {
		panic(err)
	}
	return n
}

// stdio checks that stdin and stdout block, and that nothing else was inherited.
func stdio() error {
	for fd := range 64 {
		flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
		onExec, _ := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
		if fd <= 2 && (err != nil || flags&unix.O_NONBLOCK != 0) {
			return fmt.Errorf("descriptor %d does not block", fd)
		} else if fd > 2 && err == nil && onExec&unix.FD_CLOEXEC == 0 {
			return fmt.Errorf("descriptor %d was inherited", fd)
		}
	}
	return nil
}

// orphans checks that a process whose parent has gone is reaped when it ends.
func orphans() error {
	parent := exec.Command(os.Args[0], "abandon")
	parent.SysProcAttr = &unix.SysProcAttr{Setpgid: true}
	if err := parent.Run(); err != nil {
		return err
	}
	for range 1000 {
		// A zombie would keep the group alive.
		if errors.Is(unix.Kill(-parent.Process.Pid, unix.SIGKILL), unix.ESRCH) {
			return nil
		}
		time.Sleep(10 * time.Millisecond)
	}
	return errors.New("the orphan was not reaped")
}
