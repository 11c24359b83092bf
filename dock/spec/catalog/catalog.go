// Package catalog lists well-known MCP servers, and reads a server that stands outside any spec.
//
// Such a server is written as one item of a spec's mcpServers, with no dash:
//
//	name: deepwiki
//	url: https://mcp.deepwiki.com/mcp
//
// [Parse] checks it as a spec would, and [Source] makes a spec of it. To add a
// server to the catalog, add an entry to servers.yaml.
package catalog

import (
	_ "embed"
	"fmt"
	"sync"

	"github.com/goccy/go-yaml"
)

// An Entry is a server, and what to know before using it.
type Entry struct {
	Name    string   `yaml:"-"` // the server's
	Title   string   `yaml:"title"`
	Summary string   `yaml:"summary"`
	Hosts   []string `yaml:"hosts"` // that it needs; "*" is any that its stack allows
	Tried   bool     `yaml:"tried"` // this version has been run in a dock
	Token   *Token   `yaml:"token"` // nil: it takes none
	Server  string   `yaml:"server"`
}

// A Token is the key that a server takes.
type Token struct {
	Page  string `yaml:"page"`  // where to get one
	Power string `yaml:"power"` // what it can do
}

//go:embed servers.yaml
var data []byte

// Entries returns the catalog, which callers must not change.
func Entries() []Entry { return entries() }

var entries = sync.OnceValue(func() (all []Entry) {
	if err := yaml.UnmarshalWithOptions(data, &all, yaml.Strict()); err != nil {
		panic(err)
	}
	for i, entry := range all {
		server, problems := Parse(entry.Server)
		if server == nil {
			panic(fmt.Sprintf("%s in the catalog: %s", entry.Title, problems))
		}
		all[i].Name = server.Name
	}
	return all
})

// Find returns the entry of that name, or nil.
func Find(name string) *Entry {
	for _, entry := range Entries() {
		if entry.Name == name {
			return &entry
		}
	}
	return nil
}
