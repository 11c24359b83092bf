package importer

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"sleevedock/dock/spec"
)

// maxLine is the longest list that stays on one line.
const maxLine = 100

// render writes a spec as a person would, with the short mappings and lists on one line.
func render(servers []*server) string {
	var y yamlText
	y.WriteString("mcpServers:\n")
	for i, s := range servers {
		if i > 0 {
			y.WriteString("\n")
		}
		fmt.Fprintf(&y, "  - name: %s\n", scalar(s.name))
		if s.url != "" {
			y.text("url", s.url)
			y.text("transport", s.transport)
			y.variables("headers", s.specHeaders)
			y.variables("query", s.specQuery)
		} else {
			y.text("command", s.command)
			y.text("image", s.image)
			if len(s.specArgs) > 0 {
				y.list("args", each(s.specArgs, func(arg spec.Value) string { return value(arg, strconv.Quote) }))
			}
			y.variables("env", s.specEnv)
		}
		y.options(s)
	}
	return y.String()
}

// yamlText writes a server's fields, and leaves out those that are empty.
type yamlText struct{ strings.Builder }

func (y *yamlText) options(s *server) {
	if s.offline {
		y.list("egress", nil)
	}
	y.text("prefix", s.prefix)
	if s.tools != nil {
		y.list("tools", each(s.tools, strconv.Quote))
	}
	if len(s.blockedTools) > 0 {
		y.list("blockedTools", each(s.blockedTools, strconv.Quote))
	}
	if s.timeout != 0 {
		y.field("timeout", strconv.FormatFloat(s.timeout.Seconds(), 'f', -1, 64)+"s")
	}
	if s.noReconnect {
		y.field("autoReconnect", "false")
	}
	if s.disabled {
		y.field("enabled", "false")
	}
}

func (y *yamlText) field(name, yaml string) { fmt.Fprintf(y, "    %s: %s\n", name, yaml) }

func (y *yamlText) text(name, text string) {
	if text != "" {
		y.field(name, scalar(text))
	}
}

func (y *yamlText) list(name string, items []string) {
	if line := "[" + strings.Join(items, ", ") + "]"; len(line) <= maxLine {
		y.field(name, line)
		return
	}
	fmt.Fprintf(y, "    %s:\n      - %s\n", name, strings.Join(items, "\n      - "))
}

func (y *yamlText) variables(name string, variables []spec.Variable) {
	if len(variables) > 0 {
		fmt.Fprintf(y, "    %s:\n", name)
	}
	for _, v := range variables {
		fmt.Fprintf(y, "      %s: %s\n", scalar(v.Name), value(v.Value, scalar))
	}
}

func value(v spec.Value, plain func(string) string) string {
	if v.SecretRef == "" {
		return plain(v.Text)
	}
	fields := "secretRef: " + scalar(v.SecretRef)
	if v.Prefix != "" {
		fields += ", prefix: " + strconv.Quote(v.Prefix)
	}
	if v.Optional {
		fields += ", optional: true"
	}
	return "{ " + fields + " }"
}

var (
	bareText = regexp.MustCompile(`^[A-Za-z/]([\w./:@=?&%+-]*[\w/])?$`)
	yamlWord = regexp.MustCompile(`(?i)^(true|false|null|yes|no|on|off|y|n)$`)
)

// scalar quotes whatever YAML could read as something else. Go's escapes are all YAML's too.
func scalar(text string) string {
	if bareText.MatchString(text) && !yamlWord.MatchString(text) {
		return text
	}
	return strconv.Quote(text)
}

func each[T any](items []T, write func(T) string) []string {
	written := make([]string, len(items))
	for i, item := range items {
		written[i] = write(item)
	}
	return written
}
