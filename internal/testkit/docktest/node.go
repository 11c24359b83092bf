package docktest

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"sleevedock/dock/link"
	"sleevedock/dock/spec"
	"sleevedock/sealing"
)

// A node is what the uplink speaks for.
type node struct {
	identity *sealing.Identity
	changed  chan struct{}

	mu       sync.Mutex
	desired  link.Desired
	keys     map[string]sealing.Key
	reported map[string]link.KeyStatus
	edit     func(*link.Status)
	answers  Answers
	revoked  bool
}

func newNode(identity *sealing.Identity) *node {
	return &node{
		identity: identity, changed: make(chan struct{}, 1), edit: func(*link.Status) {},
		keys: map[string]sealing.Key{}, reported: map[string]link.KeyStatus{},
	}
}

func (n *node) update(change func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	change()
	select {
	case n.changed <- struct{}{}:
	default:
	}
}

func (n *node) Changed() <-chan struct{} { return n.changed }

func (n *node) Converge(_ context.Context, desired link.Desired) error {
	n.update(func() {
		n.desired = desired
		for _, name := range desired.RemoveKeys {
			delete(n.keys, name)
			delete(n.reported, name)
		}
		for _, sealed := range desired.Keys {
			n.reported[sealed.Name] = n.open(sealed)
		}
	})
	return nil
}

func (n *node) open(sealed link.SealedKey) link.KeyStatus {
	status := link.KeyStatus{Name: sealed.Name, BoxID: link.BoxID(sealed.Box)}
	switch key, err := n.identity.Open(sealed.Box); {
	case err != nil || key.Name != sealed.Name:
		status.Refused = link.CodeBadBox
	case len(key.Destinations) == 0:
		status.Refused = link.CodeNoDestinations
	default:
		n.keys[key.Name] = key
	}
	if key, held := n.keys[sealed.Name]; held {
		status.Fingerprint, status.Destinations = n.identity.FingerprintOf(key.Value), key.Destinations
	}
	return status
}

func (n *node) Revoked(context.Context) error {
	n.update(func() {
		n.revoked, n.desired = true, link.Desired{}
		clear(n.keys)
		clear(n.reported)
	})
	return nil
}

func (n *node) Status(context.Context) link.Status {
	n.mu.Lock()
	status, edit := link.Status{Engine: "oci", Version: "1.0.0"}, n.edit
	for _, stack := range n.desired.Stacks {
		status.Stacks = append(status.Stacks, ready(stack))
	}
	for _, name := range slices.Sorted(maps.Keys(n.reported)) {
		status.Keys = append(status.Keys, n.reported[name])
	}
	n.mu.Unlock()
	edit(&status)
	return status
}

func ready(stack link.Stack) link.StackStatus {
	status := link.StackStatus{Name: stack.Name, Version: stack.Version, State: link.Ready}
	parsed, _ := spec.Parse(stack.Name+".yaml", stack.Source)
	if parsed == nil {
		status.State, status.Code = link.Failed, link.CodeInvalidSpec
		return status
	}
	status.Model = parsed.Model != nil
	if stack.Schedule && parsed.Schedule != nil {
		status.NextRun = time.Now().Truncate(time.Hour).Add(time.Hour)
	}
	for _, server := range parsed.Servers {
		status.Servers = append(status.Servers, link.ServerStatus{Name: server.Name, State: link.Ready})
	}
	return status
}
