package packages

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/Masterminds/semver/v3"
)

// nodeFits reads a package's engines.node. A range that cannot be read rules nothing out, as npm
// would run the package too.
func nodeFits(wanted string) func(version string) bool {
	constraint, err := semver.NewConstraint(wanted)
	return func(version string) bool {
		parsed, bad := semver.NewVersion(version)
		return err != nil || bad != nil || constraint.Check(parsed)
	}
}

var (
	clause         = regexp.MustCompile(clausePattern)
	releaseNumbers = regexp.MustCompile(`\d+(\.\d+)*`)
)

// pythonFits reads a requires-python, by PEP 440's rules for final releases.
func pythonFits(wanted string) func(version string) bool {
	return func(version string) bool {
		return !slices.ContainsFunc(clause.FindAllStringSubmatch(wanted, -1), func(parts []string) bool {
			return !satisfies(numbers(version), parts[1], parts[2])
		})
	}
}

func satisfies(version []int, operator, operand string) bool {
	bound := numbers(operand)
	width := max(len(version), len(bound))
	version = pad(version, width)
	order := slices.Compare(version, pad(bound, width))
	startsWith := func(n int) bool { return slices.Equal(version[:n], bound[:n]) }
	switch operator {
	case "~=":
		return order >= 0 && startsWith(len(bound)-1)
	case "<", "<=", ">", ">=":
		return strings.Contains(operator, []string{"<", "=", ">"}[order+1])
	}
	equal := order == 0 || strings.HasSuffix(operand, ".*") && startsWith(len(bound))
	return equal == (operator != "!=")
}

func numbers(version string) []int {
	var parts []int
	for part := range strings.SplitSeq(releaseNumbers.FindString(version), ".") {
		n, _ := strconv.Atoi(part) // digits, or no version at all
		parts = append(parts, n)
	}
	return parts
}

func pad(version []int, width int) []int {
	return slices.Concat(version, make([]int, width-len(version)))
}
