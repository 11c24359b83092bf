package call

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"sleevedock/mcpclient"
	"sleevedock/sealing"
)

// A Kind is a list, other than of tools. Its value is the list's member in MCP's result.
type Kind = mcpclient.Kind

const (
	Resources = mcpclient.Resources
	Templates = mcpclient.Templates
	Prompts   = mcpclient.Prompts
)

// keyMembers names the member by which an entry of each kind is asked for.
var keyMembers = map[Kind]string{Resources: "uri", Templates: "uriTemplate", Prompts: "name"}

// maxURI bounds a URI or a template.
const maxURI = 8 << 10

// lists holds the merged list of each kind that has been asked for.
type lists struct {
	mu     sync.Mutex
	merged map[Kind]*merged
}

// A merged is one kind's list over all servers. It does not change.
type merged struct {
	masker    *sealing.Masker
	parts     []part // what it was made from
	entries   []json.RawMessage
	owners    map[string]owned // by the key that callers see
	templates []owned          // in the order of the spec
}

// A part is one server's list.
type part struct {
	server, prefix string
	credentials    Credentials
	items          []json.RawMessage
}

// An owned is a resource, template or prompt as its server knows it.
type owned struct {
	server, key string
	linkedBy    string // the tool that gave a link to it, if that is how it was found
}

// List returns the entries of every server that shares them, masked and sorted.
// A server that is down or slow gives its last list. The caller must not change them.
func (p *Path) List(ctx context.Context, kind Kind) ([]json.RawMessage, error) {
	if keyMembers[kind] == "" {
		return nil, fmt.Errorf("there is no list of %q", kind)
	}
	return p.list(ctx, kind).entries, ctx.Err()
}

func (p *Path) list(ctx context.Context, kind Kind) *merged {
	var waits sync.WaitGroup
	for _, s := range p.table.Load().sources {
		if s.shares {
			waits.Go(func() { s.Client.AwaitList(ctx, kind) })
		} else if s.filtersLists() {
			s.Client.WantList(kind) // so that a warning can say what is withheld
		}
	}
	waits.Wait()
	p.lists.mu.Lock()
	defer p.lists.mu.Unlock()
	return p.merge(kind)
}

// relist brings up to date the lists that have been asked for.
func (p *Path) relist() {
	p.lists.mu.Lock()
	defer p.lists.mu.Unlock()
	for kind := range p.lists.merged {
		p.merge(kind)
	}
}

// merge returns a list as it is now, and tells the watchers if it differs. It needs p.lists.mu.
func (p *Path) merge(kind Kind) *merged {
	t, before := p.table.Load(), p.lists.merged[kind]
	var parts []part
	for _, server := range t.config.Servers {
		if t.source(server.Name).shares {
			if before != nil {
				server.Client.WantList(kind) // it may have joined since
			}
			parts = append(parts, part{server.Name, server.Prefix, server.Credentials, server.Client.List(kind)})
		}
	}
	if before != nil && before.masker == t.config.Masker && slices.EqualFunc(before.parts, parts, part.same) {
		return before
	}
	now := newMerged(kind, parts, t.config.Masker)
	p.lists.merged[kind] = now
	if before != nil && !slices.EqualFunc(before.entries, now.entries, func(a, b json.RawMessage) bool { return bytes.Equal(a, b) }) {
		p.watchers.tell(Change{Resources: kind != Prompts, Prompts: kind == Prompts})
	}
	return now
}

// same compares items by identity: a client replaces its list, and never changes it.
func (a part) same(b part) bool {
	return a.server == b.server && a.prefix == b.prefix && a.credentials == b.credentials &&
		len(a.items) == len(b.items) && (len(a.items) == 0 || &a.items[0] == &b.items[0])
}

