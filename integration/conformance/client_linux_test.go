package conformance

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"sleevedock/dock/call"
	"sleevedock/mcpclient"
	"sleevedock/observe"
)

// TestMain is the client under test when the suite starts this binary.
func TestMain(m *testing.M) {
	scenario := os.Getenv("MCP_CONFORMANCE_SCENARIO")
	if scenario == "" {
		os.Exit(m.Run())
	}
	if err := play(scenario, os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// play stands in for a model: it makes the scenario's calls, and needs each to end as ok.
func play(scenario, address string) error {
	if strings.HasPrefix(scenario, "auth/") {
		return playSignIn(scenario, address)
	}
	config, err := remote(address, mcpclient.Detect)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "client") // inside the folder that Isolated removes
	if err != nil {
		return err
	}
	return withPath(dir, config, func(path *call.Path) error {
		calls, err := scenarioCalls(scenario, path.Tools())
		for _, c := range calls {
			result := path.Call(context.Background(), call.Request{Caller: "suite", Tool: c.Name, Arguments: c.Arguments})
			if result.Outcome != observe.OK {
				err = errors.Join(err, fmt.Errorf("%s ended as %s: %s", c.Name, result.Outcome, result.Text()))
			}
		}
		return err
	})
}

type toolCall struct {
	Name      string
	Arguments json.RawMessage
}

// scenarioCalls returns the calls that the suite dictates, or else one for each tool on offer.
func scenarioCalls(scenario string, tools []call.Tool) ([]toolCall, error) {
	var given struct{ ToolCalls []toolCall }
	err := json.Unmarshal([]byte(cmp.Or(os.Getenv("MCP_CONFORMANCE_CONTEXT"), "{}")), &given)
	if err != nil || len(given.ToolCalls) > 0 {
		return given.ToolCalls, err
	}
	var calls []toolCall
	for _, tool := range tools {
		c := toolCall{Name: tool.Name}
		switch {
		case tool.Own:
			continue
		case scenario == "tools_call":
			c.Arguments = []byte(`{"a":5,"b":3}`)
		case scenario == "http-invalid-tool-headers":
			c.Arguments = []byte(`{"region":"north"}`)
		case scenario == "json-schema-ref-no-deref":
			continue // its server only lists
		case tool.Name == "json_schema_2020_12_tool":
			c = toolCall{"json_schema_echo", fmt.Appendf(nil, `{"schema":%s}`, tool.InputSchema)}
		}
		calls = append(calls, c)
	}
	return calls, nil
}
