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

	"sleevedock/observe"
	"sleevedock/sealing"
)

// StatusVersion numbers the shape of [Status].
const StatusVersion = 1

// ErrorTrailer is the HTTP trailer that holds a streamed answer's [Error].
const ErrorTrailer = "Dock-Error"

// An Error says what happened and, where that is known, what to do about it.
type Error struct {
	Message string `json:"message"`
	Remedy  string `json:"remedy,omitempty"`
}

func (e *Error) Error() string { return e.Message }

// Status is the whole dock at one moment.
type Status struct {
	Version     int           `json:"version"`
	Engine      string        `json:"engine"`
	Home        string        `json:"home"`
	Fingerprint string        `json:"fingerprint"`
	Stacks      []StackStatus `json:"stacks"`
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
	Name    string         `json:"name"`
	State   StackState     `json:"state"`
	Detail  string         `json:"detail,omitempty"`
	Remedy  string         `json:"remedy,omitempty"`
	Model   string         `json:"model,omitempty"`
	Sleeve  ServerStatus   `json:"sleeve,omitzero"`
	Servers []ServerStatus `json:"servers"`
}

// A ServerState is where a server is in its life.
type ServerState string

const (
	ServerInstalling ServerState = "installing"
	ServerStarting   ServerState = "starting"
	ServerReady      ServerState = "ready"
	ServerRetrying   ServerState = "retrying"
	ServerFailed     ServerState = "failed"
	ServerOff        ServerState = "off"
)

// ServerStatus describes one server. Tools counts those that pass its filters.
type ServerStatus struct {
	Name   string      `json:"name"`
	State  ServerState `json:"state"`
	Tools  int         `json:"tools"`
	Detail string      `json:"detail"`
	Remedy string      `json:"remedy,omitempty"`
}

// ApplyRequest carries a spec as it was written. Filename gives the stack its
// default name.
type ApplyRequest struct {
	Filename string `json:"filename"`
	Source   []byte `json:"source"`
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
type CallReply struct {
	Outcome observe.Outcome `json:"outcome"`
	Text    string          `json:"text,omitempty"`
	Result  json.RawMessage `json:"result,omitempty"`
}

// AskRequest starts a run.
type AskRequest struct {
	Task string `json:"task"`
}

// A RunUpdate is a tool call's start, its end (with an Outcome), or, last, the answer.
type RunUpdate struct {
	Tool     string          `json:"tool,omitempty"`
	Outcome  observe.Outcome `json:"outcome,omitempty"`
	Duration time.Duration   `json:"duration,omitempty"`
	Answer   *string         `json:"answer,omitempty"`
}

// A LogLine is one masked line of a server's output.
type LogLine struct {
	Time   time.Time `json:"time"`
	Server string    `json:"server"`
	Text   string    `json:"text"`
}