// newMerged gives a URI or a template that two servers list to the first of them.
func newMerged(kind Kind, parts []part, masker *sealing.Masker) *merged {
	m := &merged{masker: masker, parts: parts, owners: map[string]owned{}}
	entries := map[string]json.RawMessage{}
	taken := func(key string) bool { return entries[key] != nil }
	for _, part := range parts {
		c := copier{masker: masker, masksCredentials: part.credentials != Allow}
		seen := map[string]bool{}
		for _, item := range part.items {
			owner := owned{server: part.server, key: gjson.GetBytes(item, keyMembers[kind]).Str}
			if owner.key == "" || len(owner.key) > maxURI || seen[owner.key] {
				continue
			}
			seen[owner.key] = true
			key := string(c.mask([]byte(owner.key)))
			if kind == Prompts {
				key = listedName(part.prefix, key, taken)
			}
			entry := repairEntry(kind, key, item, &c)
			if entry == nil || taken(key) {
				continue
			}
			entries[key], m.owners[key] = entry, owner
			if kind == Templates {
				m.templates = append(m.templates, owner)
			}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		m.entries = append(m.entries, entries[key])
	}
	return m
}

// repairEntry returns an entry under key, masked, or nil if a client would refuse the whole list for it.
func repairEntry(kind Kind, key string, item []byte, c *copier) json.RawMessage {
	masked, clean := c.maskJSON(item)
	if !clean || len(masked) > maxToolBytes || deeperThan(masked, maxToolDepth) {
		return nil
	}
	parsed, quoted := gjson.ParseBytes(masked), string(appendQuoted(nil, []byte(key)))
	entry := prepend(`"`+keyMembers[kind]+`":`+quoted, rewrite(parsed, func(name string, value gjson.Result) string {
		if name == keyMembers[kind] || value.Type == gjson.Null {
			return ""
		}
		return repairToolMember(name, value)
	}))
	if parsed.Get("name").Type == gjson.Null {
		entry = prepend(`"name":`+quoted, entry)
	}
	var err error
	if kind == Prompts {
		err = json.Unmarshal([]byte(entry), new(mcp.Prompt))
	} else {
		err = json.Unmarshal([]byte(entry), new(mcp.Resource))
	}
	if err != nil || !jsontext.Value(entry).IsValid() {
		return nil
	}
	return json.RawMessage(entry)
}

// fits reports whether uri could come from a URI template. It is laxer than
// RFC 6570, as servers are: a plain variable stands for anything but a slash.
func fits(template, uri string) bool {
	literal, rest, open := strings.Cut(template, "{")
	if !strings.HasPrefix(uri, literal) {
		return false
	}
	pattern := []string{"^", regexp.QuoteMeta(literal)}
	for open {
		expression, after, _ := strings.Cut(rest, "}")
		literal, rest, open = strings.Cut(after, "{")
		variable := "[^/]*"
		if strings.ContainsAny(expression, "+#/?&*") {
			variable = ".*"
		}
		pattern = append(pattern, variable, regexp.QuoteMeta(literal))
	}
	matched, _ := regexp.MatchString(strings.Join(pattern, "")+"$", uri)
	return matched
}

// reaches reports whether a server, which may be nil, offers a resource: it shares all, or offers the tool that linked to it.
func (s *source) reaches(owner owned) bool {
	return s != nil && s.Client != nil && (s.shares || owner.linkedBy != "" && s.offers(owner.linkedBy))
}

// mayShare reports whether a server's resources and prompts are on offer. They
// would be a way around a spec that lists its tools, or that blocks or guards one that may read.
func (s *source) mayShare() bool {
	if !s.status.Listed || s.misspelt || s.ofSleeve() || s.Expected != nil && !slices.Contains(s.Expected, "*") {
		return false
	}
	return !slices.ContainsFunc(s.status.Tools, func(tool mcpclient.Tool) bool {
		if s.offers(tool.Name) && (s.NeedsApproval == nil || !s.NeedsApproval(tool.Name, true)) {
			return false
		}
		hints := gjson.GetBytes(tool.Definition, "annotations")
		return tool.ReadOnly || hints.Get("readOnlyHint").Type != gjson.False && hints.Get("destructiveHint").Type != gjson.True
	})
}

// filtersLists reports whether it is the server's filters that keep its resources and prompts from being offered.
func (s *source) filtersLists() bool { return s.status.Listed && !s.shares && !s.ofSleeve() }

// withheldLists warns of the resources and prompts that a caller has asked for in vain.
func (s *source) withheldLists() []string {
	if !s.filtersLists() || len(s.Client.List(Resources))+len(s.Client.List(Templates))+len(s.Client.List(Prompts)) == 0 {
		return nil
	}
	return []string{"its resources and prompts are withheld, as they could be a way around a tool that is left out or held back: " +
		"to offer them, have no `tools` list, and name only tools that write in `blockedTools` and `approve`"}
}
