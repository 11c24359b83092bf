package packages

import (
	"slices"
	"strings"
)

// The rules of an install, for whoever judges a package from its metadata alone.

// NodeFits reports whether a version of Node is in a package's engines.node.
func NodeFits(wanted, version string) bool { return nodeFits(wanted)(version) }

// PythonFits reports whether a final release is in a PEP 440 specifier.
func PythonFits(wanted, version string) bool { return pythonFits(wanted)(version) }

// ComparePyPI orders two versions by their release numbers.
func ComparePyPI(a, b string) int {
	x, y := numbers(a), numbers(b)
	width := max(len(x), len(y))
	return slices.Compare(pad(x, width), pad(y, width))
}

// ParseRequirement reads a PyPI requirement that has no marker.
func ParseRequirement(text string) (Package, error) { return parseRequirement(text) }

// CheckPrograms says why the command would find nothing to run. files maps each program's name to
// its file, for each of the command's packages in order.
func (c Command) CheckPrograms(files []map[string]string) error {
	var all []installed
	for i, pkg := range c.Packages() {
		found := installed{Package: pkg}
		for name, file := range files[i] {
			found.Programs = append(found.Programs, program{Name: name, File: file})
		}
		slices.SortFunc(found.Programs, func(a, b program) int { return strings.Compare(a.Name, b.Name) })
		all = append(all, found)
	}
	_, err := pickProgram(all, c.Bin)
	return err
}
