package packages

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
)

// harmlessNpxFlags only quieten npx or answer its prompt.
var harmlessNpxFlags = []string{"-y", "--yes", "--yes=true", "-q", "--quiet", "-s", "--silent"}

func parseNpx(args []string) (Command, error) {
	specs, next, err := npxFlags(args)
	if err != nil {
		return Command{}, err
	}
	command := Command{ArgsFrom: next + 1}
	switch {
	case next == len(args) && len(specs) == 0:
		return Command{}, errors.New(`npx needs a package, as in args: ["@scope/server@1.2.3"]`)
	case len(specs) == 0:
		specs = args[next : next+1]
	case next == len(args) || !binName.MatchString(args[next]):
		return Command{}, errors.New("after --package, npx needs the name of the program to run")
	default:
		command.Bin = args[next]
	}
	return command.with(specs, parseNpmSpec)
}

// npxFlags reads npx's own flags. It gives the values of --package and the index of what follows.
func npxFlags(args []string) (specs []string, next int, err error) {
	for ; next < len(args) && strings.HasPrefix(args[next], "-"); next++ {
		flag, value, hasValue := strings.Cut(args[next], "=")
		switch {
		case args[next] == "--":
			return specs, next + 1, nil
		case slices.Contains(harmlessNpxFlags, args[next]):
		case strings.ContainsAny(flag, " \t"):
			return nil, 0, errors.New(`each argument is an item of its own, as in args: ["-y", "server@1.2.3"]`)
		case flag != "-p" && flag != "--package":
			return nil, 0, fmt.Errorf("the npx flag %q is not supported: only -y, -q, -p and -- are, and the server's own flags go after the package", flag)
		case hasValue:
			specs = append(specs, value)
		case next+1 == len(args):
			return nil, 0, fmt.Errorf("%s needs a package after it", flag)
		default:
			next++
			specs = append(specs, args[next])
		}
	}
	return specs, next, nil
}

var (
	npmName    = regexp.MustCompile(`^(@[A-Za-z0-9][\w.~-]*/[\w-]|[A-Za-z0-9])[\w.~-]*$`)
	npmTag     = regexp.MustCompile(`^[A-Za-z0-9][\w.-]*$`)
	npmArchive = regexp.MustCompile(`(?i)\.(tgz|tar\.gz|tar)$`)
	binName    = regexp.MustCompile(`^\w[\w.-]*$`)
)

const maxNpmName = 214

func parseNpmSpec(spec string) (Package, error) {
	spec = strings.TrimSpace(spec)
	name, version := spec, ""
	if at := strings.LastIndex(spec, "@"); at > 0 {
		name, version = spec[:at], spec[at+1:]
	}
	unscoped := !strings.HasPrefix(spec, "@")
	switch {
	case strings.ContainsAny(name, " \t"):
		return Package{}, errors.New(`a package name has no spaces: make each argument an item of its own, as in args: ["server@1.2.3", "--flag"]`)
	case strings.ContainsAny(spec, `:\#`), strings.Contains(version, "/"), unscoped && strings.Contains(name, "/"),
		strings.HasPrefix(spec, "."), npmArchive.MatchString(spec):
		return Package{}, errors.New("git, file, URL and alias packages are not installed: name a package in the npm registry, as in @scope/server@1.2.3")
	case !npmName.MatchString(name) || len(name) > maxNpmName:
		return Package{}, errors.New("not an npm package name: write name@version or @scope/name@version")
	}
	if _, err := semver.NewConstraint(version); version != "" && !npmTag.MatchString(version) && (err != nil || strings.ContainsAny(version, ",!")) {
		return Package{}, fmt.Errorf("what follows %s@ is not a version, a range or a tag: write it as in %[1]s@1.2.3, with each argument an item of its own", name)
	}
	return Package{Ecosystem: NPM, Name: name, Version: version}, nil
}
