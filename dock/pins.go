package dock

import (
	"context"
	"errors"
	"fmt"

	"sleevedock/dock/api"
	"sleevedock/dock/call"
	"sleevedock/dock/call/pins"
	"sleevedock/internal/printable"
)

// Status shows this much of each server's changes; `dock accept` shows all.
const (
	shownChanges  = 20
	shownDiff     = 8000
	shownToolName = 200
)

// pin is called with the stack's lock held, as the server is handed to the call path.
func (s *server) pin(entry *call.Server) {
	if s.name == sleeveName || s.transient() {
		return
	}
	db, stack, name := s.stack.db, s.stack.name, s.name
	entry.PinTools = s.trust.Load().pinTools
	entry.Pins = &pins.Store{
		Load: func() ([]byte, error) { return db.ToolPins(context.Background(), stack, name) },
		Save: func(data []byte) error { return db.PutToolPins(context.Background(), stack, name, data) },
	}
}

func (s *server) describeChanges(status *api.ServerStatus) {
	changes, _ := s.stack.path.ToolChanges(s.name) // the path's warnings have the error
	status.Changes = s.describe(changes[:min(len(changes), shownChanges)])
	for i := range status.Changes {
		change := &status.Changes[i]
		if short := printable.Shorten(change.Diff, shownDiff); short != change.Diff {
			change.Diff, change.Digest = short, ""
		}
	}
	if more := len(changes) - shownChanges; more > 0 {
		status.Changes[shownChanges-1].Diff += fmt.Sprintf("\n(%d more tools have changed; `dock accept` shows them all)\n", more)
	}
}

func (s *server) describe(changes []pins.Change) (described []api.ToolChange) {
	for _, change := range changes {
		described = append(described, api.ToolChange{
			Tool: printable.Shorten(change.Tool, shownToolName), Added: change.Added, Withheld: s.trust.Load().pinTools,
			Diff: change.Diff(), Digest: change.Digest,
		})
	}
	return described
}

// toolChanges lists every change of every server, uncut.
func (s *stack) toolChanges() []api.ServerChanges {
	all := []api.ServerChanges{}
	for _, server := range s.current().servers {
		if server.name != sleeveName {
			changes, _ := s.path.ToolChanges(server.name)
			all = append(all, api.ServerChanges{Server: server.name, Changes: server.describe(changes)})
		}
	}
	return all
}

// acceptTools pins the definitions that the changes' digests name: all of them, or none.
func (s *stack) acceptTools(_ context.Context, server string, changes []api.ToolChange) error {
	digests := make([]string, len(changes))
	for i, change := range changes {
		digests[i] = change.Digest
	}
	err := s.path.AcceptTools(server, digests)
	if errors.Is(err, pins.ErrStale) {
		return &api.Error{Message: fmt.Sprintf("nothing of server %q was accepted: %v", server, err), Remedy: "review its changes again"}
	}
	if err == nil {
		s.log.Info("tools accepted", "stack", s.name, "server", server, "tools", len(changes))
		s.changed.raise()
	}
	return err
}

func (s *stack) serveChanges(_ context.Context, _ none, send func([]api.ServerChanges) error) error {
	return send(s.toolChanges())
}

func (s *stack) serveAccept(ctx context.Context, shown api.ServerChanges, send func(none) error) error {
	if err := s.acceptTools(ctx, shown.Server, shown.Changes); err != nil {
		return err
	}
	return send(none{})
}
