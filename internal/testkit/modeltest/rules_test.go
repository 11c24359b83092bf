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

func TestOpenAIRules(t *testing.T) {
	const (
		tool   = `{"type":"function","function":{"name":"a","parameters":{"type":"object","properties":{}}}}`
		call   = `{"id":"1","type":"function","function":{"name":"a","arguments":"{}"}}`
		result = `{"role":"tool","tool_call_id":"1","content":"ok"}`
		valid  = `{"stream":true,"tools":[` + tool + `],"messages":[{"role":"user","content":"Go."},` +
			`{"role":"assistant","reasoning_content":"Hm.","tool_calls":[` + call + `]},` + result + `]}`
		image = `[{"type":"image_url","image_url":{"url":"data:image/gif;base64,R0lGODlh"}}]`
	)
	check := func(body string) error {
		_, err := openAI{}.read(nil, []byte(body), map[string][]Block{"1": {{Thinking: "Hm."}}})
		return err
	}
	if err := check(valid); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ old, new, want string }{
		{`"stream"`, `"system":"","stream"`, "unknown field"},
		{`"stream"`, `"max_tokens":1,"max_completion_tokens":1,"stream"`, "both"},
		{tool, "", "1 to 128"},
		{tool, strings.Repeat(tool+",", 128) + tool, "1 to 128"},
		{`"name":"a"`, `"name":"a.b"`, "illegal"},
		{`,"properties":{}`, "", "missing properties"},
		{`"properties":{}`, `"properties":{},"not":{}`, "top level"},
		{`"properties":{}`, `"properties":{"a":{"anyOf":[{"type":["array","null"]}]}}`, "missing items"},
		{`"properties":{}`, `"properties":{"a":{"type":"int"}}`, "not a type"},
		{`"Go."`, "null", "content is required"},
		{"Hm.", "", "reasoning_content"},
		{`"{}"`, `"{"`, "JSON arguments"},
		{call, call + "," + call, "not unique"},
		{"," + result, "", "has no tool message"},
		{result, `{"role":"user","content":"Hi."},` + result, "has no tool message"},
		{result, result + "," + result, "answers no call"},
		{`"ok"`, image, "only a user message"},
		{`"Go."`, strings.Replace(image, "gif", "png", 1), "labelled"},
	} {
		if err := check(strings.Replace(valid, c.old, c.new, 1)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("with %.80s: got %v, want %q", c.new, err, c.want)
		}
	}
}
