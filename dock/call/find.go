package call

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"sleevedock/dock/call/search"
	"sleevedock/observe"
)

const (
	defaultFound = 5
	maxFound     = 20
	// maxNamesBytes bounds the names in the description of find_tools. A search
	// matches words and not meaning, and a model that sees the names knows the words.
	maxNamesBytes = 6000
)

// A catalog holds the tools that are on offer but not listed.
type catalog struct {
	tools []Tool
	index func() *search.Index // built by the first search, since most tables see none
}

func newCatalog(tools []Tool) *catalog {
	return &catalog{tools: tools, index: sync.OnceValue(func() *search.Index {
		documents := make([]search.Document, len(tools))
		for i, tool := range tools {
			documents[i] = search.Document{Name: tool.Name, Description: tool.Description, InputSchema: tool.InputSchema}
		}
		return search.NewIndex(documents)
	})}
}

// findToolsTool describes find_tools, given the servers that it covers and their tools.
func findToolsTool(servers []string, tools []Tool) Tool {
	description := "Find more tools. These servers have tools that are not in your list: " + strings.Join(servers, ", ") + ". " +
		"Give a tool's name, or say in plain words what you want to do, to get the definitions of the best matches. Run one with call_tool."
	if all := names(tools, " "); len(all) <= maxNamesBytes {
		description += " The tools are: " + all
	}
	return ownTool(findToolsName, description,
		`{"type":"object","properties":{`+
			`"query":{"type":"string","description":"A name, or what the tool should do. Leave it empty for the names of all."},`+
			`"limit":{"type":"integer","description":"How many to return: 5 by default, at most 20."}},"required":["query"]}`, true)
}

var callToolTool = ownTool(callToolName, "Run a tool that find_tools found.",
	`{"type":"object","properties":{`+
		`"name":{"type":"string","description":"The tool's name, as find_tools gave it."},`+
		`"arguments":{"type":"object","additionalProperties":true,"description":"The tool's own arguments, as its inputSchema describes them."}},`+
		`"required":["name"]}`, false)

func findTools(t *table, arguments []byte, s shape) Result {
	var asked struct {
		Query string `json:"query"`
		Limit uint   `json:"limit"`
	}
	if err := decodeArguments(arguments, &asked); err != nil {
		return s.misused(err, `{"query": "open a merge request", "limit": 5}`)
	}
	return s.text(observe.OK, t.unlisted.find(asked.Query, int(min(cmp.Or(asked.Limit, defaultFound), maxFound))))
}

// find returns a heading, and then a definition on each line or, failing any match, every name.
func (c *catalog) find(query string, limit int) []byte {
	if len(c.tools) == 0 {
		return []byte("There are no tools to find: all that are on offer are in your list.")
	}
	found := c.index().Find(query, limit)
	if named := slices.IndexFunc(c.tools, func(tool Tool) bool { return tool.Name == query }); named >= 0 {
		found = slices.Insert(slices.DeleteFunc(found, func(at int) bool { return at == named }), 0, named)
		found = found[:min(len(found), limit)]
	}
	if len(found) == 0 {
		return []byte("Nothing matches, so here is the name of every tool. Search for one to get its definition.\n" + names(c.tools, "\n"))
	}
	text := []byte("The best matches come first. Run one with call_tool. If none fits, search in other words, or with an empty query for the names of all.")
	for _, at := range found {
		text = append(append(text, '\n'), c.tools[at].Definition...)
	}
	return text
}

func names(tools []Tool, separator string) string {
	all := make([]string, len(tools))
	for i, tool := range tools {
		all[i] = tool.Name
	}
	return strings.Join(all, separator)
}

// Unwrap returns the call that a request for call_tool stands for, and any other request as it is.
func (p *Path) Unwrap(request Request) Request {
	if request.Tool == callToolName {
		if tool, arguments, err := wrappedCall(request.Arguments); err == nil {
			request.Tool, request.Arguments = tool, arguments
		}
	}
	return request
}

// wrappedCall reads the arguments of call_tool. The tool's own keep their bytes.
func wrappedCall(wrapper []byte) (tool string, arguments []byte, err error) {
	var call struct {
		Name      string         `json:"name"`
		Arguments jsontext.Value `json:"arguments"`
	}
	if err := decodeArguments(wrapper, &call); err != nil {
		return "", nil, err
	}
	switch {
	case call.Name == "" || call.Name == callToolName:
		return "", nil, errors.New("name the tool to run")
	case call.Arguments.Kind() == 'n':
		return call.Name, nil, nil
	case call.Arguments.Kind() == '"': // models often write an object with no fixed shape as a string
		return call.Name, bytes.TrimSpace(new(unquoter).unquote(call.Arguments)), nil
	}
	return call.Name, call.Arguments, nil
}

// explainCallTool answers a request for call_tool that could not be unwrapped.
func explainCallTool(_ *table, arguments []byte, s shape) Result {
	_, _, err := wrappedCall(arguments)
	return s.misused(err, `{"name": "TOOL", "arguments": {"id": 7}}`)
}
