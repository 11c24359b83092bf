package modeltest

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
)

func TestRules(t *testing.T) {
	const (
		task    = `{"role":"user","content":[{"type":"text","text":"Go."}]}`
		thought = `{"type":"thinking","thinking":"Hm.","signature":"s"},`
		result  = `{"type":"tool_result","tool_use_id":"1","content":[{"type":"text","text":"ok"}]}`
		tool    = `{"name":"a","input_schema":{"type":"object"}}`
		valid   = `{"max_tokens":1,"stream":true,"tools":[` + tool + `],"messages":[` + task +
			`,{"role":"assistant","content":[` + thought + `{"type":"tool_use","id":"1","name":"a","input":{}}]}` +
			`,{"role":"user","content":[` + result + `]}]}`
	)
	check := func(body string) error {
		request := Request{Header: http.Header{"Anthropic-Version": {"2023-06-01"}}}
		if err := json.Unmarshal([]byte(body), &request); err != nil {
			t.Fatal(err)
		}
		return request.check(map[string][]Block{"1": {{Type: "thinking", Thinking: "Hm.", Signature: "s"}}})
	}
	if err := check(valid); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ old, new, want string }{
		{`"name":"a"`, `"name":"a.b"`, "illegal"},
		{tool, tool + "," + tool, "not unique"},
		{`"object"`, `"array"`, "must be object"},
		{`"object"`, `"object","anyOf":[]`, "top level"},
		{`"object"`, `"object","properties":{"a b":{}}`, "property name"},
		{task + ",", "", "start and end"},
		{"Go.", " ", "blank"},
		{thought, "", "thinking"},
		{`"tool_use_id":"1"`, `"tool_use_id":"2"`, "answers no tool_use"},
		{result, result + "," + result, "answers no tool_use"},
		{result, `{"type":"text","text":"Hi."},` + result, "come first"},
		{`"input":{}}`, `"input":{}},{"type":"tool_use","id":"1","name":"a","input":{}}`, "has no tool_result"},
		{`{"type":"text","text":"ok"}`, `{"type":"image","source":{"media_type":"image/png","data":"AAAA"}}`, "labelled"},
	} {
		if err := check(strings.Replace(valid, c.old, c.new, 1)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("with %s: got %v, want %q", c.new, err, c.want)
		}
	}
}
