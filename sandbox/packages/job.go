package packages

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"runtime"
	"slices"
	"strings"

	"sleevedock/internal/printable"
	"sleevedock/sandbox"
	"sleevedock/sandbox/images"
)

var installLimits = sandbox.Limits{Memory: 2 << 30, CPUs: float64(min(runtime.NumCPU(), 2)), Pids: 512}

// A job makes one install. Its sandboxes share a fresh volume, and each has either the registry's
// credentials or a package's code running in it, never both.
type job struct {
	store    *Store
	request  Request
	fresh    bool     // look for a newer runtime or image
	kept     *install // if not nil, its versions are the ones to install
	progress func(line string)
	install  // what it has made so far
}

// useRuntime picks the runtime that the job's next sandboxes, and in the end the server, run on.
func (j *job) useRuntime(ctx context.Context, wanted string, fits func(string) bool) (err error) {
	j.Runtime, err = j.store.library.Runtime(ctx, images.Want{
		Kind: j.request.Command.kind(), Range: wanted, Fits: fits, Fresh: j.fresh, Progress: j.progress,
	})
	return err
}

// fitRuntime changes the runtime unless it is in the range that a package declares.
func (j *job) fitRuntime(ctx context.Context, declared string, read func(string) func(string) bool) error {
	if fits := read(declared); !fits(j.Runtime.Version) {
		return j.useRuntime(ctx, brief(declared), fits)
	}
	return nil
}

func (j *job) pull(ctx context.Context) error {
	pulled, err := j.store.library.Pull(ctx, j.request.Command.Package.Version, j.fresh, j.progress)
	j.Runtime, j.Resolution = pulled.Runtime, pulled.Digest
	j.Entrypoint, j.Cmd, j.Dir = pulled.Entrypoint, pulled.Cmd, path.Join("/", pulled.Dir)
	return err
}

// specs gives the command's packages as their installer takes them.
func (j *job) specs() []string {
	var specs []string
	for _, pkg := range j.request.Command.Packages() {
		specs = append(specs, pkg.String())
	}
	return specs
}

// ask runs a script of ours with no network, on the names of the command's packages, and decodes what it prints.
func (j *job) ask(ctx context.Context, answer any, args ...string) error {
	for _, pkg := range j.request.Command.Packages() {
		args = append(args, pkg.Name)
	}
	stdout, stderr := tail{extra: maxLock}, tail{}
	if err := j.sandboxed(ctx, sandbox.Program{Args: args, Stderr: &stderr}, nil, &stdout); err != nil {
		return fmt.Errorf("inspect what was installed: %w: %s", err, ending(stderr.String()))
	}
	if json.Unmarshal(stdout.text, answer) != nil {
		return errors.New("what was installed cannot be read back")
	}
	return nil
}

// inspect records what a script finds in the volume, and gives the range of runtimes that the
// server's package declares. Packages wrote what the script reads, so all of it is checked.
func (j *job) inspect(ctx context.Context, script ...string) (declared string, err error) {
	var found struct {
		Runtime, Resolution, Lock string
		Packages                  []installed
	}
	if err := j.ask(ctx, &found, script...); err != nil {
		return "", err
	}
	wanted := j.request.Command.Packages()
	if len(found.Packages) != len(wanted) {
		return "", errors.New("what was installed cannot be read back")
	}
	for i := range found.Packages {
		pkg := &found.Packages[i]
		pkg.Package, pkg.Resolved = wanted[i], printable.Line(pkg.Resolved)
		pkg.Programs = slices.DeleteFunc(pkg.Programs, func(p program) bool {
			return !binName.MatchString(p.Name) || !strings.HasPrefix(path.Clean(p.File), mountPath+"/")
		})
	}
	j.Packages, j.Resolution, j.Lock = found.Packages, found.Resolution, found.Lock
	return found.Runtime, nil
}

// runInstaller runs npm or uv, which reaches only what access allows.
func (j *job) runInstaller(ctx context.Context, access *access, program sandbox.Program, stdin io.Reader) error {
	report := newReport(access, func(fetched int) {
		j.progress(fmt.Sprintf("%s: %d downloads so far", j.request.Command.Package, fetched))
	})
	program.Stderr, program.Network = report, j.store.dialer.Gate(access.allow, report.connection)
	if err := j.sandboxed(ctx, program, stdin, &report.stdout); err != nil {
		return report.explain(err)
	}
	return nil
}

func (j *job) sandboxed(ctx context.Context, program sandbox.Program, stdin io.Reader, stdout io.Writer) error {
	program.Env, program.Dir = slices.Concat(j.Runtime.Env, program.Env), mountPath
	return sandbox.Run(ctx, j.store.engine, sandbox.Policy{
		Name:   "install/" + j.request.Command.Package.Name,
		Image:  j.Runtime.Image,
		Mounts: []sandbox.Mount{{Volume: j.Volume, Path: mountPath}},
		Limits: installLimits,
	}, program, stdin, stdout)
}
