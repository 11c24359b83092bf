package advisory

import (
	"slices"
	"time"
)

const (
	recheckAfter = 24 * time.Hour
	retryAfter   = 5 * time.Minute
)

// A Report is what is known against one tree of packages. The zero Report has never been checked.
type Report struct {
	Findings []Finding `json:"findings,omitempty"`
	Own      []Package `json:"own,omitempty"`     // the server's own packages, as opposed to their dependencies
	Private  int       `json:"private,omitempty"` // how many packages were not sent

	Checked time.Time `json:"checked,omitzero"`  // when OSV last answered in full
	Failure string    `json:"failure,omitempty"` // why it did not at the latest attempt
}

// Record takes in what [Client.Check] returned. A check that failed forgets nothing.
func (r *Report) Record(findings []Finding, err error, now time.Time) {
	if err != nil {
		r.Findings, r.Failure = merge(slices.Concat(r.Findings, findings)), brief(err.Error())
		return
	}
	r.Findings, r.Failure, r.Checked = findings, "", now
}

// Due reports whether to check again, for a caller that last tried at the given time. One that never
// has also tries a report with private packages, as the settings that made them so may have changed.
func (r *Report) Due(tried, now time.Time) bool {
	if now.Sub(tried) < retryAfter {
		return false
	}
	return r.Failure != "" || now.Sub(r.Checked).Abs() >= recheckAfter || r.Private > 0 && tried.IsZero()
}

// Blocking returns the findings that keep a server from its first start, less the accepted.
// One on its own package whose severity OSV failed to give blocks until it does.
func (r *Report) Blocking(accepted []string) []Finding {
	return slices.DeleteFunc(slices.Clone(r.Findings), func(f Finding) bool {
		own := slices.Contains(r.Own, f.Package)
		inDoubt := own && f.Severity == Unrated && r.Failure != "" && r.Checked.IsZero()
		return !f.Blocks(own) && !inDoubt || f.NamedBy(accepted)
	})
}
