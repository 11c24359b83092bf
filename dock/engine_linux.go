package dock

import (
	"fmt"
	"path/filepath"

	"sleevedock/dock/api"
	"sleevedock/sandbox"
	"sleevedock/sandbox/oci"
)

func openEngine(options Options, id string) (sandbox.Engine, error) {
	if options.Engine != "" && options.Engine != "oci" {
		return nil, &api.Error{Message: fmt.Sprintf("there is no engine named %q", options.Engine), Remedy: "set DOCK_ENGINE to oci, or unset it"}
	}
	return oci.New(oci.Config{Dir: filepath.Join(options.Home, "oci"), Dock: id, Guest: options.Guest})
}
