package packages

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"sleevedock/internal/printable"
	"sleevedock/sandbox"
	"sleevedock/sandbox/egress"
	"sleevedock/sandbox/images"
)

//go:embed finish.js
var finishScript string

// npmCache is in the volume because a sandbox's /tmp is small, and counts as memory.
const npmCache = mountPath + "/.npm-cache"

var installLimits = sandbox.Limits{Memory: 2 << 30, CPUs: float64(min(runtime.NumCPU(), 2)), Pids: 512}

// An npmInstall is one run of npm into a fresh volume.
type npmInstall struct {
	engine   sandbox.Engine
	dialer   *egress.Dialer
	runtime  images.Runtime
	volume   string
	packages []Package
	scripts  bool
	progress func(line string)
}

func (n npmInstall) run(ctx context.Context) ([]installed, error) {
	registries, err := machineRegistries(ctx)
	if err != nil {
		return nil, err
	}
	if err := n.download(ctx, registries); err != nil {
		return nil, err
	}
	return n.finish(ctx)
}

func (n npmInstall) download(ctx context.Context, registries registries) error {
	args := slices.Concat([]string{
		"npm", "install", "--prefix=" + mountPath, "--cache=" + npmCache,
		"--ignore-scripts=" + strconv.FormatBool(!n.scripts),
		"--no-audit", "--no-fund", "--no-update-notifier", "--json", "--loglevel=http", "--logs-max=0",
		// By default npm takes over a minute to say that a registry is down.
		"--fetch-retry-mintimeout=500", "--fetch-retry-maxtimeout=1500",
	}, registries.flags(), []string{"--"})
	for _, pkg := range n.packages {
		args = append(args, pkg.String())
	}
	report := newNpmReport(func(fetched int) {
		n.progress(fmt.Sprintf("installing %s: %d downloads so far", n.packages[0], fetched))
	})
	network := n.dialer.Gate(registries.allow, report.connection)
	if err := n.sandboxed(ctx, args, network, &report.stdout, report); err != nil {
		return report.explain(err)
	}
	return nil
}

// finish describes what was installed. Packages wrote what it reads, so it checks all of it.
func (n npmInstall) finish(ctx context.Context) ([]installed, error) {
	args := []string{"node", "-e", finishScript, "--", npmCache}
	for _, pkg := range n.packages {
		args = append(args, pkg.Name)
	}
	var stdout, stderr tail
	if err := n.sandboxed(ctx, args, nil, &stdout, &stderr); err != nil {
		return nil, fmt.Errorf("inspect what npm installed: %w: %s", err, brief(stderr.String()))
	}
	var packages []installed
	if err := json.Unmarshal(stdout.text, &packages); err != nil || len(packages) != len(n.packages) {
		return nil, errors.New("what npm installed cannot be read back")
	}
	runnable := false
	for i := range packages {
		pkg := &packages[i]
		pkg.Package, pkg.Resolved = n.packages[i], printable.Line(pkg.Resolved)
		pkg.Programs = slices.DeleteFunc(pkg.Programs, func(p program) bool {
			return !binName.MatchString(p.Name) || !strings.HasPrefix(path.Clean(p.File), mountPath+"/")
		})
		runnable = runnable || len(pkg.Programs) > 0
	}
	if !runnable {
		return nil, errors.New("it has no program to run: check that it is a server and not a library; if it builds its program while installing, set installScripts: true")
	}
	return packages, nil
}

func (n npmInstall) sandboxed(ctx context.Context, args []string, network sandbox.Network, stdout, stderr io.Writer) error {
	return sandbox.Run(ctx, n.engine,
		sandbox.Policy{
			Name:   "install/" + n.packages[0].Name,
			Image:  n.runtime.Image,
			Mounts: []sandbox.Mount{{Volume: n.volume, Path: mountPath}},
			Limits: installLimits,
		},
		sandbox.Program{Args: args, Env: n.runtime.Env, Dir: mountPath, Stderr: stderr, Network: network},
		nil, stdout)
}
