package packages

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"sleevedock/internal/printable"
	"sleevedock/sandbox"
	"sleevedock/sandbox/egress"
)

const (
	maxOutput        = 256 << 10
	maxLock          = 16 << 20
	maxReason        = 1000
	progressInterval = 2 * time.Second
)

// An InstallerError is npm's or uv's own account of why an install failed.
type InstallerError struct {
	Reason  string // on one line, and safe to print
	Network error  // the last connection that was refused or failed, if any
}

func (e *InstallerError) Error() string {
	text := e.Reason
	if refused, ok := errors.AsType[*egress.RefusedError](e.Network); ok && refused.Reason == egress.NotListed {
		return fmt.Sprintf("%s (it tried to reach %s, and an install reaches only the registry)", text, refused.Host)
	}
	if e.Network != nil {
		return fmt.Sprintf("%s (%v)", text, e.Network)
	}
	return text
}

// A report follows a run of an installer. It is the writer of its stderr.
type report struct {
	access         *access
	stdout, stderr tail
	progress       func(fetched int)
	fetched        int
	announced      time.Time

	mu      sync.Mutex
	network error
}

func newReport(access *access, progress func(fetched int)) *report {
	return &report{access: access, progress: progress, announced: time.Now()}
}

func (r *report) Write(p []byte) (int, error) {
	r.fetched += bytes.Count(p, []byte("npm http fetch GET 200")) + bytes.Count(p, []byte(" Downloaded "))
	if r.fetched > 0 && time.Since(r.announced) >= progressInterval {
		r.announced = time.Now()
		r.progress(r.fetched)
	}
	return r.stderr.Write(p)
}

// connection keeps what an installer cannot know: to it, every connection that the dock could not make is a reset.
func (r *report) connection(attempt egress.Attempt) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.network = cmp.Or(attempt.Refused, attempt.Failed, r.network)
}

// explain turns the error of an installer's sandbox into its reason: npm's JSON, or else the end of its log.
func (r *report) explain(err error) error {
	if exit, ok := errors.AsType[*sandbox.ExitError](err); !ok || exit.OutOfMemory {
		return err
	}
	var output struct {
		Error struct {
			Code            json.RawMessage // a string or a number
			Summary, Detail string
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if json.Unmarshal(r.stdout.text, &output) != nil || output.Error.Summary == "" {
		return &InstallerError{Reason: fmt.Sprintf("%v: %s", err, ending(r.access.redact(r.stderr.String()))), Network: r.network}
	}
	code, reason := strings.Trim(string(output.Error.Code), `"`), output.Error.Summary
	// npm's advice on a reset is about its own proxy settings, which an install does not have.
	if output.Error.Detail != "" && code != "ECONNRESET" {
		reason = strings.TrimSuffix(reason, ".") + ". " + output.Error.Detail
	}
	return &InstallerError{Reason: brief(r.access.redact(strings.TrimSpace("npm error "+code) + ": " + reason)), Network: r.network}
}

// brief makes a program's output fit for one line of status.
func brief(text string) string {
	line := []rune(printable.Line(text))
	if len(line) > maxReason {
		return string(line[:maxReason]) + "…"
	}
	return string(line)
}

// ending is the brief of a log, whose last words matter most.
func ending(log string) string { return brief(log[max(0, len(log)-maxReason):]) }

// A tail keeps at least the last maxOutput+extra bytes written to it, and at most about twice that.
type tail struct {
	text  []byte
	extra int
}

func (t *tail) Write(p []byte) (int, error) {
	keep := maxOutput + t.extra
	if t.text = append(t.text, p...); len(t.text) > 2*keep {
		t.text = append(t.text[:0], t.text[len(t.text)-keep:]...)
	}
	return len(p), nil
}

func (t *tail) String() string { return string(t.text) }
