package packages

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

// A program is one of an installed package's bins.
type program struct {
	Name   string `json:"name"`
	File   string `json:"file"`   // absolute, inside the volume
	Script bool   `json:"script"` // for plain node; otherwise it is a binary, or names its own interpreter
}

func (p program) args() []string {
	if p.Script {
		return []string{"node", p.File}
	}
	return []string{p.File}
}

// pickProgram finds the bin that a command names. If it names none, that is the first package's
// bin of its own name, or else its only one, which like npx it also accepts under several names.
func pickProgram(packages []installed, bin string) (program, error) {
	var programs []program
	var names []string
	for _, pkg := range packages {
		for _, p := range pkg.Programs {
			programs, names = append(programs, p), append(names, p.Name)
		}
	}
	main := packages[0]
	wanted := bin
	if bin == "" {
		wanted = path.Base(main.Name)
	}
	if i := slices.Index(names, wanted); i >= 0 {
		return programs[i], nil
	}
	if bin != "" {
		return program{}, fmt.Errorf("%s has no program named %s: choose from %s", main.Package, bin, strings.Join(names, ", "))
	}
	if slices.ContainsFunc(programs, func(p program) bool { return p.File != programs[0].File }) {
		return program{}, fmt.Errorf(`%s has several programs (%s): choose one, as in args: ["-p", "%[1]s", "%[3]s"]`,
			main.Package, strings.Join(names, ", "), names[0])
	}
	return programs[0], nil
}

// withPackagePrograms puts the installed bins on the PATH, as npx does, but last: a dependency
// whose bin is called node does not replace the runtime.
func withPackagePrograms(env []string) []string {
	for i, variable := range env {
		if strings.HasPrefix(variable, "PATH=") {
			env[i] += ":" + mountPath + "/node_modules/.bin"
		}
	}
	return env
}
