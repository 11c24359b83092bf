package dock

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"slices"

	"sleevedock/dock/api"
	"sleevedock/dock/state"
)

func (s *server) listID() state.ListID {
	return state.ListID{Stack: s.stack.name, Server: s.name, Source: s.plan.source}
}

// transient servers last for one test or one run, and their lists are not kept.
func (s *server) transient() bool { return s.stack.trial || s.plan.gated != nil }

// knownTools returns the list that the server gave last time, so that its tools
// are on offer before it has started.
func (s *server) knownTools() (tools []json.RawMessage) {
	if s.transient() {
		return nil
	}
	stored, err := s.stack.db.ToolList(context.Background(), s.listID())
	if err == nil && stored != nil {
		s.storedList.Store(new(sha256.Sum256(stored)))
		err = json.Unmarshal(stored, &tools)
	}
	if err != nil {
		s.stack.log.Warn("a stored tool list cannot be read", "stack", s.stack.name, "server", s.name, "error", err)
	}
	return tools
}

// awaitLists waits until each server has a list, stored or new, or has had its
// first attempt; or until ctx ends.
func (s *stack) awaitLists(ctx context.Context) {
	unlisted := func(server api.ServerStatus) bool { return underWay(server) && server.Tools == 0 }
	for {
		changed, status := s.changed.next(), s.status()
		if !unlisted(status.Sleeve) && !slices.ContainsFunc(status.Servers, unlisted) {
			return
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

// storeTools keeps the server's list if that has changed. A list that holds a
// key is not kept at all, as a mask could break its JSON or rename a tool.
func (s *server) storeTools() {
	status := s.client.Status()
	if !status.Listed || s.transient() {
		return
	}
	definitions := make([][]byte, len(status.Tools))
	for i, tool := range status.Tools {
		definitions[i] = tool.Definition
	}
	list := append(append([]byte("["), bytes.Join(definitions, []byte(","))...), ']')
	digest := sha256.Sum256(list)
	if before := s.storedList.Swap(&digest); before != nil && *before == digest {
		return
	}
	if _, holdsKey := s.stack.current().masker.FindSecret(list); holdsKey {
		list = []byte("[]")
	}
	if err := s.stack.db.PutToolList(context.Background(), s.listID(), list); err != nil {
		s.stack.log.Warn("a tool list was not stored", "stack", s.stack.name, "error", err)
	}
}
