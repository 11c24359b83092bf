package call

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"sleevedock/observe"
)

func serverOf(t *testing.T, name string, count int) Server {
	var tools []string
	for n := range count {
		tools = append(tools, fmt.Sprintf(`{"name":"%s%d"}`, name, n))
	}
	return Server{Name: name, Prefix: name + "__", Client: listingServer(t, tools...)}
}

func TestWhichToolsAreListed(t *testing.T) {
	sleeve, a, b, c := serverOf(t, "dock", 6), serverOf(t, "a", 64), serverOf(t, "b", 57), serverOf(t, "c", 65)
	searched, narrowed := a, c
	searched.Search, narrowed.Offers = true, func(tool string) bool { return tool != "c0" }
	path := newTestPath(t)
	for name, test := range map[string]struct {
		servers          []Server
		maxTools, listed int
		covered          string
	}{
		"no servers":         {nil, 0, 1, ""},
		"exactly the total":  {[]Server{sleeve, a, b}, 0, 128, ""},
		"over the total":     {[]Server{sleeve, b, a}, 127, 6 + 57 + 3, "a (64)"},
		"far over":           {[]Server{sleeve, a, b}, 10, 6 + 3, "a (64), b (57)"},
		"over 64":            {[]Server{c, b}, 0, 57 + 3, "c (65)"},
		"64 after filtering": {[]Server{narrowed}, 0, 64 + 1, ""},
		"by choice":          {[]Server{searched}, 0, 3, "a (64)"},
	} {
		path.Update(Config{Servers: test.servers, MaxTools: test.maxTools})
		var covered string
		for _, tool := range path.Tools() {
			var decoded mcp.Tool
			if err := json.Unmarshal(tool.Definition, &decoded); err != nil || decoded.Name != tool.Name || tool.Own == strings.Contains(tool.Name, "__") {
				t.Errorf("%s: %+v, %v", name, tool, err)
			}
			if tool.Name == "find_tools" {
				_, covered, _ = strings.Cut(tool.Description, ": ")
				covered, _, _ = strings.Cut(covered, ".")
			}
		}
		if len(path.Tools()) != test.listed || covered != test.covered {
			t.Errorf("%s: %d are listed, and find_tools covers %q; want %d and %q", name, len(path.Tools()), covered, test.listed, test.covered)
		}
	}

	path.Update(Config{Servers: []Server{sleeve, serverOf(t, "d", 2), c}})
	if got, want := path.Size("d"), (Size{2, 2, 2 * len(`d__d0{"type":"object"}`) / 4}); got != want {
		t.Errorf("a listed server has the size %+v, want %+v", got, want)
	}
	if got := path.Size("c"); got != (Size{Tools: 65}) || path.Size("dock").Listed != 6+3 {
		t.Errorf("a searched server has the size %+v, and the dock %+v", got, path.Size("dock"))
	}
}

