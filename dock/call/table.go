package call

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"sleevedock/dock/call/pins"
	"sleevedock/mcpclient"
	"sleevedock/observe"
	"sleevedock/sealing"
)

const (
	defaultMaxResultChars  = 20000
	defaultMaxTools        = 128
	defaultApprovalTimeout = 15 * time.Minute
)

// Config is what a Path needs to know of its stack.
type Config struct {
	Servers        []Server
	Masker         *sealing.Masker // nil: the stack has no keys
	MaxResultChars int             // zero: 20,000
	MaxTools       int             // how many tools may be listed in all; zero: 128

	ApprovalTimeout time.Duration // zero: 15 minutes
	// OnApproval, which may be nil, is told of each call that starts to wait. It must not block.
	OnApproval func(Approval)
	// OnLapse is the same for a call that nobody decided in time.
	OnLapse func(Approval)
}

// A Server is one source of tools. The sleeve is the server "dock", with no prefix.
type Server struct {
	Name, Prefix string
	Offers       func(tool string) bool // asked with the server's own name for a tool; nil: all
	Client       *mcpclient.Client      // nil: not started
	Fault        string                 // why it is not started
	Timeout      time.Duration          // bounds a call's wait for its first start; zero: a minute
	Credentials  Credentials
	Expected     []string // the spec's `tools` patterns
	Blocked      []string // and its `blockedTools` patterns
	// NeedsApproval is asked with the server's own name for a tool; nil: none does.
	NeedsApproval func(tool string, readOnly bool) bool
	Guarded       []string // the spec's `approve` patterns
	Search        bool     // its tools are found with find_tools, however few they are

	Pins     *pins.Store // nil: its tools are not pinned
	PinTools bool        // a tool that differs from its pin is withheld
	// FromWorkspace marks a server that the sleeve chose. It is granted with the sleeve's tools.
	FromWorkspace bool
}

// Credentials says what happens to a credential in a result when the dock does
// not hold it. The stack's own keys are masked whatever it says.
type Credentials string

const (
	Mask  Credentials = "mask" // also the zero value
	Block Credentials = "block"
	Allow Credentials = "allow"
)

func (s Server) offers(tool string) bool { return s.Offers == nil || s.Offers(tool) }

// ofSleeve reports whether a server can reach the workspace on the sleeve's terms.
func (s Server) ofSleeve() bool { return s.Name == ownServer || s.FromWorkspace }

// A Tool is a server's tool as callers see it: renamed and masked.
type Tool struct {
	Name, Server string
	// Definition is the MCP tool object. It has no outputSchema, which would
	// promise structured content that the cut may drop.
	Definition  json.RawMessage
	Description string
	InputSchema json.RawMessage
	ReadOnly    bool // the server's own claim
	Own         bool // the path answers it, so it needs no sleeve
}

// A table is an immutable view of a stack's servers and tools.
type table struct {
	config   Config
	sources  []source
	routes   map[string]route // by listed name; filtered tools lead to a refusal
	tools    []Tool           // those that are listed
	unlisted *catalog         // the others
	bare     *table           // the two lists for a caller with NoBuiltins
}

// A source is a server, and how it stood when the table was built.
type source struct {
	Server
	status   mcpclient.Status
	entries  []entry
	offered  []Tool
	searched bool // its tools are left to find_tools
	shares   bool // its resources and prompts are on offer
	warnings []string
	misspelt bool       // a name in Guarded is not among its tools, so any of them may be the one meant
	book     *pins.Book // passes from table to table
	news     bool       // this table is the first to see a change to its tools
}

var noKeys = sealing.NewMasker(nil)

// newTable takes over what still holds of the table before, which may be nil.
func newTable(config Config, before *table) *table {
	config.Servers = slices.Clone(config.Servers)
	config.MaxResultChars = cmp.Or(config.MaxResultChars, defaultMaxResultChars)
	config.Masker = cmp.Or(config.Masker, noKeys)
	config.MaxTools = cmp.Or(config.MaxTools, defaultMaxTools)
	config.ApprovalTimeout = cmp.Or(config.ApprovalTimeout, defaultApprovalTimeout)
	t := &table{config: config, routes: ownRoutes()}
	for _, server := range config.Servers {
		s := source{Server: server}
		if server.Client != nil {
			s.status = server.Client.Status()
		}
		s.entries = t.entriesOf(s, before)
		t.review(&s, before)
		s.misspelt = slices.ContainsFunc(s.Guarded, func(name string) bool { return !isGlob(name) && !s.has(name) })
		s.shares = s.mayShare()
		t.sources = append(t.sources, s)
	}

	slices.SortStableFunc(t.sources, func(a, b source) int { return cmp.Compare(claim(b.Prefix), claim(a.Prefix)) })
	for i := range t.sources {
		s := &t.sources[i]
		for j := range s.entries {
			e := &s.entries[j]
			if j == 0 || e.name != s.entries[j-1].name || e.name == "" {
				t.add(s, e, s.status.Tools[j])
			} else if s.offers(e.name) {
				s.withhold(e, errors.New("it repeats the name of another, which is kept"))
			}
		}
	}
	t.bare = &table{config: config, sources: slices.DeleteFunc(slices.Clone(t.sources), source.ofSleeve)}
	t.list()
	t.bare.list()
	return t
}

func (t *table) add(s *source, e *entry, listed mcpclient.Tool) {
	name := listedName(s.Prefix, e.maskedName, func(name string) bool {
		_, taken := t.routes[name]
		return taken
	})
	route := route{server: s.Server, tool: e.name, eventName: eventName(e.maskedName), readOnly: e.tool.ReadOnly, admit: s.admission()}
	switch {
	case !s.offers(e.name):
		route.refusal = filtered
	case e.withheld != nil:
		route.refusal = &refusal{observe.Denied, "this tool is withheld, because " + e.withheld.Error()}
		s.withhold(e, e.withheld)
	case route.admit != nil && route.admit(listed) != nil:
		route.refusal = &refusal{observe.Denied, errUnaccepted.Error()}
	default:
		route.needsApproval = s.misspelt || s.NeedsApproval != nil && s.NeedsApproval(e.name, e.tool.ReadOnly)
		s.offered = append(s.offered, e.listedAs(name))
	}
	t.routes[name] = route
}

func (t *table) source(name string) *source {
	if at := slices.IndexFunc(t.sources, func(s source) bool { return s.Name == name }); at >= 0 {
		return &t.sources[at]
	}
	return nil
}
