package catalog

import (
	"slices"
	"strings"

	"sleevedock/dock/spec"
)

const (
	opening = "mcpServers:\n  -\n"
	indent  = "    "
)

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Clean returns a server as it is kept, however it was pasted: with plain line
// ends, and without the dash and the indentation that it had in a spec.
func Clean(server string) string {
	margin := ""
	lines := slices.Collect(strings.Lines(lineEnds.Replace(strings.TrimPrefix(server, "\ufeff"))))
	for i, line := range lines {
		text := strings.TrimLeft(line, " ")
		if strings.TrimSpace(text) == "" || strings.HasPrefix(text, "#") {
			continue
		}
		text = strings.TrimLeft(strings.TrimPrefix(text, "- "), " ")
		margin = strings.Repeat(" ", len(line)-len(text))
		lines[i] = margin + text
		break
	}
	for i, line := range lines {
		lines[i] = strings.TrimPrefix(line, margin)
	}
	return strings.TrimRight(strings.Join(lines, ""), " \n") + "\n"
}

// Source returns a spec that holds only the server.
func Source(server string) []byte {
	return []byte(opening + indent + strings.ReplaceAll(strings.TrimSuffix(Clean(server), "\n"), "\n", "\n"+indent) + "\n")
}

// Parse checks a server as a spec would, with the lines and fields of its
// problems counted from the server. It returns nil if any is an error.
func Parse(server string) (*spec.Server, spec.Problems) {
	stack, problems := spec.Parse("server", Source(server))
	for i := range problems {
		problem := &problems[i]
		problem.Line = max(0, problem.Line-strings.Count(opening, "\n"))
		problem.Field = strings.TrimPrefix(strings.TrimPrefix(problem.Field, "mcpServers[0]"), ".")
	}
	if stack == nil {
		return nil, problems
	}
	return &stack.Servers[0], problems
}
