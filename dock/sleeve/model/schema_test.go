package model

import (
	"strings"
	"testing"

	"sleevedock/internal/testkit/modeltest"
)

func TestAGoodSchemaIsSentAsItIs(t *testing.T) {
	const schema = `{"type":"object","properties":{"z":{"type":["integer","null"],"maximum":9007199254740993,"default":null},` +
		`"type":{"$ref":"#/$defs/a~1b"},"id":{"type":"array","items":{"$ref":"#"}}},"required":["z"],"additionalProperties":false,` +
		`"$defs":{"a/b":{"type":"string","pattern":"^a+$","enum":["a"]}}}`
	onEachAPI(t, func(t *testing.T, api modeltest.API) {
		m, server := scripted(t, api, modeltest.Say("Done."))
		ask(t, m, task, toolWith("a", schema))
		if got := server.Requests()[0].Tools[0]; string(got.InputSchema) != schema || got.Description != "" {
			t.Errorf("sent %s with %q", got.InputSchema, got.Description)
		}
	})
}

// The scripted model fails the test for a schema that its API would refuse.
func TestOddSchemasAreTakenAndKeepTheirMeaning(t *testing.T) {
	within := func(schema string) string {
		return `{"properties":{"a":{"type":"array","items":{"anyOf":[{"additionalProperties":` + schema + `}]}}}}`
	}
	onEachAPI(t, func(t *testing.T, api modeltest.API) {
		for _, c := range []struct{ schema, inSchema, inDescription string }{
			{schema: ``, inSchema: `{"type":"object","properties":{}}`},
			{schema: `{"$schema":"draft-04","properties":null,"required":null}`, inSchema: `{"type":"object","properties":{}}`},
			{`{"oneOf":[{"properties":{"k":{"const":1},"x":{"type":"string"}}},{"properties":{"k":{"const":2}}}]}`, `"k":{},"x":{"type":"string"}`, `"const":2`},
			{`{"$ref":"#/definitions/a","definitions":{"a":{"properties":{"x":{}}}}}`, `"object","properties":{"x":{}}`, `$ref`},
			{`{"not":{"required":["x"]},"enum":[{}]}`, `object`, `"not"`},
			{schema: within(`{"type":["array","null"]}`), inSchema: `["array","null"]`},
			{schema: within(`{"type":"object"}`), inSchema: `"additionalProperties":{"type":"object"`},
			{schema: within(`{"type":"array","items":[{"type":"object"}]}`), inSchema: `"prefixItems":[{"type":"object"`},
			{schema: within(`{"type":"int","description":"A count."}`), inSchema: `{"description":"A count. {\"type\":\"int\"}"}`},
			{schema: within(`{"minimum":0,"exclusiveMinimum":true,"required":true}`), inSchema: `"minimum":0,"description":"{\"exclusiveMinimum\":true`},
			{schema: within(`{"$ref":"#/$defs/gone"}`), inSchema: `{"description":"{\"$ref\"`},
			{schema: within(`{"pattern":"^(?!x)"}`), inSchema: `{"description":"{\"pattern\"`},
			{schema: within(`{"properties":{"x":"string"}}`), inSchema: `"x":{}`},
			{schema: within(strings.Repeat(`{"not":`, 500) + `{}` + strings.Repeat(`}`, 500)), inSchema: `{"not":{}}`},
		} {
			m, server := scripted(t, api, modeltest.Say("Done."))
			ask(t, m, task, toolWith("a", c.schema))
			if got := server.Requests()[0].Tools[0]; !strings.Contains(string(got.InputSchema), c.inSchema) || !strings.Contains(got.Description, c.inDescription) {
				t.Errorf("for %.200s, sent %s with %q", c.schema, got.InputSchema, got.Description)
			}
		}
	})
}

func TestAnArgumentThatAnthropicCannotNameIsDescribed(t *testing.T) {
	schema, description := anthropicSchemas.adapt(toolWith("a", `{"properties":{"x":{},"ids[]":{}},"required":["ids[]"],"additionalProperties":false}`))
	if string(schema) != `{"type":"object","properties":{"x":{}}}` || !strings.HasSuffix(description, `{"properties":{"ids[]":{}},"required":["ids[]"]}`) {
		t.Errorf("got %s with %q", schema, description)
	}
}
