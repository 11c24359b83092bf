package images

import (
	"context"
	"errors"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var pythonLayouts = []string{
	"$PYENV_ROOT/versions/*/bin", "$HOME/.pyenv/versions/*/bin",
	"$UV_PYTHON_INSTALL_DIR/*/bin", "$HOME/.local/share/uv/python/*/bin",
	"$HOME/.asdf/installs/python/*/bin", "$HOME/.local/share/mise/installs/python/*/bin",
}

var pythonSearch = search{
	commands: []string{"python3", "python"},
	layouts:  pythonLayouts,
	others:   regexp.MustCompile(`^python3\.\d+$`),
	describe: describePython,
}

// pythonFacts is what Python says of itself, which holds behind a shim or a virtual environment.
type pythonFacts struct {
	Program string
	Version string
	Library []string // the folders of the standard library
}

const pythonQuestion = `
import json, os, sys
print(json.dumps({
	"program": os.path.realpath(getattr(sys, "_base_executable", sys.executable)),
	"version": "%d.%d.%d" % sys.version_info[:3],
	"library": sys.path,
}))`

func describePython(ctx context.Context, command string) (installation, error) {
	python, err := askFacts[pythonFacts](ctx, command, "-E", "-s", "-S", "-B", "-c", pythonQuestion)
	found := installation{program: python.Program, version: python.Version, add: python.add}
	if compareVersions(python.Version, "3.8") < 0 {
		found.fault = errors.New("too old for uv")
	} else {
		_, found.fault = findUV(python.Program)
	}
	return found, err
}

func (python pythonFacts) add(ctx context.Context, root *rootfs) error {
	uv, err := findUV(python.Program)
	if err != nil {
		return err
	}
	for name, program := range map[string]string{"python": python.Program, "python3": python.Program, "uv": uv} {
		if err := root.addCommand(ctx, name, program); err != nil {
			return err
		}
	}
	// conda's Python would look for time zones under its own prefix.
	root.env = append(root.env, "PYTHONTZPATH=/usr/share/zoneinfo")
	for _, dir := range python.Library {
		if !path.IsAbs(dir) {
			continue // the working folder
		}
		if err := root.mirrorTree(dir, isUnusedByServers); err != nil {
			return err
		}
		if err := python.addModuleLibraries(ctx, root, dir); err != nil {
			return err
		}
	}
	return nil
}

// addModuleLibraries adds what the compiled modules in dir link to, such as OpenSSL and SQLite.
func (python pythonFacts) addModuleLibraries(ctx context.Context, root *rootfs, dir string) error {
	loader, err := loaderOf(python.Program)
	if loader == "" {
		return err
	}
	for _, module := range filesIn(dir, compiledModule) {
		if isUnusedByServers(module) {
			continue
		}
		// A module whose library the machine lacks cannot be imported outside the image either.
		err := root.addLibraries(ctx, loader, module)
		if _, lacking := errors.AsType[*exec.ExitError](err); err != nil && !lacking {
			return err
		}
	}
	return ctx.Err()
}

var (
	compiledModule  = regexp.MustCompile(`\.so$`)
	unusedByServers = regexp.MustCompile(`^((site|dist)-packages|tests?|idlelib|turtledemo|ensurepip|lib2to3|config-3\..*|EXTERNALLY-MANAGED)$` +
		`|^(_?tkinter|_test|_ctypes_test|sitecustomize)|\.opt-\d\.pyc$`)
)

// isUnusedByServers picks the user's own packages and settings, and the parts of the standard
// library that only a developer or a desktop needs.
func isUnusedByServers(name string) bool {
	return unusedByServers.MatchString(path.Base(name)) || isRegistryConfig(name)
}

// findUV gives the uv program itself, never a shim. Any uv serves any Python.
func findUV(python string) (string, error) {
	for _, dir := range slices.Concat(pathDirs(), []string{path.Dir(python)}, layoutDirs(slices.Concat([]string{"$HOME/.local/bin", "$HOME/.cargo/bin"}, pythonLayouts))) {
		uv, err := filepath.EvalSymlinks(path.Join(dir, "uv"))
		if err == nil && strings.HasSuffix(uv, "/uv") && isCompiled(uv) {
			return uv, nil
		}
	}
	return "", errors.New("uv is not installed")
}
