package dock

import (
	"sleevedock/dock/api"
	"sleevedock/dock/call"
)

// pin is called with the stack's lock held, as the server is handed to the call path.
func (s *server) pin(*call.Server) {}

func (s *server) describeChanges(*api.ServerStatus) {}
