package spec

import "strings"

// Roles lists what a spec's role can be.
func Roles() []string { return []string{"lead", "writer", "reviewer"} }

// IsProject reports whether a name keeps to [NameRule].
func IsProject(name string) bool { return stackName.MatchString(name) }

// IsServerName reports whether a name has the form of a server's.
func IsServerName(name string) bool { return serverName.MatchString(name) }

// SharedFrom is what [Server.SharedFrom] holds for a project's server or, with none, the organization's.
func SharedFrom(project string) string {
	if project == "" {
		return "organization"
	}
	return "project " + project
}

func parseSharedFrom(text string) (string, bool) {
	project, ok := strings.CutPrefix(text, "project ")
	return text, ok && IsProject(project) || text == SharedFrom("")
}

// LocalWarnings are for a spec that is applied straight to a dock.
func (s *Spec) LocalWarnings() Problems {
	if s.Role == "" {
		return nil
	}
	return Problems{{
		Field: "role", Message: "has no effect here, as shared servers come only through a console",
		Remedy: "apply the spec with --console, or write the servers into it", Warning: true,
	}}
}
