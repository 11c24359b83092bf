package call

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

const (
	maxListedPerServer = 64
	bytesPerToken      = 4
)

// list divides the tools on offer into those that are listed and those that
// find_tools finds. A server's tools all go the same way, the largest server's
// first when there are too many in all. The sleeve's are always listed.
func (t *table) list() {
	var movable []*source
	for i := range t.sources {
		if s := &t.sources[i]; s.Name != ownServer && len(s.offered) > 0 {
			s.searched = s.Search || len(s.offered) > maxListedPerServer
			movable = append(movable, s)
		}
	}
	slices.SortFunc(movable, func(a, b *source) int {
		return cmp.Or(cmp.Compare(len(b.offered), len(a.offered)), strings.Compare(a.Name, b.Name))
	})
	t.divide()
	for _, s := range movable {
		if len(t.tools) > t.config.MaxTools {
			s.searched = true
			t.divide()
		}
	}
}

// divide sets the two lists from which servers are searched.
func (t *table) divide() {
	listed := []Tool{readResultTool}
	var unlisted []Tool
	var covered []string
	for _, s := range t.sources {
		if s.searched {
			unlisted = append(unlisted, s.offered...)
			covered = append(covered, fmt.Sprintf("%s (%d)", s.Name, len(s.offered)))
		} else {
			listed = append(listed, s.offered...)
		}
	}
	byName := func(a, b Tool) int { return strings.Compare(a.Name, b.Name) }
	slices.SortFunc(unlisted, byName)
	if len(covered) > 0 {
		slices.Sort(covered)
		listed = append(listed, findToolsTool(covered, unlisted), callToolTool)
	}
	slices.SortFunc(listed, byName)
	t.tools, t.unlisted = listed, newCatalog(unlisted)
}

// A Size says how much of a model's context a server takes.
type Size struct {
	Tools  int // on offer, after filters
	Listed int // of those; find_tools finds the rest
	Tokens int // an estimate for those listed
}

// Size measures a server's tools. Those of "dock" include the path's own.
func (p *Path) Size(server string) Size {
	t := p.table.Load()
	var size Size
	length := 0
	for _, tool := range t.tools {
		if tool.Server == server {
			size.Listed++
			length += len(tool.Name) + len(tool.Description) + len(tool.InputSchema)
		}
	}
	size.Tools, size.Tokens = size.Listed, EstimateTokens(length)
	if s := t.source(server); s != nil && s.searched {
		size.Tools = len(s.offered)
	}
	return size
}

// EstimateTokens is about how many tokens a model counts for that many bytes of definitions.
func EstimateTokens(bytes int) int { return (bytes + bytesPerToken - 1) / bytesPerToken }
