package spec

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// builtinTools are the tools of the sleeve's own container.
var builtinTools = []string{"shell", "read_file", "write_file", "edit_file", "list_files", "fetch"}

// Approve says which calls wait for a person. The zero value holds none back.
type Approve struct {
	Writes   bool // every tool that is not marked read-only
	Patterns []string
}

func (a Approve) covers(tool string, readOnly bool) bool {
	return a.Writes && !readOnly || matchesAny(a.Patterns, tool)
}

// Offers reports whether the stack may list and call a tool, given the server's own name for it.
func (s *Server) Offers(tool string) bool {
	return (s.Tools == nil || matchesAny(s.Tools, tool)) && !matchesAny(s.BlockedTools, tool)
}

// NeedsApproval reports whether a call waits for a person, given the server's own name for the tool.
func (s *Server) NeedsApproval(tool string, readOnly bool) bool {
	return s.Approve.covers(tool, readOnly)
}

// OffersBuiltin reports whether the stack may list and call a built-in tool.
func (s *Spec) OffersBuiltin(tool string) bool {
	return s.Builtins == nil || matchesAny(s.Builtins, tool)
}

// BuiltinNeedsApproval reports whether a call to a built-in tool waits for a person.
func (s *Spec) BuiltinNeedsApproval(tool string, readOnly bool) bool {
	return s.Approve.covers(tool, readOnly)
}

func matchesAny(patterns []string, tool string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := matchGlob(pattern, tool) // Parse has refused malformed patterns
		return matched
	})
}

// matchGlob is path.Match with the slash made ordinary, so "delete_*" blocks "delete_repo/branch".
func matchGlob(pattern, name string) (bool, error) {
	return path.Match(strings.ReplaceAll(pattern, "/", "\x00"), strings.ReplaceAll(name, "/", "\x00"))
}

func matchesNone(pattern string, tools []string) bool {
	return !slices.ContainsFunc(tools, func(tool string) bool { return matchesAny([]string{pattern}, tool) })
}

func readBuiltins(m *mapping, stack *Spec) {
	check := func(item field, pattern string) {
		if matchesNone(pattern, builtinTools) {
			item.fail("matches no built-in tool", "write one of "+strings.Join(builtinTools, ", ")+"; a server's tools are set on that server")
		}
	}
	stack.Builtins = readPatterns(m.get("builtins"), "write [] for none or a list such as [read_file], or remove it for all", check)
	stack.Approve = readApprove(m.get("approve"), check)
}

func readServerTools(m *mapping, server *Server, stack *Spec) {
	const ownName = "write the tool's name as the server itself gives it"
	check := func(item field, pattern string) {
		if server.Name != "" && strings.HasPrefix(pattern, server.Name+"__") {
			item.fail("starts with the server's prefix", ownName)
		}
	}
	server.Tools = readPatterns(m.get("tools"), "write [] for no tools or a list of names, or remove it for all", check)
	server.BlockedTools = readPatterns(m.get("blockedTools").mayBeEmpty(), `write a list such as ["delete_*"]`, check)

	allNamed := len(server.Tools) > 0 && !strings.ContainsAny(strings.Join(server.Tools, ""), `*?[\`)
	approve := m.get("approve")
	server.Approve = readApprove(approve, func(item field, pattern string) {
		switch {
		case allNamed && matchesNone(pattern, server.Tools):
			item.fail("matches nothing in tools", ownName+", as in tools")
		case !allNamed && server.Prefix != server.Name+"__" && server.Prefix != "" && strings.HasPrefix(pattern, server.Prefix):
			item.warn("starts with the server's prefix, so it may match nothing", ownName)
		default:
			check(item, pattern)
		}
	})
	if stack.Approve.Writes && !approve.present() {
		approve.warn("is missing, and the stack's approve covers only the built-in tools", "add approve: writes, or approve: [] if no call to this server should wait")
	}
}

func readApprove(f field, check func(item field, pattern string)) Approve {
	if f.is(textKind) && f.node.text == "writes" {
		return Approve{Writes: true}
	}
	patterns := readPatterns(f, `write approve: writes, or a list such as ["create_*"]`, func(item field, pattern string) {
		if strings.EqualFold(pattern, "writes") {
			item.fail("would match only a tool named writes", "write approve: writes, with no brackets or dash")
			return
		}
		check(item, pattern)
	})
	return Approve{Patterns: append([]string(nil), patterns...)}
}

// readPatterns returns nil only when the field is left out. It refuses patterns that would quietly
// match nothing, since in blockedTools or approve those would leave a tool open. Each that is well
// formed goes to check.
func readPatterns(f field, remedy string, check func(item field, pattern string)) []string {
	if !f.present() {
		return nil
	}
	const patternRemedy = `write one tool's name, or one pattern such as "get_*"`
	patterns := []string{}
	for _, item := range f.items(remedy) {
		pattern := parsed(item, "", patternRemedy, func(text string) (string, bool) {
			_, err := matchGlob(text, "")
			return text, err == nil && text != "" && text == strings.TrimSpace(text) && !notGlob.MatchString(text)
		})
		if pattern != "" {
			check(item, pattern)
			patterns = append(patterns, pattern)
		}
	}
	return patterns
}

// notGlob matches several patterns written as one, and the marks of a regular expression.
var notGlob = regexp.MustCompile(`[,{|]|^\^|\$$|[_-]\.[*+]|^\.[*+]|\* `)
