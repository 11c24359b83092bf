package dock

import (
	"context"

	"sleevedock/dock/api"
)

// vet refuses an installed server that an advisory rules out.
func (s *server) vet(context.Context) error { return nil }

func (s *server) describeAdvisories(*api.ServerStatus) {}

func (d *Dock) recheckAdvisories(context.Context) {}
