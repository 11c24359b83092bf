package call

import (
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"

	"sleevedock/observe"
)

// ownServer is the server that the path's own tools belong to, along with the sleeve's.
const ownServer = "dock"

const (
	readResultName = "read_result"
	findToolsName  = "find_tools"
	callToolName   = "call_tool"
)

// An ownAnswer answers a call of one of the path's own tools, whose arguments are valid JSON.
type ownAnswer func(t *table, arguments []byte, s shape) Result

// ownRoutes leads to the path's own tools whether or not they are listed, so
// that no server's tool ever has one of their names.
func ownRoutes() map[string]route {
	routes := map[string]route{}
	for name, answer := range map[string]ownAnswer{readResultName: readResult, findToolsName: findTools, callToolName: explainCallTool} {
		// What they give has already been through its own server's rule for credentials.
		routes[name] = route{server: Server{Name: ownServer, Credentials: Allow}, tool: name, eventName: name, readOnly: true, answer: answer}
	}
	return routes
}

// ownTool describes one of the path's own tools. Its schema is compact JSON.
func ownTool(name, description, schema string, readOnly bool) Tool {
	definition := fmt.Appendf(nil, `{"name":%q,"description":%s,"inputSchema":%s,"annotations":{"readOnlyHint":%t}}`,
		name, appendQuoted(nil, []byte(description)), schema, readOnly)
	return Tool{
		Name: name, Server: ownServer, Definition: definition, Description: description,
		InputSchema: []byte(schema), ReadOnly: readOnly, Own: true,
	}
}

// decodeArguments fills a struct, and names the argument that does not fit it.
func decodeArguments[T any](arguments []byte, into *T) error {
	if len(arguments) == 0 {
		return nil
	}
	err := json.Unmarshal(arguments, into, json.RejectUnknownMembers(true))
	misfit, named := errors.AsType[*json.SemanticError](err)
	switch {
	case !named:
		return err
	case errors.Is(err, json.ErrUnknownName):
		return fmt.Errorf("there is no argument named %q", misfit.JSONPointer.LastToken())
	}
	return fmt.Errorf("the argument %q has the wrong type", misfit.JSONPointer.LastToken())
}

// misused answers a call of one of the path's own tools with what was wrong, and an example of what is right.
func (s shape) misused(err error, example string) Result {
	s.limit = max(s.limit, minExplanationChars)
	return s.failure(observe.ToolError, fmt.Sprintf("%v; give arguments such as %s", err, example))
}
