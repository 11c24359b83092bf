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
	maxReason        = 1000
	progressInterval = 2 * time.Second
)

// An NpmError is npm's own account of why an install failed.
type NpmError struct {
	Code    string // as in E404 or ETARGET; for a script, its exit status
	Reason  string // on one line, and safe to print
	Network error  // the last connection that was refused or failed, if any
}

func (e *NpmError) Error() string {
	text := strings.TrimSpace("npm error "+e.Code) + ": " + e.Reason
	if refused, ok := errors.AsType[*egress.RefusedError](e.Network); ok && refused.Reason == egress.NotListed {
		return fmt.Sprintf("%s (it tried to reach %s, and an install reaches only the registry)", text, refused.Host)
	}
	if e.Network != nil {
		return fmt.Sprintf("%s (%v)", text, e.Network)
	}
	return text
}

// An npmReport follows a run of npm. It is the writer of npm's stderr.
type npmReport struct {
	stdout, stderr tail
	progress       func(fetched int)
	fetched        int
	announced      time.Time

	mu      sync.Mutex
	network error
}

func newNpmReport(progress func(fetched int)) *npmReport {
	return &npmReport{progress: progress, announced: time.Now()}
}

func (r *npmReport) Write(p []byte) (int, error) {
	r.fetched += bytes.Count(p, []byte("npm http fetch GET 200"))
	if time.Since(r.announced) >= progressInterval {
		r.announced = time.Now()
		r.progress(r.fetched)
	}
	return r.stderr.Write(p)
}

// connection keeps what npm cannot know: to it, every connection that the dock could not make is a reset.
func (r *npmReport) connection(attempt egress.Attempt) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.network = cmp.Or(attempt.Refused, attempt.Failed, r.network)
}

// explain turns the error of npm's sandbox into npm's reason.
func (r *npmReport) explain(err error) error {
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
		log := r.stderr.text
		return &NpmError{Reason: fmt.Sprintf("%v: %s", err, brief(string(log[max(0, len(log)-maxReason):]))), Network: r.network}
	}
	code, reason := strings.Trim(string(output.Error.Code), `"`), output.Error.Summary
	// npm's advice on a reset is about its own proxy settings, which an install does not have.
	if output.Error.Detail != "" && code != "ECONNRESET" {
		reason = strings.TrimSuffix(reason, ".") + ". " + output.Error.Detail
	}
	return &NpmError{Code: brief(code), Reason: brief(reason), Network: r.network}
}

// brief makes a program's output fit for one line of status.
func brief(text string) string {
	line := []rune(printable.Line(text))
	if len(line) > maxReason {
		return string(line[:maxReason]) + "…"
	}
	return string(line)
}

// A tail keeps at least the last maxOutput bytes written to it, and at most about twice that.
type tail struct{ text []byte }

func (t *tail) Write(p []byte) (int, error) {
	if t.text = append(t.text, p...); len(t.text) > 2*maxOutput {
		t.text = append(t.text[:0], t.text[len(t.text)-maxOutput:]...)
	}
	return len(p), nil
}

func (t *tail) String() string { return string(t.text) }
