// Package api is the dock's local API: the types that cross its unix socket,
// and a client.
//
//	client := api.NewClient(home)
//	status, err := client.Status(ctx)
//
// Requests and answers are JSON. An answer that takes time is a stream of JSON
// values, and a failure after its first byte arrives in the [ErrorTrailer].
package api

import (
	"encoding/json"
	"time"

	"sleevedock/dock/link"
	"sleevedock/observe"
	"sleevedock/sealing"
)

// StatusVersion numbers the shape of [Status].
const StatusVersion = 1

// ErrorTrailer is the HTTP trailer that holds a streamed answer's [Error].
const ErrorTrailer = "Dock-Error"

// An Error says what happened and, where that is known, what to do about it.
type Error struct {
	Message string    `json:"message"`
	Remedy  string    `json:"remedy,omitempty"`
	Code    link.Code `json:"code,omitempty"` // all of it that a console may store
	cause   error
}

func (e *Error) Error() string { return e.Message }
func (e *Error) Unwrap() error { return e.cause }

// Status is the whole dock at one moment.
type Status struct {
	Version     int           `json:"version"`
	Engine      string        `json:"engine"`
	Home        string        `json:"home"`
	Fingerprint string        `json:"fingerprint"`
	Listen      string        `json:"listen,omitempty"` // the URL of the MCP endpoints, if the dock has one
	Pairing     Pairing       `json:"pairing"`
	Stacks      []StackStatus `json:"stacks"`
	// Unenforced lists the limits that the engine cannot hold containers to.
	Unenforced []Check `json:"unenforced,omitempty"`
}

// PairRequest joins a console. Name is what the console calls the dock; by default the machine's.
type PairRequest struct {
	URL  string `json:"url"`
	Code string `json:"code"`
	Name string `json:"name,omitempty"`
}

// Pairing is how the dock stands with its console; Console is empty if it has none.
type Pairing struct {
	Console     string    `json:"console,omitempty"`
	Fingerprint string    `json:"fingerprint"`
	Connected   bool      `json:"connected"`
	Since       time.Time `json:"since,omitzero"`
	Detail      string    `json:"detail,omitempty"` // why it is not connected
}

// Unpaired says whether the console knows that the dock has left.
type Unpaired struct {
	ConsoleTold bool `json:"consoleTold"`
}

// A Check is one named question about the machine. Result is ok, warning or failed.
type Check struct {
	Name   string `json:"name"`
	Result string `json:"result"`
	Detail string `json:"detail"`
	Remedy string `json:"remedy,omitempty"`
}

// A Checkup is all that `dock doctor` found.
type Checkup struct {
	Checks []Check `json:"checks"`
}

// A StackState sums up a stack's sleeve, model and servers.
type StackState string

const (
	StackStarting StackState = "starting"
	StackReady    StackState = "ready"
	StackDegraded StackState = "degraded"
	StackFailed   StackState = "failed"
)

// StackStatus describes one stack. Detail and Remedy concern the stack itself;
// a server's fault is on that server.
type StackStatus struct {
	Name      string         `json:"name"`
	State     StackState     `json:"state"`
	Detail    string         `json:"detail,omitempty"`
	Remedy    string         `json:"remedy,omitempty"`
	Code      link.Code      `json:"code,omitempty"`
	Console   bool           `json:"console,omitempty"` // its spec is the console's
	Model     string         `json:"model,omitempty"`
	Running   bool           `json:"running,omitempty"`   // a run is under way
	SpecWaits bool           `json:"specWaits,omitempty"` // a new spec takes effect after it
	NextRun   time.Time      `json:"nextRun,omitzero"`
	Approvals int            `json:"approvals,omitempty"` // calls that wait for one
	Sleeve    ServerStatus   `json:"sleeve,omitzero"`
	Servers   []ServerStatus `json:"servers"`
}

// A ServerState is where a server is in its life.
type ServerState string

const (
	ServerInstalling  ServerState = "installing"
	ServerStarting    ServerState = "starting"
	ServerReady       ServerState = "ready"
	ServerIdle        ServerState = "idle" // lazy, and not yet called
	ServerRetrying    ServerState = "retrying"
	ServerNeedsSignIn ServerState = "needs_sign_in"
	ServerFailed      ServerState = "failed"
	ServerOff         ServerState = "off"
)

// UnderWay reports whether the server's first attempt is still going on.
func (s ServerState) UnderWay() bool { return s == ServerStarting || s == ServerInstalling }

