package mcpclient

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"
)

const (
	maxEntries = 10_000
	maxPages   = 1_000
)

var errLongList = fmt.Errorf("the server's list is over the limit of %d entries, %d pages or %d MiB",
	maxEntries, maxPages, maxMessage>>20)

// A toolList is a server's tools at one time. It does not change.
type toolList struct {
	sorted   []Tool
	mirrored map[string][]mirroredArgument // by tool name
	flaws    map[string]string             // likewise
}

// listTools replaces the session's list. It reads the pages raw, because the
// SDK's types would fail a page over one odd tool, and drop unknown fields.
func (s *session) listTools(ctx context.Context) error {
	definitions, err := s.readPages(ctx, "tools/list", "tools")
	if refusal, ok := errors.AsType[*jsonrpc.Error](err); ok &&
		refusal.Code == jsonrpc.CodeMethodNotFound && s.capabilities().Tools == nil {
		err = nil // it has only prompts or resources
	}
	if err != nil {
		return fmt.Errorf("listing tools: %w", err)
	}
	list := newToolList(definitions)
	if !s.local() && s.revision.Load().stateless() {
		list.mirrorArguments()
	}
	s.tools.Store(list)
	return nil
}

func newToolList(definitions []json.RawMessage) *toolList {
	list := new(toolList)
	for _, definition := range definitions {
		tool := gjson.ParseBytes(definition)
		list.sorted = append(list.sorted, Tool{
			Name:       tool.Get("name").Str,
			Definition: definition,
			ReadOnly:   tool.Get("annotations.readOnlyHint").Type == gjson.True,
		})
	}
	slices.SortStableFunc(list.sorted, func(a, b Tool) int { return strings.Compare(a.Name, b.Name) })
	return list
}

// mirrorArguments completes a list for 2026-07-28 over HTTP.
func (l *toolList) mirrorArguments() {
	l.mirrored, l.flaws = map[string][]mirroredArgument{}, map[string]string{}
	for i, tool := range slices.Backward(l.sorted) { // so that the first of a name counts
		arguments := mirroredArguments(gjson.GetBytes(tool.Definition, "inputSchema"), nil)
		l.sorted[i].Flaw = mirrorFlaw(arguments)
		l.mirrored[tool.Name], l.flaws[tool.Name] = arguments, l.sorted[i].Flaw
	}
}

// readPages returns the entries of a list, which is the given member of each of method's results.
func (s *session) readPages(ctx context.Context, method, member string) (entries []json.RawMessage, err error) {
	var params []byte
	size := 0
	for range maxPages {
		result, err := s.request(ctx, method, params)
		if err != nil {
			return nil, err
		}
		var page struct {
			NextCursor string `json:"nextCursor"`
		}
		if err := json.Unmarshal(result, &page); err != nil {
			return nil, fmt.Errorf("%w: %w", errUnreadable, err)
		}
		listed := gjson.GetBytes(result, member)
		if !listed.IsArray() && listed.Type != gjson.Null {
			return nil, fmt.Errorf("%w: its %s are not a list", errUnreadable, member)
		}
		// Counted as they are read, since a small page can hold millions.
		for _, entry := range listed.ForEach {
			if !listed.IsArray() || len(entries) > maxEntries {
				break
			}
			entries = append(entries, json.RawMessage(entry.Raw))
		}
		if size += len(result); size > maxMessage || len(entries) > maxEntries {
			break
		}
		if page.NextCursor == "" {
			return entries, nil
		}
		if params, err = json.Marshal(mcp.ListToolsParams{Cursor: page.NextCursor}); err != nil {
			return nil, err
		}
	}
	return nil, errLongList
}

// find returns the first tool of a name, or the zero Tool.
func (l *toolList) find(name string) Tool {
	i, found := slices.BinarySearchFunc(l.sorted, name, func(tool Tool, name string) int { return strings.Compare(tool.Name, name) })
	if !found {
		return Tool{}
	}
	return l.sorted[i]
}
