package importer

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"sleevedock/dock/spec/importer/document"
)

// An entry is one server as the other tool has it, keys and placeholders included.
type entry struct {
	name, project         string
	url, transport        string
	command, image        string
	args                  []string
	env, headers          []setting
	prefix                string
	tools, blockedTools   []string // nil tools: all
	timeout               time.Duration
	disabled, noReconnect bool
	offline               bool

	notes []string
	err   error // why it cannot be carried over
}

// A setting is a variable, a header or a query parameter.
type setting struct{ name, text string }

// set adds a setting, or replaces the one of that name, in a copy of the list.
func set(settings []setting, name, text string) []setting {
	others := slices.DeleteFunc(slices.Clone(settings), func(s setting) bool { return s.name == name })
	return append(others, setting{name, text})
}

func (e *entry) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(e.notes, text) {
		e.notes = append(slices.Clip(e.notes), text)
	}
}

func (e *entry) refuse(field *document.Node, want string) {
	e.err = cmp.Or(e.err, fmt.Errorf("%s must be %s", quote(field.Name), want))
}

// The bounds of one entry, far above any real server's.
const (
	maxItems = 200
	maxText  = 64 << 10
)

// readEntry takes the fields of every tool at once, as none uses another's name in a different sense.
func readEntry(node *document.Node) entry {
	e := entry{name: cmp.Or(node.Name, node.Get("name").Text)}
	switch {
	case node.Kind != document.Table:
		e.err = errors.New("it is not a table of settings")
	case weight(node) > maxText:
		e.err = fmt.Errorf("its settings are over %d KiB", maxText>>10)
	default:
		e.readFields(node)
	}
	return e
}

func weight(node *document.Node) int {
	total := 16 + len(node.Name) + len(node.Text)
	for _, child := range node.Children {
		total += weight(child)
	}
	return total
}

func (e *entry) readFields(table *document.Node) {
	for _, field := range table.Children {
		if field.Kind != document.Absent {
			e.readField(field)
		}
	}
}

func (e *entry) readField(field *document.Node) {
	switch field.Name {
	case "name", "description", "gallery", "version": // these change nothing about a server
	case "type", "transport":
		if field.Kind == document.Table {
			e.readFields(field)
		} else {
			e.transport = strings.ToLower(e.text(field))
		}
	case "url", "serverUrl":
		e.url = strings.TrimSpace(e.text(field))
	case "command":
		e.command = strings.TrimSpace(e.text(field))
	case "args":
		e.args = e.list(field)
	case "env":
		for _, s := range e.settings(field) {
			e.env = set(e.env, s.name, s.text)
		}
	case "env_vars":
		e.readPassedVariables(field)
	case "headers", "http_headers":
		e.headers = append(e.headers, e.settings(field)...)
	case "env_http_headers":
		for _, s := range e.settings(field) {
			e.headers = set(e.headers, s.name, "${"+s.text+"}")
		}
	case "bearer_token_env_var":
		e.headers = set(e.headers, "Authorization", "Bearer ${"+e.text(field)+"}")
	case "bearer_token":
		e.headers = set(e.headers, "Authorization", "Bearer "+e.text(field))
	case "auth_header":
		e.headers = set(e.headers, "Authorization", e.text(field))
	case "prefix":
		e.prefix = e.text(field)
	case "enabled_tools", "allowed_tools", "includeTools":
		e.tools = e.list(field)
	case "disabled_tools", "blocked_tools", "disabledTools", "excludeTools":
		e.blockedTools = append(e.blockedTools, e.list(field)...)
	case "tool_timeout_sec", "timeout_secs":
		var err error
		if e.timeout, err = time.ParseDuration(strings.ReplaceAll(e.text(field), "_", "") + "s"); err != nil {
			e.refuse(field, "a number of seconds")
		}
	case "disabled":
		e.disabled = e.boolean(field) || e.disabled
	case "enabled":
		e.disabled = !e.boolean(field) || e.disabled
	case "auto_reconnect":
		e.noReconnect = !e.boolean(field)
	case "startup_timeout_sec", "startup_timeout_ms":
		e.note("%s is left out: the dock gives installing and starting their own time", field.Name)
	case "envFile":
		e.note(envFileNote)
	default:
		e.note("the field %s is not carried over", quote(field.Name))
	}
}

const envFileNote = "its file of variables is not read; add them under env, each key as a secretRef"

// readPassedVariables reads Codex's list of what to pass on from its own environment.
func (e *entry) readPassedVariables(field *document.Node) {
	if field.Kind != document.List || len(field.Children) > maxItems {
		e.refuse(field, "a list of names")
		return
	}
	for _, item := range field.Children {
		name := cmp.Or(item.Text, item.Get("name").Text)
		if !slices.ContainsFunc(e.env, func(s setting) bool { return s.name == name }) {
			e.env = set(e.env, name, "${"+name+"}")
		}
	}
}

func (e *entry) text(field *document.Node) string {
	if field.Kind != document.Scalar {
		e.refuse(field, "text")
	}
	return field.Text
}

func (e *entry) boolean(field *document.Node) bool {
	value, err := strconv.ParseBool(field.Text)
	if err != nil {
		e.refuse(field, "true or false")
	}
	return value
}

func (e *entry) list(field *document.Node) []string {
	texts := []string{}
	for _, item := range e.scalars(field, document.List, "a list of texts") {
		texts = append(texts, item.Text)
	}
	return texts
}

func (e *entry) settings(field *document.Node) (settings []setting) {
	for _, item := range e.scalars(field, document.Table, "a table of names and texts") {
		settings = append(settings, setting{item.Name, item.Text})
	}
	return settings
}

// scalars returns what a list or a table holds, less its nulls.
func (e *entry) scalars(field *document.Node, kind document.Kind, want string) []*document.Node {
	items := slices.DeleteFunc(slices.Clone(field.Children), func(item *document.Node) bool { return item.Kind == document.Absent })
	if field.Kind != kind || len(items) > maxItems || slices.ContainsFunc(items, func(item *document.Node) bool { return item.Kind != document.Scalar }) {
		e.refuse(field, fmt.Sprintf("%s, at most %d", want, maxItems))
		return nil
	}
	return items
}
