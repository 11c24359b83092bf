// Package spec reads the YAML that defines a stack.
//
// [Parse] checks a whole file and returns every [Problem] in it, each with its line, field and
// remedy. The [Spec] it returns has every default resolved and holds no positions, so two specs,
// or two servers, that mean the same are equal under [reflect.DeepEqual].
//
// A spec names keys and never holds one: a file with a pasted key is refused, and no Problem
// repeats the key.
//
// To add a field, give it a place in its type and read it where its neighbours are read (stack.go,
// server.go and the files they call). Asking a mapping for a field is what makes the field known.
// A field for one kind of server also goes in remoteFields or localFields.
package spec

import (
	"net/url"
	"slices"
	"time"

	"sleevedock/sandbox"
	"sleevedock/sandbox/egress"
	"sleevedock/sandbox/packages"
)

// Spec is one stack's definition.
type Spec struct {
	Name           string // safe in a URL path and in a volume's name
	Model          *Model // nil: the stack only serves tools
	Instructions   string
	Env            map[string]string
	Egress         egress.Allowlist
	Limits         sandbox.Limits
	MaxResultChars int
	Servers        []Server

	Project, Role string // what a console shares servers by; with no role, it shares none
	OwnServers    bool   // each run also gets the servers of /workspace/.mcp.json

	Builtins        []string // nil: all; see OffersBuiltin
	Approve         Approve  // for the built-in tools; each server has its own
	ApprovalTimeout time.Duration
	ToolSearch      bool // for every server

	Repos       []Repo
	Schedule    *Schedule // nil: runs start only when asked
	Notify      *Notify   // nil: nothing is sent
	Run         RunLimits
	DailyTokens int64
}

// RunLimits are what one run may spend.
type RunLimits struct {
	Turns  int
	Tokens int64
	Time   time.Duration
}

// Model is the model that does a stack's runs.
type Model struct {
	Provider, Name string
	Key            Value    // names a key, or is zero for an OpenAI-compatible server that takes none
	BaseURL        *url.URL // the provider's own when the spec gives none

	ContextTokens, MaxOutputTokens int // 0: the provider's default
}

// Value is plain Text or, when SecretRef is set, Prefix followed by the key of that name.
type Value struct {
	Text      string
	SecretRef string
	Prefix    string
	Optional  bool // left out when the dock has no such key
}

// Variable is a header, a query parameter or an environment variable.
type Variable struct {
	Name  string
	Value Value
}

// Server is an MCP server. Exactly one of Remote and Local is set.
type Server struct {
	Name, Prefix           string
	Tools                  []string // nil: all
	BlockedTools           []string
	Approve                Approve
	ToolSearch             bool // the stack's, unless the server sets its own
	Timeout                time.Duration
	Credentials            string // mask, block or allow: for those in a result that the dock does not hold
	AutoReconnect, Enabled bool
	Elicitation            bool     // it is told that it may ask the caller questions
	SharedFrom             string   // "organization" or "project NAME", as a console writes it; empty for the spec's own
	PinTools               bool     // a changed or new tool is withheld until a person accepts it
	AcceptAdvisories       []string // by id
	OAuth                  *OAuth   // nil: it has no sign-in
	Remote                 *Remote
	Local                  *Local
}

// Remote is a server reached at a URL. Headers and Query are in the spec's order.
type Remote struct {
	URL            *url.URL
	Transport      string // http or sse; empty: detected
	Headers, Query []Variable
}

// Local is a server that runs in a container of its own.
type Local struct {
	Command        packages.Command
	Args           []Value    // the server's own, after those of its command
	Env            []Variable // the stack's, then its own; each name once
	Egress         egress.Allowlist
	Workspace      Access
	Limits         sandbox.Limits
	InstallScripts bool
	Lazy           bool // started by its first call
}

// Access is what a local server may do with the stack's workspace.
type Access string

// The kinds of Access, as a spec writes them.
const (
	ReadWrite Access = "rw"
	ReadOnly  Access = "ro"
	NoAccess  Access = "none"
)

// KeyUse is one place where a spec names a key.
type KeyUse struct {
	Key      string
	Label    string // what masks it: "github.Authorization", "model.key", "db.args", "repos.key", "notify.url"
	Optional bool
}

// KeyUses lists the model's key, those of each server in order, disabled ones included, then those
// of the repositories and the webhook.
func (s *Spec) KeyUses() []KeyUse {
	var uses []KeyUse
	if s.Model != nil {
		uses = appendUse(uses, "model.key", s.Model.Key)
	}
	for i := range s.Servers {
		uses = append(uses, s.Servers[i].KeyUses()...)
	}
	for _, repo := range s.Repos {
		uses = appendUse(uses, "repos.key", repo.Key)
	}
	if s.Notify != nil {
		uses = appendUse(uses, "notify.url", s.Notify.URL)
	}
	return uses
}

// KeyUses lists the keys in the server's headers then query, or its variables then arguments,
// and then the secret of its OAuth client.
func (s *Server) KeyUses() []KeyUse {
	var named []Variable
	if s.Remote != nil {
		named = slices.Concat(s.Remote.Headers, s.Remote.Query)
	}
	if s.Local != nil {
		named = slices.Clone(s.Local.Env)
		for _, arg := range s.Local.Args {
			named = append(named, Variable{"args", arg})
		}
	}
	if s.OAuth != nil {
		named = append(named, Variable{"clientSecret", s.OAuth.ClientSecret})
	}
	var uses []KeyUse
	for _, v := range named {
		uses = appendUse(uses, s.Name+"."+v.Name, v.Value)
	}
	return uses
}

func appendUse(uses []KeyUse, label string, v Value) []KeyUse {
	if v.SecretRef == "" {
		return uses
	}
	return append(uses, KeyUse{Key: v.SecretRef, Label: label, Optional: v.Optional})
}
