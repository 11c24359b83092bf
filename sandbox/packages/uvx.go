package packages

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// harmlessUvxFlags quieten uvx, or ask for what every install has anyway.
var harmlessUvxFlags = []string{"-q", "--quiet", "--no-progress", "--isolated", "--no-config", "--native-tls", "--no-build"}

// uvxOptions holds the values of uvx's own flags.
type uvxOptions struct {
	from, python string
	with         []string
}

func parseUvx(args []string) (Command, error) {
	options, next, err := uvxFlags(args)
	if err != nil {
		return Command{}, err
	}
	command := Command{ArgsFrom: next + 1}
	switch {
	case options.from == "" && next == len(args):
		return Command{}, errors.New(`uvx needs a package, as in args: ["server==1.2.3"]`)
	case options.from == "":
		options.from = args[next]
	case next == len(args) || !binName.MatchString(args[next]):
		return Command{}, errors.New("after --from and its package, uvx needs the name of the program to run")
	default:
		command.Bin = args[next]
	}
	if command.Python, err = parsePythonRequest(options.python); err != nil {
		return Command{}, err
	}
	return command.with(append([]string{options.from}, options.with...), parseRequirement)
}

// uvxFlags reads uvx's own flags, and gives the index of what follows them.
func uvxFlags(args []string) (options uvxOptions, next int, err error) {
	for ; next < len(args) && strings.HasPrefix(args[next], "-"); next++ {
		flag, value, hasValue := strings.Cut(args[next], "=")
		switch {
		case args[next] == "--":
			return options, next + 1, nil
		case slices.Contains(harmlessUvxFlags, args[next]):
			continue
		case strings.ContainsAny(flag, " \t"):
			return options, 0, errors.New(`each argument is an item of its own, as in args: ["--from", "server==1.2.3", "program"]`)
		case !slices.Contains([]string{"--from", "--with", "-w", "--python", "-p"}, flag):
			return options, 0, fmt.Errorf("the uvx flag %q is not supported: only --from, --with, --python, -q and -- are; "+
				"the index is a setting of the dock, and the server's own flags go after the package", flag)
		case hasValue:
		case next+1 == len(args):
			return options, 0, fmt.Errorf("%s needs a value after it", flag)
		default:
			next++
			value = args[next]
		}
		switch flag {
		case "--from":
			options.from = value
		case "--python", "-p":
			options.python = value
		default:
			options.with = append(options.with, listedRequirement.FindAllString(value, -1)...)
		}
	}
	return options, next, nil
}

const clausePattern = `(===?|~=|!=|<=?|>=?)\s*(v?\d[\w.!+*-]*)`

var (
	// A comma between extras, or before a further clause, does not end a requirement.
	listedRequirement = regexp.MustCompile(`(\[[^\]]*\]|,\s*[<>=!~]|[^,])+`)
	requirement       = regexp.MustCompile(`^([A-Za-z0-9](?:[\w.-]*[A-Za-z0-9])?)\s*(\[[\w.,\s-]*\])?\s*(.*)$`)
	specifier         = regexp.MustCompile(`^` + clausePattern + `(\s*,\s*` + clausePattern + `)*$`)
	pythonArchive     = regexp.MustCompile(`(?i)\.(whl|tar\.gz|zip)$`)
	pythonVersion     = regexp.MustCompile(`^(?:c?python@?)?(3(?:\.\d+){0,2})$`)
	nameSeparators    = regexp.MustCompile(`[-_.]+`)
)

// canonicalPyPI gives the one spelling of all that an index takes for the same project.
func canonicalPyPI(name string) string {
	return nameSeparators.ReplaceAllString(strings.ToLower(name), "-")
}

func withoutSpaces(text string) string { return strings.Join(strings.Fields(text), "") }

func parseRequirement(spec string) (Package, error) {
	spec = strings.TrimSpace(spec)
	if strings.ContainsAny(spec, `:/\`) || strings.HasPrefix(spec, ".") || pythonArchive.MatchString(spec) {
		return Package{}, errors.New("git, file and URL packages are not installed: name a package in the index, as in server==1.2.3")
	}
	parts := requirement.FindStringSubmatch(spec)
	if parts == nil {
		return Package{}, errors.New("not a PyPI package name: write name==version or name[extra]==version")
	}
	name, version := canonicalPyPI(parts[1]), parts[3]
	if version == "@latest" {
		version = ""
	} else if exact, ok := strings.CutPrefix(version, "@"); ok {
		version = "==" + exact
	}
	if version != "" && !specifier.MatchString(version) {
		return Package{}, fmt.Errorf("what follows %s is not a version or a range: write it as in %[1]s==1.2.3, with each argument an item of its own", name)
	}
	return Package{Ecosystem: PyPI, Name: name, Extras: withoutSpaces(parts[2]), Version: withoutSpaces(version)}, nil
}

// parsePythonRequest turns the value of --python into a range.
func parsePythonRequest(request string) (string, error) {
	if parts := pythonVersion.FindStringSubmatch(request); parts != nil {
		return "==" + parts[1] + ".*", nil
	}
	if request != "" && !specifier.MatchString(request) {
		return "", errors.New("--python takes a version of Python 3 or a range, as in 3.12 or >=3.11")
	}
	return withoutSpaces(request), nil
}