func TestFoundToolsTakeTheSamePath(t *testing.T) {
	server := startServer(t, nil, "echo", "garble", "create_issue", "delete_issue")
	path := newTestPath(t, Server{
		Name: "srv", Prefix: "srv__", Client: server.client, Search: true,
		Offers:        func(tool string) bool { return tool != "delete_issue" },
		NeedsApproval: func(tool string, _ bool) bool { return tool == "create_issue" },
	})
	lines := strings.Split(callWith(t, path, "find_tools", `{"query":"delete an issue"}`).Text(), "\n")
	if len(lines) != 2 || gjson.Get(lines[1], "name").Str != "srv__create_issue" || gjson.Get(lines[1], "description").Str != "Uses "+marker {
		t.Errorf("found %q", lines)
	}
	wantResult(t, callWith(t, path, "find_tools", `{"query":""}`), observe.OK, "\nsrv__create_issue\nsrv__echo\nsrv__garble")

	const exact = `{"id":9007199254740993,"z":"\u00e9"}`
	for _, test := range []struct {
		arguments string
		outcome   observe.Outcome
		text      string
		event     string
	}{
		{`{"name":"srv__echo","arguments":` + exact + `}`, observe.OK, "echo " + exact, "srv/echo"},
		{`{"name":"srv__echo","arguments":"{\"a\":1}"}`, observe.OK, `echo {"a":1}`, "srv/echo"},
		{`{"name":"srv__echo","arguments":null}`, observe.OK, "echo {}", "srv/echo"},
		{`{"name":"srv__echo","arguments":[1]}`, observe.Denied, "must be a JSON object", "srv/echo"},
		{`{"name":"srv__echo","arguments":{"a":"` + marker + `"}}`, observe.Denied, "stand-in", "srv/echo"},
		{`{"name":"srv__delete_issue"}`, observe.Denied, "blockedTools", "srv/delete_issue"},
		{`{"name":"srv__garble"}`, observe.Unknown, "", "srv/garble"},
		{`{"name":"made up"}`, observe.Denied, "no tool named", "/"},
		{`{"name":"srv__echo","id":7}`, observe.ToolError, `no argument named "id"`, "dock/call_tool"},
		{`{"name":"call_tool"}`, observe.ToolError, "name the tool", "dock/call_tool"},
		{`{"name":"srv__echo","name":"srv__garble"}`, observe.Denied, "duplicate", "dock/call_tool"},
	} {
		wantResult(t, callWith(t, path, "call_tool", "%s", test.arguments), test.outcome, test.text)
		if events := recorded(t, path); events[len(events)-2].Kind != observe.CallStart || events[len(events)-1].Server+"/"+events[len(events)-1].Tool != test.event {
			t.Errorf("%s: the last events are %+v", test.arguments, events[len(events)-2:])
		}
	}
	wantResult(t, callWith(t, path, "srv__garble", "{}"), observe.Denied, "identical call")
	path.Undelivered(Request{Tool: "call_tool", Arguments: json.RawMessage(`{"name":"srv__echo"}`)})
	wantResult(t, callWith(t, path, "srv__echo", "{}"), observe.Denied, "identical call")
	wantResult(t, callWith(t, path, "srv__echo", "{}"), observe.OK, "echo {}")

	approval, result := waiting(t.Context(), t, path, Request{Tool: "call_tool", Arguments: json.RawMessage(`{"name":"srv__create_issue","arguments":{"a":1}}`)})
	if approval.Tool != "create_issue" || string(approval.Arguments) != `{"a":1}` {
		t.Errorf("shown as %+v", approval)
	}
	decide(t, path, approval, true, "")
	wantResult(t, result(), observe.OK, `create_issue {"a":1}`)
	if runs := server.calls.Load(); runs != 6 {
		t.Errorf("%d runs, want 6", runs)
	}
}

func TestToolsAreFoundByName(t *testing.T) {
	// To the index these two are the same words.
	twins := Server{Name: "srv", Search: true, Client: listingServer(t, `{"name":"get_issue"}`, `{"name":"get_issues"}`)}
	path := newTestPath(t, twins)
	if description := path.Tools()[1].Description; !strings.HasSuffix(description, "get_issue get_issues") {
		t.Errorf("find_tools says %q", description)
	}
	for _, name := range []string{"get_issue", "get_issues"} {
		_, found, _ := strings.Cut(callWith(t, path, "find_tools", `{"query":%q,"limit":1}`, name).Text(), "\n")
		if gjson.Get(found, "name").Str != name || strings.Contains(found, "\n") {
			t.Errorf("%s found %s", name, found)
		}
	}
	path.Update(Config{Servers: []Server{serverOf(t, "many", 1000)}})
	if description := path.Tools()[1].Description; len(description) > maxNamesBytes || !strings.Contains(description, "many (1000)") {
		t.Errorf("find_tools says %.300q", description)
	}
}

func TestServerCannotTakeTheNameOfAnOwnTool(t *testing.T) {
	path := newTestPath(t, Server{Name: "srv", Prefix: "call_", Client: startServer(t, nil, "tool").client})
	name := serverTools(path)[0].Name
	if name == "call_tool" {
		t.Fatal("the server's tool is listed as call_tool")
	}
	wantResult(t, callWith(t, path, name, "{}"), observe.OK, "tool {}")
}