// ServerStatus describes one server. Tools counts those that pass its filters.
type ServerStatus struct {
	Name   string      `json:"name"`
	State  ServerState `json:"state"`
	Tools  int         `json:"tools"`
	Detail string      `json:"detail"`
	Remedy string      `json:"remedy,omitempty"`
	Code   link.Code   `json:"code,omitempty"`

	From      string    `json:"from,omitempty"`      // spec, organization, project NAME or workspace
	Listed    int       `json:"listed"`              // of Tools, those that a model sees without searching
	Tokens    int       `json:"tokens"`              // an estimate for those
	Warnings  []string  `json:"warnings,omitempty"`  // about its tools
	Version   string    `json:"version,omitempty"`   // of its package and runtime
	Contacted []string  `json:"contacted,omitempty"` // as egress lines
	Refused   []Refusal `json:"refused,omitempty"`

	SignIn     *SignIn      `json:"signIn,omitempty"`     // set if it has `auth: oauth`
	Changes    []ToolChange `json:"changes,omitempty"`    // to its tools, since they were pinned
	Advisories *Advisories  `json:"advisories,omitempty"` // against its packages
}

// A Refusal is a host that a container asked for in vain. Allow is the egress
// line that would let it through, if any would.
type Refusal struct {
	Host   string `json:"host"`
	Reason string `json:"reason"`
	Allow  string `json:"allow,omitempty"`
	Keys   string `json:"keys,omitempty"` // with OutsideKey, their names
}

// OutsideKey is a Refusal's reason for a server whose keys name the origins that it may reach.
const OutsideKey = "outside_key"

// An UpdateResult is what came of refreshing one server.
type UpdateResult string

const (
	Updated      UpdateResult = "updated"
	UpToDate     UpdateResult = "up_to_date"
	UpdateFailed UpdateResult = "failed" // the old version is kept
)

// An Update reports on one server.
type Update struct {
	Server string       `json:"server"`
	Result UpdateResult `json:"result"`
	From   string       `json:"from,omitempty"`
	To     string       `json:"to,omitempty"`
	Detail string       `json:"detail,omitempty"`
}

// Pruned names the packages and images that were freed.
type Pruned struct {
	Removed []string `json:"removed"`
}

// TestRequest names the server to test; empty for all.
type TestRequest struct {
	Server string `json:"server"`
}

// A Test is how far a server got when it was started afresh.
type Test struct {
	ServerStatus
	List []ServerTool  `json:"list"`
	Took time.Duration `json:"took"`
}

// A ServerTool is a tool as its server lists it, before any filter.
type ServerTool struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	ReadOnly    bool   `json:"readOnly"`
	Tokens      int    `json:"tokens"` // an estimate
}

// ApplyRequest carries a spec as it was written. Filename gives the stack its
// default name.
type ApplyRequest struct {
	Filename string `json:"filename"`
	Source   []byte `json:"source"`
	Now      bool   `json:"now,omitempty"` // end the run and the calls that it would wait for
}

// RemoveRequest says whether the workspace goes with the stack.
type RemoveRequest struct {
	Purge bool `json:"purge"`
}

// LogsRequest selects a server's lines, or with no Server the whole stack's.
type LogsRequest struct {
	Server string `json:"server"`
	Follow bool   `json:"follow"`
}

// Identity is what a client needs to seal a key to the dock.
type Identity struct {
	PublicKey sealing.PublicKey `json:"publicKey"`
}

// SetKeyRequest carries a sealed key; its name is inside the box.
type SetKeyRequest struct {
	Box sealing.Box `json:"box"`
}

// Key describes a stored key, without its value.
type Key struct {
	Name         string                `json:"name"`
	Destinations []sealing.Destination `json:"destinations"`
	SetAt        time.Time             `json:"setAt"`
	UsedBy       []string              `json:"usedBy"`
}

// KeyList is every stored key, by name.
type KeyList struct {
	Keys []Key `json:"keys"`
}

// ToolList holds MCP tool objects, as a model sees them.
type ToolList struct {
	Tools []json.RawMessage `json:"tools"`
}

// CallRequest is one tool call. Full turns the cut off, and JSON asks for the
// whole result rather than its text.
type CallRequest struct {
	Tool      string          `json:"tool"`
	Arguments json.RawMessage `json:"arguments"`
	Full      bool            `json:"full,omitempty"`
	JSON      bool            `json:"json,omitempty"`
}

// CallReply holds a call's outcome and either its text or its MCP CallToolResult.
// One with an Approval comes first, if the call must wait for that.
type CallReply struct {
	Approval string          `json:"approval,omitempty"`
	Outcome  observe.Outcome `json:"outcome"`
	Text     string          `json:"text,omitempty"`
	Result   json.RawMessage `json:"result,omitempty"`
}

// A LogLine is one masked line of a server's output.
type LogLine struct {
	Time   time.Time `json:"time"`
	Server string    `json:"server"`
	Text   string    `json:"text"`
}
