package packages

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"sleevedock/sandbox"
	"sleevedock/sandbox/images"
)

// A Launch is how to start a server. It is the caller's to change.
type Launch struct {
	Image       string
	Mounts      []sandbox.Mount
	Args        []string // the server's own are appended by the caller
	DefaultArgs []string // appended in their place if it has none
	Env         []string
	// Dir is set for an image, whose command may name files relative to it. Starting such a server
	// in the workspace would run what a sleeve put there.
	Dir     string
	Version string // for people: "2026.8.31 on Node 20.20.2"
	Tree    Tree
}

// An install is the record of all that a command runs on.
type install struct {
	Title      string         `json:"title"`
	Runtime    images.Runtime `json:"runtime"`
	Resolution string         `json:"resolution,omitempty"` // a digest of every version installed, or of the image

	Volume   string      `json:"volume,omitempty"`
	Scripts  bool        `json:"scripts,omitempty"`
	Packages []installed `json:"packages,omitempty"` // those that the command names, in its order
	Lock     string      `json:"lock,omitempty"`     // every version installed: npm's lock file, or a name==version a line
	Sources  Sources     `json:"sources,omitzero"`
	// Unrunnable says why the packages are no server. Such a record has nothing else but its Title.
	Unrunnable string `json:"unrunnable,omitempty"`

	Entrypoint []string `json:"entrypoint,omitempty"`
	Cmd        []string `json:"cmd,omitempty"`
	Dir        string   `json:"dir,omitempty"`
}

type installed struct {
	Package
	Resolved string    `json:"resolved"` // the version that the registry gave
	Programs []program `json:"programs"`
}

// A program is one of an installed package's bins or console scripts.
type program struct {
	Name   string `json:"name"`
	File   string `json:"file"`   // absolute, inside the volume
	Script bool   `json:"script"` // for plain node or python; otherwise it is a binary, or names its own interpreter
}

var runtimeTitles = map[images.Kind]string{images.Node: "Node", images.Python: "Python"}

func (i install) launch(command Command) (Launch, error) {
	if i.Unrunnable != "" {
		return Launch{}, errors.New(i.Unrunnable)
	}
	launch := Launch{
		Image: i.Runtime.Image, Env: slices.Clone(i.Runtime.Env), Args: []string{command.Bin},
		Version: strings.TrimSpace(runtimeTitles[command.kind()] + " " + i.Runtime.Version),
	}
	switch {
	case command.Package.Ecosystem == Image:
		launch.Args, launch.DefaultArgs = slices.Clone(i.Entrypoint), slices.Clone(i.Cmd)
		launch.Dir, launch.Version = i.Dir, i.Resolution
	case command.Bin == sandbox.GuestPath:
		launch.Args = append(launch.Args, "tools")
	case command.Package.Ecosystem != "":
		return i.launchPackage(launch, command)
	}
	return launch, nil
}

func (i install) launchPackage(launch Launch, command Command) (Launch, error) {
	program, err := pickProgram(i.Packages, command.Bin)
	if err != nil {
		return Launch{}, err
	}
	launch.Mounts = []sandbox.Mount{{Volume: i.Volume, Path: mountPath, ReadOnly: true}}
	launch.Version, launch.Tree = i.Packages[0].Resolved+" on "+launch.Version, i.tree()
	// npm's bins come last, so that a dependency whose bin is called node does not replace the runtime.
	interpreter, search := []string{"node"}, "PATH=%s:"+mountPath+"/node_modules/.bin"
	if command.Package.Ecosystem == PyPI {
		interpreter, search = []string{venvPython, "-I"}, "PATH="+venv+"/bin:%s"
		launch.Env = append(launch.Env, "PYTHONSAFEPATH=1", "PYTHONNOUSERSITE=1") // for Pythons that it starts
	}
	for n, variable := range launch.Env {
		if folders, ok := strings.CutPrefix(variable, "PATH="); ok {
			launch.Env[n] = fmt.Sprintf(search, folders)
		}
	}
	if launch.Args = []string{program.File}; program.Script {
		launch.Args = append(interpreter, program.File)
	}
	return launch, nil
}

var errNoProgram = errors.New("it has no program to run: check that it is a server and not a library")

// checkRunnable keeps a library from being recorded as a server.
func (i install) checkRunnable() error {
	if slices.ContainsFunc(i.Packages, func(pkg installed) bool { return len(pkg.Programs) > 0 }) {
		return nil
	}
	remedy := "`dock update` looks for a newer release"
	if i.Packages[0].Ecosystem == NPM && !i.Scripts {
		remedy += "; if it builds its program while installing, set installScripts: true"
	}
	return fmt.Errorf("%w; %s", errNoProgram, remedy)
}

// pickProgram finds the program that a command names. If it names none, that is the first package's
// program of its own name, or else its only one, which like npx it also accepts under several names.
func pickProgram(packages []installed, bin string) (program, error) {
	main := packages[0]
	if bin == "" {
		packages = packages[:1]
	}
	var programs []program
	var names []string
	for _, pkg := range packages {
		for _, p := range pkg.Programs {
			programs, names = append(programs, p), append(names, p.Name)
		}
	}
	i, flag := slices.Index(names, cmp.Or(bin, path.Base(main.Name))), "-p"
	if main.Ecosystem == PyPI {
		flag = "--from"
		if i < 0 && bin == "" {
			i = slices.IndexFunc(names, func(name string) bool { return canonicalPyPI(name) == main.Name })
		}
	}
	switch {
	case i >= 0:
		return programs[i], nil
	case len(programs) == 0:
		return program{}, fmt.Errorf("%s has no program to run: check that it is a server and not a library", main.Package)
	case bin != "":
		return program{}, fmt.Errorf("%s has no program named %s: choose from %s", main.Package, bin, strings.Join(names, ", "))
	case slices.ContainsFunc(programs, func(p program) bool { return p.File != programs[0].File }):
		return program{}, fmt.Errorf(`%s has several programs (%s): choose one, as in args: ["%s", "%[1]s", "%[4]s"]`,
			main.Package, strings.Join(names, ", "), flag, names[0])
	}
	return programs[0], nil
}
