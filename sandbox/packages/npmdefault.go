package packages

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"

	"sleevedock/sandbox"
)

// askDefaultRegistry makes npm print its own default, which is the public registry. npm wants two
// different files, and does not mind that they are absent.
var askDefaultRegistry = []string{
	"npm", "config", "get", "registry", "--userconfig=/nonexistent/user", "--globalconfig=/nonexistent/global",
	"--logs-max=0", "--no-update-notifier",
}

var knownPublicNpm atomic.Pointer[string]

// publicNpm asks the machine's npm for the public registry, once. It gives nothing if there is no npm.
func publicNpm(ctx context.Context) (string, error) {
	if known := knownPublicNpm.Load(); known != nil {
		return *known, nil
	}
	command := exec.CommandContext(ctx, askDefaultRegistry[0], askDefaultRegistry[1:]...)
	command.Dir = "/" // outside any project
	command.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(strings.ToLower(variable), "npm_config_") })
	output, err := command.Output()
	if errors.Is(err, exec.ErrNotFound) {
		return "", nil
	}
	if err != nil {
		return "", fmt.Errorf("read npm's default registry: %w; run `npm config get registry` to see why", err)
	}
	address := strings.TrimSpace(string(output))
	knownPublicNpm.Store(&address)
	return address, nil
}

// publicNpm turns to the runtime image's npm on a machine that has none.
func (j *job) publicNpm(ctx context.Context) (string, error) {
	if address, err := publicNpm(ctx); address != "" || err != nil {
		return address, err
	}
	if err := j.useRuntime(ctx, "", nil); err != nil {
		return "", err
	}
	var stdout, stderr tail
	if err := j.sandboxed(ctx, sandbox.Program{Args: askDefaultRegistry, Stderr: &stderr}, nil, &stdout); err != nil {
		return "", fmt.Errorf("read npm's default registry: %w: %s", err, ending(stderr.String()))
	}
	return strings.TrimSpace(stdout.String()), nil
}
