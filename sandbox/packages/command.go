package packages

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"sleevedock/sandbox"
	"sleevedock/sandbox/images"
)

// The ecosystems that a Package can be from.
const (
	NPM   = "npm"
	PyPI  = "pypi"
	Image = "image"
)

// A Package is something to install from a registry.
type Package struct {
	Ecosystem string `json:"ecosystem"`
	Name      string `json:"name"` // canonical
	// Version is a version, a range, a tag or nothing. For PyPI it is a specifier, as in ==1.2,
	// and for an image the whole reference.
	Version string `json:"version,omitempty"`
	Extras  string `json:"extras,omitempty"` // as in [cli,socks]
}

// Pinned reports whether the package names exactly one version.
func (p Package) Pinned() bool {
	switch p.Ecosystem {
	case PyPI:
		return strings.HasPrefix(p.Version, "==") && !strings.ContainsAny(p.Version, "*,")
	case Image:
		_, pinned, _ := images.ParseReference(p.Version)
		return pinned
	}
	_, err := semver.StrictNewVersion(strings.TrimLeft(p.Version, "=v"))
	return err == nil
}

// String gives the package as its installer takes it.
func (p Package) String() string {
	switch {
	case p.Ecosystem == Image:
		return p.Version
	case p.Ecosystem == NPM && p.Version != "":
		return p.Name + "@" + p.Version
	}
	return p.Name + p.Extras + p.Version
}

// A Command is what a server's command line asks to have installed and run.
type Command struct {
	Package  Package   // zero where Bin is a runtime's own program, or one in the workspace
	Extra    []Package // installed beside Package
	Bin      string    // the program, where the command line names one
	Python   string    // the range that uvx's --python asks for
	ArgsFrom int       // args[ArgsFrom:] are the server's own
}

// Sleeve is the command that serves a sleeve's built-in tools.
func Sleeve() Command { return Command{Bin: sandbox.GuestPath} }

// FromWorkspace reports whether the command runs code that a sleeve can edit.
func (c Command) FromWorkspace() bool { return c.Package.Name == "" && c.Bin != sandbox.GuestPath }

// Packages lists Package, if there is one, and Extra.
func (c Command) Packages() []Package {
	if c.Package.Name == "" {
		return nil
	}
	return append([]Package{c.Package}, c.Extra...)
}

// kind gives the runtime of any command but an image's.
func (c Command) kind() images.Kind {
	switch cmp.Or(c.Package.Ecosystem, c.Bin) {
	case NPM, "node":
		return images.Node
	case PyPI, "python3":
		return images.Python
	}
	return images.Base
}

// ErrUnknownCommand is the error for a command of no kind that a dock runs.
var ErrUnknownCommand = errors.New("the command must be npx, uvx, node, python or a program under " + sandbox.Workspace)

// ParseCommand reads a server's command and arguments. It touches neither disk nor network.
// Its errors repeat no URL and no flag's value, as those may hold a key.
func ParseCommand(command string, args []string) (Command, error) {
	switch command {
	case "npx":
		return parseNpx(args)
	case "uvx":
		return parseUvx(args)
	case "node", "python", "python3":
		if len(args) == 0 {
			return Command{}, fmt.Errorf("%s needs a script to run", command)
		}
		if command == "python" {
			command = "python3"
		}
		return Command{Bin: command}, nil
	}
	if command = path.Clean(command); !strings.HasPrefix(command, sandbox.Workspace+"/") {
		return Command{}, ErrUnknownCommand
	}
	return Command{Bin: command}, nil
}

// ParseImage gives the command that runs an image. It touches neither disk nor network.
func ParseImage(reference string) (Command, error) {
	repository, _, err := images.ParseReference(reference)
	return Command{Package: Package{Ecosystem: Image, Name: repository, Version: reference}}, err
}

// with gives the command its packages, of which the first is the server's.
func (c Command) with(specs []string, parse func(string) (Package, error)) (Command, error) {
	var all []Package
	for _, spec := range specs {
		pkg, err := parse(spec)
		if err != nil {
			return Command{}, err
		}
		if slices.ContainsFunc(all, func(other Package) bool { return other.Name == pkg.Name }) {
			return Command{}, fmt.Errorf("the package %s is named twice: keep one", pkg.Name)
		}
		all = append(all, pkg)
	}
	c.Package, c.Extra = all[0], append(c.Extra, all[1:]...)
	return c, nil
}
