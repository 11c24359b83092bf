package sandbox

import (
	"context"
	"errors"
	"io"
	"sync"
)

// Run runs program to its end and removes the container. A nil stdin is empty
// and a nil stdout is discarded. If either fails, or the context ends, the
// program is killed, so it never takes part of its input for the whole.
//
// Like [os/exec.Cmd], Run waits for a read of stdin that is in progress.
func Run(ctx context.Context, engine Engine, policy Policy, program Program, stdin io.Reader, stdout io.Writer) error {
	s, err := Start(ctx, engine, policy, program)
	if err != nil {
		return err
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	defer context.AfterFunc(ctx, s.kill)()

	var feeding sync.WaitGroup
	feeding.Go(func() {
		if err := s.feed(stdin); err != nil {
			fail(err)
		}
	})
	if stdout == nil {
		stdout = io.Discard
	}
	if _, err := io.Copy(stdout, s); err != nil {
		fail(err)
	}
	err = s.Wait()
	if cause := context.Cause(ctx); cause != nil {
		err = cause
	}
	if closeErr := s.Close(); closeErr != nil {
		err = errors.Join(err, closeErr)
	}
	feeding.Wait()
	return err
}

// feed copies input to the program and ends its stdin. It returns only input's
// errors: a program is free to stop reading.
func (s *Sandbox) feed(input io.Reader) error {
	if input != nil {
		stdin := &noteFailure{Writer: s}
		if _, err := io.Copy(stdin, input); err != nil && !stdin.failed {
			return err
		}
	}
	_ = s.CloseWrite()
	return nil
}

type noteFailure struct {
	io.Writer
	failed bool
}

func (w *noteFailure) Write(p []byte) (int, error) {
	n, err := w.Writer.Write(p)
	w.failed = err != nil
	return n, err
}
