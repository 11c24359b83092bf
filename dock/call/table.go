package call

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"sleevedock/mcpclient"
	"sleevedock/sealing"
)

const defaultMaxResultChars = 20000

// Config is what a Path needs to know of its stack.
type Config struct {
	Servers        []Server
	Masker         *sealing.Masker // nil: the stack has no keys
	MaxResultChars int             // zero: 20,000
}

// A Server is one source of tools. The sleeve is the server "dock", with no prefix.
type Server struct {
	Name, Prefix string
	Offers       func(tool string) bool // asked with the server's own name for a tool; nil: all
	Client       *mcpclient.Client      // nil: not started
	Fault        string                 // why it is not started
}

func (s Server) offers(tool string) bool { return s.Offers == nil || s.Offers(tool) }

// A Tool is a server's tool as callers see it: renamed and masked.
type Tool struct {
	Name, Server string
	// Definition is the MCP tool object. It has no outputSchema, which would
	// promise structured content that the cut may drop.
	Definition  json.RawMessage
	Description string
	InputSchema json.RawMessage
	ReadOnly    bool // the server's own claim
}

// A table is an immutable view of a stack's servers and tools.
type table struct {
	config  Config
	sources []source
	routes  map[string]route // by listed name; filtered tools lead to a refusal
	tools   []Tool
}

// A source is a server, and how it stood when the table was built.
type source struct {
	Server
	status mcpclient.Status
}

func newTable(config Config) *table {
	config.Servers = slices.Clone(config.Servers)
	config.MaxResultChars = cmp.Or(config.MaxResultChars, defaultMaxResultChars)
	if config.Masker == nil {
		config.Masker = sealing.NewMasker(nil)
	}
	t := &table{config: config, routes: map[string]route{}}
	for _, server := range config.Servers {
		s := source{Server: server}
		if server.Client != nil {
			s.status = server.Client.Status()
		}
		t.sources = append(t.sources, s)
	}

	slices.SortStableFunc(t.sources, func(a, b source) int { return cmp.Compare(claim(b.Prefix), claim(a.Prefix)) })
	for _, s := range t.sources {
		for _, tool := range s.status.Tools {
			t.add(s.Server, tool)
		}
	}
	slices.SortFunc(t.tools, func(a, b Tool) int { return strings.Compare(a.Name, b.Name) })
	return t
}

func (t *table) add(server Server, tool mcpclient.Tool) {
	masked := t.config.Masker.Mask(tool.Name)
	name := listedName(server.Prefix, masked, func(name string) bool {
		_, taken := t.routes[name]
		return taken
	})
	route := route{server: server, tool: tool.Name, eventName: eventName(masked)}
	if !server.offers(tool.Name) {
		route.refusal = filtered
		t.routes[name] = route
		return
	}
	definition := listedDefinition(name, tool.Definition, t.config.Masker)
	t.routes[name] = route
	t.tools = append(t.tools, Tool{
		Name: name, Server: server.Name, Definition: definition, ReadOnly: tool.ReadOnly,
		Description: gjson.GetBytes(definition, "description").Str,
		InputSchema: json.RawMessage(gjson.GetBytes(definition, "inputSchema").Raw),
	})
}

// listedDefinition masks a valid tool object, renames it and drops its outputSchema.
func listedDefinition(name string, definition []byte, masker *sealing.Masker) []byte {
	copier := copier{masker: masker}
	listed, _ := jsontext.AppendQuote([]byte(`{"name":`), name) // a listed name is ASCII
	gjson.ParseBytes(bytes.ToValidUTF8(definition, replacement)).ForEach(func(member, value gjson.Result) bool {
		if member.Str != "name" && member.Str != "outputSchema" {
			listed = copier.appendValue(append(listed, ','), []byte(member.Raw))
			listed = copier.appendValue(append(listed, ':'), []byte(value.Raw))
		}
		return true
	})
	return append(listed, '}')
}
