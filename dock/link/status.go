package link

import (
	"regexp"
	"time"

	"sleevedock/sealing"
)

// Status is a dock at one moment, in names, numbers and codes. A console stores it.
// Both ends blank any text that is not of its field's form; [Details] has the words.
type Status struct {
	Engine  string        `json:"engine"`
	Version string        `json:"version"` // of the program
	Stacks  []StackStatus `json:"stacks,omitempty"`
	Keys    []KeyStatus   `json:"keys,omitempty"`
}

// StackStatus describes a stack that runs, or one that the console sent and the dock refused.
type StackStatus struct {
	Name      string         `json:"name"`
	Local     bool           `json:"local,omitempty"`   // applied on the machine, and never overwritten
	Version   int            `json:"version,omitempty"` // of the console's spec
	State     State          `json:"state"`
	Code      Code           `json:"code,omitempty"`
	Model     bool           `json:"model,omitempty"`     // it can be given a task
	Running   bool           `json:"running,omitempty"`   // a run is under way
	SpecWaits bool           `json:"specWaits,omitempty"` // Version takes effect after that run
	NextRun   time.Time      `json:"nextRun,omitzero"`    // set exactly while this dock fires its schedule
	Approvals int            `json:"approvals,omitempty"` // calls that wait for one
	Servers   []ServerStatus `json:"servers,omitempty"`
	// Controlled marks a Local stack that the dock's config lets the console use.
	Controlled bool `json:"controlled,omitempty"`
	// RejectedKey names the model's key, if its provider answered 401.
	RejectedKey string `json:"rejectedKey,omitempty"`
}

// ServerStatus describes one server of a stack.
type ServerStatus struct {
	Name        string   `json:"name"`
	State       State    `json:"state"`
	Code        Code     `json:"code,omitempty"`
	Tools       int      `json:"tools"`
	Keys        []string `json:"keys,omitempty"`        // the names of those that it reads
	RejectedKey string   `json:"rejectedKey,omitempty"` // the one that it answered 401 to

	SignIn       bool `json:"signIn,omitempty"`       // a person signs in to it
	Advisories   int  `json:"advisories,omitempty"`   // against its packages, and not accepted by the spec
	Unchecked    bool `json:"unchecked,omitempty"`    // some of its packages were not looked up
	ChangedTools int  `json:"changedTools,omitempty"` // that await acceptance
}

// KeyStatus describes a key that the dock holds, or a box that it refused.
type KeyStatus struct {
	Name         string                `json:"name"`
	Local        bool                  `json:"local,omitempty"`       // set on the machine, and never overwritten
	Fingerprint  string                `json:"fingerprint,omitempty"` // of the value held, if any: [sealing.Identity.FingerprintOf]
	Destinations []sealing.Destination `json:"destinations,omitempty"`
	// BoxID is that of the console's last box of this name. The dock has stored that
	// box durably, unless Refused says why not.
	BoxID   string `json:"boxId,omitempty"`
	Refused Code   `json:"refused,omitempty"`
}

// A State is where a stack or a server is in its life, as `dock status` names it.
type State string

const (
	Starting    State = "starting"
	Ready       State = "ready"
	Failed      State = "failed"
	Degraded    State = "degraded"   // stacks only
	Installing  State = "installing" // servers only, like those below
	Idle        State = "idle"
	Retrying    State = "retrying"
	NeedsSignIn State = "needs_sign_in"
	Off         State = "off"
)

// A Code says why a stack, server or key is not as it should be.
type Code string

const (
	CodeFault          Code = "fault" // any other cause
	CodeInvalidSpec    Code = "invalid_spec"
	CodeLocalName      Code = "local_name"      // a local stack or key has the name
	CodeLocalWorkspace Code = "local_workspace" // a removed local stack of the name left its files or runs
	CodePrivateAddress Code = "private_address" // the dock's config does not allow it
	CodeKeyMissing     Code = "key_missing"
	CodeKeyNotAllowed  Code = "key_not_allowed" // the spec would send a key beyond its destinations
	CodeKeyRejected    Code = "key_rejected"
	CodeNoDestinations Code = "no_destinations" // a console's key must name some
	CodeBadBox         Code = "bad_box"         // sealed to another dock, damaged or misnamed
	CodePolicy         Code = "policy"          // the policy in the dock's config forbids it
	CodeNeedsSignIn    Code = "needs_sign_in"
	CodeAdvisory       Code = "advisory" // a package has a serious advisory that the spec does not accept
)

var (
	nameForm   = regexp.MustCompile(`^[\w.+-]{1,64}$`)
	codeForm   = regexp.MustCompile(`^[a-z0-9_]{1,32}$`)
	digestForm = regexp.MustCompile(`^[0-9a-f]{32}$`)
)

const longestDestination = 300

// scrubbed returns a copy in which every text is of its field's form, or empty.
func (s Status) scrubbed() Status {
	s.Engine, s.Version = only(codeForm, s.Engine), only(nameForm, s.Version)
	s.Stacks, s.Keys = each(s.Stacks, StackStatus.scrubbed), each(s.Keys, KeyStatus.scrubbed)
	return s
}

func (s StackStatus) scrubbed() StackStatus {
	s.Name, s.RejectedKey = onlyName(s.Name), onlyName(s.RejectedKey)
	s.State, s.Code = only(codeForm, s.State), only(codeForm, s.Code)
	s.Servers = each(s.Servers, ServerStatus.scrubbed)
	return s
}

func (s ServerStatus) scrubbed() ServerStatus {
	s.Name, s.RejectedKey, s.Keys = onlyName(s.Name), onlyName(s.RejectedKey), each(s.Keys, onlyName)
	s.State, s.Code = only(codeForm, s.State), only(codeForm, s.Code)
	return s
}

func (k KeyStatus) scrubbed() KeyStatus {
	k.Name, k.Refused = onlyName(k.Name), only(codeForm, k.Refused)
	k.Fingerprint, k.BoxID = only(digestForm, k.Fingerprint), only(digestForm, k.BoxID)
	k.Destinations = each(k.Destinations, func(d sealing.Destination) sealing.Destination {
		if canonical, err := sealing.ParseDestination(string(d)); err == nil && len(canonical) <= longestDestination {
			return canonical
		}
		return ""
	})
	return k
}

func onlyName(text string) string { return only(nameForm, text) }

func only[T ~string](form *regexp.Regexp, text T) T {
	if form.MatchString(string(text)) {
		return text
	}
	return ""
}

func each[T any](items []T, change func(T) T) (changed []T) {
	for _, item := range items {
		changed = append(changed, change(item))
	}
	return changed
}
