// Package repos keeps a git repository checked out in a stack's workspace.
//
// Fill in a [Fetch] and call Do before each run. The key enters no container:
// git runs in a sandbox of its own, whose whole network is a relay in the dock
// that reads this one repository and adds the key. What git does there is in
// checkout.sh.
package repos

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"sleevedock/internal/printable"
	"sleevedock/sandbox"
	"sleevedock/sandbox/egress"
	"sleevedock/sandbox/packages"
	"sleevedock/sealing"
)

// Budget is how long one fetch may take.
const Budget = 15 * time.Minute

// ErrKeyRejected is in the error of a fetch whose key the git host turned down.
var ErrKeyRejected = errors.New("the git host rejected the key")

//go:embed checkout.sh
var checkoutScript string

// A Fetch brings one checkout up to date. Two fetches of one path must not overlap.
type Fetch struct {
	Engine    sandbox.Engine
	Dialer    *egress.Dialer
	Launch    packages.Launch // the sleeve's, for its image with git
	Stack     string
	Workspace sandbox.Mount
	URL       *url.URL
	Ref       string         // a branch, tag or commit; empty for the default branch
	Path      string         // a folder in the workspace
	Key       sealing.Secret // a token or "user:password"; zero for a public repository
}

// Do fetches the repository, and moves the checkout to Ref if that loses no
// local work. The note tells a model where the checkout is and how it stands.
// Neither it nor the error is masked.
func (f Fetch) Do(ctx context.Context) (note string, err error) {
	dir := path.Clean(f.Path)
	if !path.IsAbs(dir) {
		dir = path.Join(f.Workspace.Path, dir)
	}
	if !strings.HasPrefix(dir+"/", f.Workspace.Path+"/") {
		return "", fmt.Errorf("fetching %s: the path %q is outside the workspace", f.URL, f.Path)
	}
	standing, err := f.checkOut(ctx, dir)
	if err != nil {
		return "", fmt.Errorf("fetching %s: %w", f.URL, err)
	}
	return fmt.Sprintf("The git repository %s is checked out in %s. %s", f.URL, dir, standing), nil
}

func (f Fetch) checkOut(ctx context.Context, dir string) (standing string, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, Budget, fmt.Errorf("it took more than %v", Budget))
	defer cancel()
	relay := startRelay(ctx, f.Dialer.Transport(f.URL), f.URL, f.Key)
	defer relay.stop()

	var stdout, stderr tail
	policy := sandbox.Policy{Name: f.Stack + "/git", Image: f.Launch.Image, Mounts: []sandbox.Mount{f.Workspace}}
	err = sandbox.Run(ctx, f.Engine, policy, sandbox.Program{
		Args: []string{"/bin/sh", "-c", checkoutScript},
		Env: slices.Concat(f.Launch.Env, []string{
			"url=" + f.URL.String(), "relay=http://" + relayHost, "ref=" + f.Ref, "dir=" + dir, "stack=" + f.Stack,
		}),
		Stderr:  &stderr,
		Network: relay,
	}, nil, &stdout)
	if exit, ok := errors.AsType[*sandbox.ExitError](err); ok {
		if fault := relay.firstFault(); fault != nil {
			return "", fault
		}
		if len(stderr) > 0 && !exit.OutOfMemory {
			return "", errors.New(stderr.line())
		}
	}
	return stdout.line(), err
}

// A tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	const kept = 2000
	*t = append(*t, p...)
	*t = (*t)[max(0, len(*t)-kept):]
	return len(p), nil
}

func (t *tail) line() string { return printable.Line(string(*t)) }
