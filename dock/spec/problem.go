package spec

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"sleevedock/sealing"
)

// Problem is one thing wrong with a spec. Its text is safe to print: it holds no key and no
// control character.
type Problem struct {
	Line    int    `json:"line,omitempty"`  // from 1; 0 for the file as a whole
	Field   string `json:"field,omitempty"` // such as mcpServers[1].headers.Authorization
	Message string `json:"message"`
	Remedy  string `json:"remedy"`
	Warning bool   `json:"warning,omitempty"` // the spec is valid all the same
}

// String gives the problem as one line: "line 4: warning: FIELD: MESSAGE; REMEDY".
func (p Problem) String() string {
	var b strings.Builder
	if p.Line > 0 {
		fmt.Fprintf(&b, "line %d: ", p.Line)
	}
	if p.Warning {
		b.WriteString("warning: ")
	}
	if p.Field != "" {
		b.WriteString(p.Field + ": ")
	}
	return b.String() + p.Message + "; " + p.Remedy
}

// Problems are a spec's errors and warnings, in the order of their lines.
type Problems []Problem

// HasErrors reports whether any of the problems is more than a warning.
func (ps Problems) HasErrors() bool {
	return slices.ContainsFunc(ps, func(p Problem) bool { return !p.Warning })
}

// String gives one problem a line.
func (ps Problems) String() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}

const (
	maxProblems      = 100
	maxMessageLength = 400
)

// report collects the problems of one file.
type report struct {
	lines    []string // the file's text
	problems Problems
}

// add keeps one problem past maxProblems, so that sorted knows there were more. An error always
// finds room: warnings must not crowd out what makes a spec invalid.
func (r *report) add(p Problem) {
	if len(r.problems) > maxProblems && (p.Warning || r.problems.HasErrors()) {
		return
	}
	p.Message = printable(p.Message)
	r.problems = append(r.problems, p)
}

func (r *report) fail(line int, message, remedy string) {
	r.add(Problem{Line: line, Message: message, Remedy: remedy})
}

func (r *report) sorted() Problems {
	ps := r.problems
	slices.SortStableFunc(ps, func(a, b Problem) int { return cmp.Compare(a.Line, b.Line) })
	if len(ps) > maxProblems {
		ps = append(ps, Problem{
			Message: "there may be more problems than these",
			Remedy:  "mend them, then check the file again",
			Warning: true,
		})
	}
	return ps
}

// printable guards against other packages' errors, which quote what they were given.
func printable(message string) string {
	if len(message) > maxMessageLength || sealing.LooksLikeCredential(message) {
		return "is not valid"
	}
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return '?'
		}
		return r
	}, message)
}
