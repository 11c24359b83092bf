// Package link is the wire protocol between a dock and its console, for both ends.
//
// The dock connects with [Dial] and gets a [ToConsole]. The console serves [Path]
// with [Accept], looks up the key that the [Arrival] proved, and welcomes or refuses it:
//
//	arrival, err := link.Accept(w, r, key)
//	dock, err := arrival.Welcome(ctx, link.Welcome{DockID: id, LastEvent: last})
//	err = dock.Serve(ctx, receiver)
//
// [Desired] state goes down, whole. [Status] and numbered events go up, and hold
// only names, numbers and codes. Words go up only in answer to a [Method]:
//
//	details, err := link.Details.Ask(ctx, dock, link.DetailsRequest{Stack: "triage"})
//
// Messages are JSON over a WebSocket. An end ignores fields and kinds of message
// that it does not know, so adding one needs no new [Version].
package link

import (
	"crypto/sha256"
	"encoding/hex"

	"sleevedock/sealing"
)

const (
	// Version numbers the protocol. Both ends must have the same.
	Version = 1
	// Path is where a console accepts links.
	Path = "/link"
)

// Desired is all that a console wants of one dock. Each replaces the one before.
type Desired struct {
	// Stacks is complete: a console's stack that is not here is removed.
	Stacks []Stack `json:"stacks,omitempty"`
	// Keys are those that the dock has not acknowledged yet.
	Keys []SealedKey `json:"keys,omitempty"`
	// RemoveKeys names keys outright, since a deleted key cannot be sent again.
	RemoveKeys []string `json:"removeKeys,omitempty"`
}

// A Stack is one version of a spec.
type Stack struct {
	Name     string `json:"name"`
	Version  int    `json:"version"`
	Source   []byte `json:"source"`
	Schedule bool   `json:"schedule,omitempty"` // this dock is the one that fires it
}

// A SealedKey is a key on its way down. The dock refuses a box that holds another name.
type SealedKey struct {
	Name string      `json:"name"`
	Box  sealing.Box `json:"box"`
}

// BoxID names a box, so that a [KeyStatus] can acknowledge or refuse it.
func BoxID(box sealing.Box) string {
	sum := sha256.Sum256(box)
	return hex.EncodeToString(sum[:16])
}
