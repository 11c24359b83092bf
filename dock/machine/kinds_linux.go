package machine

import (
	"context"
	"path/filepath"

	"sleevedock/sandbox"
	"sleevedock/sandbox/docker"
	"sleevedock/sandbox/oci"
)

// kinds are in order of preference: oci needs no daemon, and starts containers sooner.
var kinds = []kind{
	{"oci", openOCI, oci.Diagnose},
	{"docker", openDocker, docker.Diagnose},
}

// A copy of a home has its own volumes, and must leave the original's containers alone.
func openOCI(_ context.Context, o Options) (sandbox.Engine, error) {
	return oci.New(oci.Config{Dir: filepath.Join(o.Home, "oci"), Dock: shortID(o.Identity.Fingerprint() + o.Home), Guest: o.Guest})
}

// Docker keeps the volumes, and a home that has moved must find them again.
func openDocker(ctx context.Context, o Options) (sandbox.Engine, error) {
	return docker.New(ctx, docker.Config{Dir: filepath.Join(o.Home, "docker"), Dock: shortID(o.Identity.Fingerprint()), Guest: o.Guest})
}
