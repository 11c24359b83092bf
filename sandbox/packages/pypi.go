package packages

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strings"

	"sleevedock/sandbox"
)

//go:embed inspect.py
var inspectPython string

const (
	venv       = mountPath + "/venv"
	venvPython = venv + "/bin/python"
	uvScratch  = mountPath + "/.uv"

	// peekWheel unpacks one package as if for a Python newer than any, to learn which it needs.
	peekWheel = `exec uv pip install --no-build --no-deps --python python3 --python-version 3.99 --target ` + uvScratch + `/peek -- "$@"`
	// installWheels starts no Python once a package is there, since a .pth file would run in it.
	// An environment finds the standard library from where its Python really is, not from a link to it.
	installWheels = `uv venv --quiet --python "$(readlink -f "$(command -v python3)")" ` + venv + `
exec uv pip install --no-build --python ` + venvPython + ` -- "$@"`
)

var uvSettings = []string{"UV_NO_CONFIG=1", "UV_PYTHON_DOWNLOADS=never", "UV_NO_PROGRESS=1", "NO_COLOR=1", "UV_NO_WRAP=1", "UV_HTTP_RETRIES=1"}

func (j *job) installPyPI(ctx context.Context) error {
	indexes, err := findIndexes(j.store.config.PyPI)
	if err != nil {
		return err
	}
	j.Sources = indexes.sources.withoutCredentials()
	command := j.request.Command
	if err := j.useRuntime(ctx, command.Python, pythonFits(command.Python)); err != nil {
		return err
	}
	j.progress(command.Package.String())
	if command.Python == "" {
		if err := j.peek(ctx, indexes); err != nil {
			return err
		}
	}
	// The environment is made for one Python, so another means installing again. That is needed
	// only where peek could not tell, and uv let the range pass: it ignores upper bounds.
	for again := false; ; again = true {
		if err := j.uv(ctx, indexes, installWheels, slices.Concat(j.specs(), j.pins())...); err != nil {
			return j.namePython(err)
		}
		// The environment's own Python runs .pth files, which could leave their package off the list.
		var pins string
		if err := j.ask(ctx, &pins, "python3", "-I", "-c", inspectPython, "pins", venv); err != nil {
			return err
		}
		declared, err := j.inspect(ctx, venvPython, "-I", "-c", inspectPython, "finish", uvScratch)
		j.Lock, j.Resolution = pins, fmt.Sprintf("%x", sha256.Sum256([]byte(pins)))
		if err != nil || again || command.Python != "" || pythonFits(declared)(j.Runtime.Version) {
			return err
		}
		// Packages have run in the volume, so it is not fit for a sandbox with credentials.
		if err := errors.Join(j.fitRuntime(ctx, declared, pythonFits), j.store.engine.RemoveVolume(ctx, j.Volume)); err != nil {
			return err
		}
	}
}

// pins gives the versions that the job must keep. Packages wrote them, so only plain ones pass.
func (j *job) pins() []string {
	if j.kept == nil {
		return nil
	}
	var pins []string
	for line := range strings.Lines(j.kept.Lock) {
		if pkg, err := parseRequirement(line); err == nil {
			pins = append(pins, pkg.String())
		}
	}
	return pins
}

// namePython adds to uv's refusal what it cannot know: another Python may have the wheels.
func (j *job) namePython(err error) error {
	if failed, ok := errors.AsType[*InstallerError](err); !ok || failed.Network != nil {
		return err
	}
	return fmt.Errorf(`%w (this was Python %s; if the wheels are for another, name it before the package, as in args: ["--python", "VERSION", %q])`,
		err, j.Runtime.Version, j.Title)
}

// peek picks the runtime by the newest release that the command allows. Left to itself, uv would
// quietly take an old release that fits the machine's Python.
func (j *job) peek(ctx context.Context, indexes *pypiIndexes) error {
	pkg := j.request.Command.Package
	if j.kept != nil {
		pkg.Version = "==" + j.kept.Packages[0].Resolved
	}
	err := j.uv(ctx, indexes, peekWheel, pkg.String())
	if failed, ok := errors.AsType[*InstallerError](err); ok && failed.Network == nil {
		return nil // its wheels may be for particular Pythons; if it is missing, the install will say so
	}
	if err != nil {
		return err
	}
	var declared string
	if err := j.ask(ctx, &declared, "python3", "-I", "-c", inspectPython, "peek", uvScratch); err != nil {
		return err
	}
	return j.fitRuntime(ctx, declared, pythonFits)
}

func (j *job) uv(ctx context.Context, indexes *pypiIndexes, script string, specs ...string) error {
	// The cache may quote a request's Authorization header, so with credentials it is kept in memory.
	cache := []string{"UV_CACHE_DIR=" + uvScratch + "/cache"}
	if len(indexes.secrets) > 0 {
		cache = []string{"UV_CACHE_DIR=/tmp/uv", "UV_LINK_MODE=copy"}
	}
	return j.runInstaller(ctx, &indexes.access, sandbox.Program{
		Args: slices.Concat([]string{"/bin/sh", "-ec", script, "uv"}, specs),
		Env:  slices.Concat(uvSettings, cache, indexes.env),
	}, nil)
}
