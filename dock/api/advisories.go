package api

import (
	"fmt"
	"time"

	"sleevedock/dock/advisory"
)

// An AdvisoryState sums up what is known against a server's packages.
type AdvisoryState string

// The states of a server's advisories.
const (
	AdvisoriesClean     AdvisoryState = "clean" // every package was checked, and nothing is known
	AdvisoriesFound     AdvisoryState = "found"
	AdvisoriesUnchecked AdvisoryState = "unchecked" // some or all were not; there may be findings too
)

// Advisories is what OSV knows against the packages that a server runs on.
type Advisories struct {
	State    AdvisoryState `json:"state"`
	Detail   string        `json:"detail,omitempty"` // why it is unchecked
	Checked  time.Time     `json:"checked,omitzero"`
	Findings []Advisory    `json:"findings,omitempty"` // the worst first
}

// An Advisory is a finding, and whether the spec accepts it.
type Advisory struct {
	advisory.Finding
	Accepted bool `json:"accepted,omitempty"`
}

const advisoriesShown = 5

// Lines gives what a person should read. That is nothing if a is nil or clean.
func (a *Advisories) Lines() (lines []string) {
	if a == nil {
		return nil
	}
	if a.State == AdvisoriesUnchecked {
		lines = append(lines, "advisories "+a.Detail)
	}
	for i, found := range a.Findings {
		switch {
		case i == advisoriesShown:
			return append(lines, fmt.Sprintf("advisories: %d more, listed by `dock status --json`", len(a.Findings)-i))
		case found.Accepted:
			lines = append(lines, "accepted advisory "+found.String())
		default:
			lines = append(lines, "advisory "+found.String())
		}
	}
	return lines
}
