package sandbox

import (
	"fmt"
	"syscall"

	"sleevedock/sandbox/wire"
)

// An ExitError is how a program failed.
type ExitError struct {
	Code        int            // after a signal, 128 plus its number, as in a shell
	Signal      syscall.Signal // 0 if the program exited by itself
	OutOfMemory bool
}

func (e *ExitError) Error() string {
	switch {
	case e.OutOfMemory:
		return "killed for using more memory than its limit"
	case e.Signal != 0:
		return fmt.Sprintf("ended by signal %d (%v)", e.Signal, e.Signal)
	}
	return fmt.Sprintf("exit status %d", e.Code)
}

func exitError(exit wire.Exit, container Container) error {
	const signalled = 128
	e := &ExitError{Code: int(exit.Code), Signal: syscall.Signal(exit.Signal)}
	if e.Signal != 0 {
		e.Code = signalled + int(e.Signal)
	}
	if e.Code == 0 {
		return nil
	}
	// Going by the code covers a wrapper script whose child was killed, and
	// leaves out a program that outlived such a kill and failed for another reason.
	e.OutOfMemory = e.Code == signalled+int(syscall.SIGKILL) && container.OutOfMemory()
	return e
}
