package spec

import (
	"fmt"
	"slices"
	"strings"
)

// ParseServers reads the servers of a .mcp.json, with the stack's defaults. Each stands alone: one
// that is not valid is a Problem, and the rest are returned. A sleeve can write the file, so a
// server that names a key, signs in, or sets its own limits or masking is not valid. The caller checks
// egress, and names and prefixes against the stack's own.
func ParseServers(stack *Spec, source []byte) ([]Server, Problems) {
	var r report
	var servers []Server
	if document := r.document(source); document != nil {
		r.problems = nil // keys found by line: the file is not stored, and a field reports its own
		servers = readOwnServers(field{child: child{line: lineOf(document), node: r.resolve(document)}, report: &r}, stack)
	}
	return servers, r.sorted()
}

func readOwnServers(file field, stack *Spec) (servers []Server) {
	const remedy = `write { "mcpServers": { "NAME": { "command": ... } } }`
	m, ok := file.mapping(remedy)
	if !ok {
		return nil
	}
	names, prefixes := firstUses{}, firstUses{}
	for _, entry := range m.get("mcpServers").required(remedy).mayBeEmpty().entries(remedy) {
		if len(servers) == MaxServers || len(file.report.problems) > maxProblems {
			entry.fail(fmt.Sprintf("is left out with all after it, as at most %d servers are read", MaxServers), "remove some")
			break
		}
		entry.report = &report{lines: file.report.lines}
		server, ok := readOwnServer(entry, stack)
		if ok && names.claim(entry, "name", strings.ToLower(server.Name)) && prefixes.claim(entry, "prefix", server.Prefix) {
			servers = append(servers, server)
		}
		for _, problem := range entry.report.problems {
			file.report.add(problem)
		}
	}
	return servers
}

// readOwnServer takes an entry with a report of its own.
func readOwnServer(entry field, stack *Spec) (Server, bool) {
	m, ok := entry.mapping("write the server's url or command")
	if !ok || entry.node.holdsRefused() {
		return Server{}, false
	}
	kind := m.get("type").oneOf("", "stdio", "http", "streamable-http", "sse")
	disabled := m.get("disabled").boolean(false)
	refuseFields(m, []string{"limits", "credentials", "sharedFrom", "auth", "acceptAdvisories"}, "can be set only in the spec")
	server := readServer(m, stack)
	server.Enabled = server.Enabled && !disabled
	if server.Remote != nil && kind != "" && kind != "stdio" {
		server.Remote.Transport = strings.TrimPrefix(kind, "streamable-")
	}
	if len(server.KeyUses()) > 0 {
		entry.fail("names a key, and a workspace's servers get none", "move the server to the spec")
	}
	return server, !entry.report.problems.HasErrors()
}

func (n *node) holdsRefused() bool {
	return n.kind == refusedKind || slices.ContainsFunc(n.children, func(c child) bool { return c.node.holdsRefused() })
}
