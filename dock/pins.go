package dock

import (
	"context"

	"sleevedock/dock/api"
	"sleevedock/dock/call"
)

// pin is called with the stack's lock held, as the server is handed to the call path.
func (s *server) pin(*call.Server) {}

func (s *server) describeChanges(*api.ServerStatus) {}

func (s *stack) acceptTools(context.Context, string, []api.ToolChange) error {
	return &api.Error{Message: "no tool has changed"}
}
