package check

import (
	"regexp"
	"slices"
	"strings"

	"sleevedock/sandbox/packages"
)

var markerToken = regexp.MustCompile(`"[^"]*"|'[^']*'|[<>=!~]+|not\s+in\b|[\w.]+|[()]`)

// A marker is what is left to read of a PEP 508 condition on a requirement.
type marker struct {
	tokens []string
	values map[string]string
}

// holds evaluates a condition. A variable that values lacks is empty.
func holds(condition string, values map[string]string) bool {
	const longest = 500 // bounds the recursion
	m := marker{markerToken.FindAllString(condition, longest), values}
	return len(m.tokens) == 0 || m.either()
}

func (m *marker) next() (token string) {
	if len(m.tokens) > 0 {
		token, m.tokens = m.tokens[0], m.tokens[1:]
	}
	return token
}

func (m *marker) take(token string) bool {
	return len(m.tokens) > 0 && m.tokens[0] == token && m.next() != ""
}

func (m *marker) either() bool {
	result := m.both()
	for m.take("or") {
		result = m.both() || result
	}
	return result
}

func (m *marker) both() bool {
	result := m.comparison()
	for m.take("and") {
		result = m.comparison() && result
	}
	return result
}

func (m *marker) comparison() bool {
	if m.take("(") {
		defer m.take(")")
		return m.either()
	}
	first, operator, second := m.next(), m.next(), m.next()
	left, right := m.value(first), m.value(second)
	switch {
	case operator == "in" || strings.HasPrefix(operator, "not"):
		return strings.Contains(right, left) == (operator == "in")
	case slices.ContainsFunc([]string{first, second}, func(name string) bool { return strings.HasPrefix(name, "python_") }):
		return packages.PythonFits(operator+right, left)
	}
	return operator == "==" && left == right || operator == "!=" && left != right
}

func (m *marker) value(token string) string {
	if text := strings.Trim(token, `"'`); text != token {
		return text
	}
	return m.values[token]
}
