package mcpclient

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"regexp"
	"sync"
	"time"
)

// exitGrace is how long the end of a process and the end of its stdout wait for each other.
const exitGrace = 2 * time.Second

// A stdioLink speaks to a process, one message a line.
type stdioLink struct {
	session *session
	process Process
	pending *pending
	stdin   chan struct{} // a lock that a deadline can give up on
	workers sync.WaitGroup

	usable context.Context // ends at the first sign that the process is going
	giveUp context.CancelFunc
}

func newStdioLink(s *session, process Process) *stdioLink {
	l := &stdioLink{session: s, process: process, stdin: make(chan struct{}, 1), pending: newPending()}
	l.usable, l.giveUp = context.WithCancel(s.ctx)
	l.workers.Go(l.supervise)
	return l
}

// supervise owns the process. Whatever ends first, it reads the last answers,
// learns the cause, and leaves nothing running.
func (l *stdioLink) supervise() {
	var ends sync.WaitGroup
	var exitErr error
	ends.Go(func() {
		l.read()
		l.giveUp()
	})
	ends.Go(func() {
		exitErr = l.process.Wait()
		l.giveUp()
	})
	closeProcess := sync.OnceFunc(func() { _ = l.process.Close() })
	defer closeProcess()

	<-l.usable.Done()
	if l.session.ctx.Err() != nil {
		closeProcess()
	}
	overdue := time.AfterFunc(exitGrace, closeProcess)
	ends.Wait()
	overdue.Stop()

	cause := errors.New("the server exited")
	if l.session.ctx.Err() != nil {
		cause = errors.New("the server was stopped before it answered")
	} else if exitErr != nil {
		cause = fmt.Errorf("the server stopped: %w", exitErr)
	}
	l.session.lose(cause)
	l.pending.end(cause)
}

func (l *stdioLink) close() {
	l.workers.Wait()
	l.stdin <- struct{}{} // waits for a write that is finishing in the background
}

func (l *stdioLink) send(ctx context.Context, message *outgoing) (*incoming, error) {
	return l.pending.exchange(ctx, message, func() error { return l.write(ctx, message.line) })
}

// write sends a line. Only zero bytes written is proof that it was not received.
func (l *stdioLink) write(ctx context.Context, line []byte) error {
	select {
	case l.stdin <- struct{}{}:
	case <-l.pending.gone:
		return &unsentError{cause: l.pending.cause}
	case <-ctx.Done():
		return &unsentError{cause: context.Cause(ctx)}
	}
	written := 0
	if l.usable.Err() == nil && ctx.Err() == nil {
		written = l.writeUntil(ctx, line)
	}
	if written == 0 || written == len(line) {
		<-l.stdin
	} else {
		// Half a line would spoil the next message, so the rest follows when it can.
		go func() {
			l.writeUntil(l.usable, line[written:])
			<-l.stdin
		}()
	}
	switch written {
	case len(line):
		return nil
	case 0:
		return &unsentError{cause: l.awaitCause(ctx)}
	}
	return l.awaitCause(ctx)
}

// writeUntil writes as much as the process takes before ctx ends.
func (l *stdioLink) writeUntil(ctx context.Context, data []byte) int {
	interrupted := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		_ = l.process.SetWriteDeadline(time.Now()) // fails only when closed, which also ends the write
		close(interrupted)
	})
	written, err := l.process.Write(data)
	if !stop() {
		<-interrupted
		_ = l.process.SetWriteDeadline(time.Time{})
	} else if err != nil {
		l.giveUp()
	}
	return written
}

// awaitCause explains a failure, once either ctx or the process is ending.
func (l *stdioLink) awaitCause(ctx context.Context) error {
	select {
	case <-l.pending.gone:
		return l.pending.cause
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (l *stdioLink) read() {
	stdout := bufio.NewReaderSize(l.process, 64<<10)
	for {
		line, err := readLine(stdout, maxMessage)
		if errors.Is(err, ErrTooLarge) {
			var tail []byte
			tail, err = skipLine(stdout, line)
			l.pending.tooLarge(l.session, line, tail)
		} else {
			l.handle(bytes.TrimRight(line, "\r\n"))
		}
		if err != nil {
			return
		}
	}
}

// decoration is what a logger or a runtime may leave in front of a message.
var decoration = regexp.MustCompile(`^(?:\x{FEFF}|\s|\x1b\[[0-9;?]*[A-Za-z])+`)

func (l *stdioLink) handle(line []byte) {
	data := line
	if !bytes.HasPrefix(data, []byte("{")) {
		data = data[len(decoration.Find(data)):]
	}
	if len(data) > 0 && !l.pending.dispatch(l.session, data) {
		l.session.output.line(line)
	}
}
