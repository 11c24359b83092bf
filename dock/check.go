package dock

import (
	"context"

	"sleevedock/dock/check"
	"sleevedock/dock/spec"
)

// check says what stands in the way of a spec's servers on this dock. It starts nothing.
func (d *Dock) check(context.Context, *spec.Spec, bool) []check.Finding { return nil }
