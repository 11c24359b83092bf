package spec

import (
	"fmt"
	"regexp"
	"strings"
	"time"
)

const (
	// MaxServers is the most that one stack has.
	MaxServers     = 10
	defaultTimeout = time.Minute
)

// The fields that only one kind of server has.
var (
	remoteFields = []string{"url", "transport", "headers", "query"}
	localFields  = []string{"command", "image", "args", "env", "egress", "workspace", "limits", "installScripts", "start", "acceptAdvisories"}
)

// A name or prefix leaves room for the tool's own name within the 64 characters that models take.
var (
	serverName = regexp.MustCompile(`^[\w-]{1,40}$`)
	toolPrefix = regexp.MustCompile(`^\w{0,41}_$`)
)

// readServers takes a list, or a mapping from name to server as other tools' configs have it.
func readServers(f field, stack *Spec) []Server {
	const remedy = `start each server with "- name: NAME"`
	var items []field
	switch f = f.mayBeEmpty(); {
	case !f.is(mappingKind):
		items = f.items(remedy)
	case isOneServer(f):
		f.fail("must be a list, but holds the fields of one server", remedy)
	default:
		items = f.entries(remedy)
	}
	if len(items) > MaxServers {
		f.fail(fmt.Sprintf("has %d servers, and a stack takes at most %d", len(items), MaxServers), "remove some, or split the stack in two")
		items = items[:min(len(items), 2*MaxServers)] // each one copies the stack's env
	}
	var servers []Server
	names, prefixes := firstUses{}, firstUses{}
	for _, item := range items {
		m, ok := item.mapping("write the server's name, and its url or command")
		if !ok {
			continue
		}
		server := readServer(m, stack)
		if names.claim(m.get("name"), "name", strings.ToLower(server.Name)) {
			prefixes.claim(m.get("prefix"), "prefix", server.Prefix)
		}
		servers = append(servers, server)
	}
	return servers
}

// isOneServer recognises a list of one whose dash was forgotten.
func isOneServer(f field) bool {
	for _, entry := range f.node.children {
		if entry.name == "name" && entry.node.kind == textKind {
			return true
		}
	}
	return false
}

// firstUses holds the line on which each of a set of unique values first appeared.
type firstUses map[string]int

func (u firstUses) claim(f field, what, value string) bool {
	if line, taken := u[value]; taken && value != "" {
		f.fail(fmt.Sprintf("the same %s is already used on line %d", what, line), "change or remove one of the two")
		return false
	}
	u[value] = f.line
	return true
}

func readServer(m *mapping, stack *Spec) Server {
	defer m.refuseUnknown()
	server := Server{
		Name:          readServerName(m),
		Timeout:       m.get("timeout").duration(defaultTimeout, 100*time.Millisecond, 24*time.Hour),
		Credentials:   m.get("credentials").oneOf("mask", "mask", "block", "allow"),
		AutoReconnect: m.get("autoReconnect").boolean(true),
		ToolSearch:    m.get("toolSearch").boolean(stack.ToolSearch),
		Enabled:       m.get("enabled").boolean(true),
		Elicitation:   m.get("elicitation").boolean(false),
		PinTools:      m.get("pinTools").boolean(false),
		SharedFrom:    parsed(m.get("sharedFrom"), "", "remove it: a console writes it", parseSharedFrom),
	}
	if server.Name != "" {
		server.Prefix = server.Name + "__"
	}
	server.Prefix = parsed(m.get("prefix"), server.Prefix, "use at most 42 letters, digits and _, ending in _", matching(toolPrefix))
	readServerTools(m, &server, stack)

	remote, local := m.get("url").present(), m.get("command").present()
	local = m.get("image").present() || local
	switch {
	case remote && !local:
		server.Remote = readRemote(m)
		refuseFields(m, localFields, "is for a local server, and this one has a url")
	case local && !remote:
		server.Local, server.AcceptAdvisories = readLocal(m, stack), readAdvisories(m.get("acceptAdvisories"))
		refuseFields(m, remoteFields, "is for a remote server, and this one has a command or an image")
	default:
		readRemote(m)
		readLocal(m, stack)
		m.get("acceptAdvisories")
		if remote {
			m.fail("has both a url and a command or image", "keep url for a remote server, or the other for a local one")
		} else {
			m.fail("has neither a url nor a command", "add url for a remote server, or command or image for a local one")
		}
	}
	server.OAuth = readOAuth(m, &server)
	if server.Local != nil {
		separateKeysFromWorkspace(m, server.Local, len(server.KeyUses()) > 0 || server.OAuth != nil)
	}
	return server
}

var advisoryID = regexp.MustCompile(`^[A-Za-z]\w*-[\w.:-]{1,100}$`)

func readAdvisories(f field) (ids []string) {
	for _, item := range f.mayBeEmpty().items("write a list of ids, as in [GHSA-xxxx-xxxx-xxxx]") {
		ids = append(ids, parsed(item, "", "write one advisory's id, as status gives it", matching(advisoryID)))
	}
	return ids
}

func refuseFields(m *mapping, names []string, message string) {
	for _, name := range names {
		if m.has(name) {
			m.get(name).fail(message, "remove it")
		}
	}
}

func readServerName(m *mapping) string {
	f := m.get("name")
	if m.name != "" { // the server is an entry of a mapping
		if f.present() && f.node.text != m.name {
			f.fail("differs from the name that the server is listed under", "remove it")
		}
		f = m.field
		f.node = &node{kind: textKind, text: m.name}
	}
	name := parsed(f.required("add a name, such as github"), "", "use at most 40 letters, digits, _ and -", matching(serverName))
	if strings.EqualFold(name, "dock") {
		f.fail(`the name "dock" is reserved for the built-in tools`, "choose another name")
	}
	return name
}
