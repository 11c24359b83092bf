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
	maxTools = 10_000
	maxPages = 1_000
)

var errLongList = fmt.Errorf("the server's list of tools is over the limit of %d tools, %d pages or %d MiB",
	maxTools, maxPages, maxMessage>>20)

// A toolList is a server's tools at one time. It does not change.
type toolList struct {
	sorted   []Tool
	mirrored map[string][]mirroredArgument // by tool name
	flaws    map[string]string             // likewise
}

// listTools replaces the session's list. It reads the pages raw, because the
// SDK's types would fail a page over one odd tool, and drop unknown fields.
func (s *session) listTools(ctx context.Context) error {
	definitions, err := s.readPages(ctx)
	if refusal, ok := errors.AsType[*jsonrpc.Error](err); ok &&
		refusal.Code == jsonrpc.CodeMethodNotFound && s.toolCapabilities() == nil {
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

func (s *session) readPages(ctx context.Context) (definitions []json.RawMessage, err error) {
	var params []byte
	size := 0
	for range maxPages {
		result, err := s.request(ctx, "tools/list", params)
		if err != nil {
			return nil, err
		}
		var page struct {
			Tools      json.RawMessage `json:"tools"`
			NextCursor string          `json:"nextCursor"`
		}
		if err := json.Unmarshal(result, &page); err != nil {
			return nil, fmt.Errorf("%w: %w", errUnreadable, err)
		}
		tools := gjson.ParseBytes(page.Tools)
		if !tools.IsArray() && tools.Type != gjson.Null {
			return nil, fmt.Errorf("%w: its tools are not a list", errUnreadable)
		}
		// Counted as they are read, since a small page can hold millions.
		for _, tool := range tools.ForEach {
			if !tools.IsArray() || len(definitions) > maxTools {
				break
			}
			definitions = append(definitions, json.RawMessage(tool.Raw))
		}
		if size += len(result); size > maxMessage || len(definitions) > maxTools {
			break
		}
		if page.NextCursor == "" {
			return definitions, nil
		}
		if params, err = json.Marshal(mcp.ListToolsParams{Cursor: page.NextCursor}); err != nil {
			return nil, err
		}
	}
	return nil, errLongList
}

func (s *session) toolCapabilities() *mcp.ToolCapabilities {
	if capabilities := s.sdk.InitializeResult().Capabilities; capabilities != nil {
		return capabilities.Tools
	}
	return nil
}
