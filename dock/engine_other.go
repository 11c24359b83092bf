//go:build !linux

package dock

import (
	"sleevedock/dock/api"
	"sleevedock/sandbox"
)

func openEngine(Options, string) (sandbox.Engine, error) {
	return nil, &api.Error{Message: "a dock runs only on Linux", Remedy: "start it on a Linux machine"}
}
