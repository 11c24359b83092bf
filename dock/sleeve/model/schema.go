package model

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"sleevedock/dock/call"
)

// schemaRules say what a provider asks of a tool's schema beyond JSON Schema 2020-12.
type schemaRules struct {
	argumentName *regexp.Regexp
	spelledOut   bool // an object has properties, and an array has items
}

var (
	anthropicSchemas = schemaRules{argumentName: regexp.MustCompile(`^[a-zA-Z0-9_.-]{1,64}$`)}
	openAISchemas    = schemaRules{argumentName: regexp.MustCompile(``), spelledOut: true}

	// notAtRoot are the keywords that providers refuse at a schema's top level.
	notAtRoot = []string{"oneOf", "anyOf", "allOf", "$ref", "not", "enum", "const"}
)

// maxSchemaDepth is far above real schemas, and bounds the work on any other.
const maxSchemaDepth = 32

// adapt returns a schema that the provider takes, and the tool's description.
// What has to go is quoted in the nearest description, so the model still reads
// it. Members keep their order and numbers their digits.
func (rules schemaRules) adapt(tool call.Tool) (schema json.RawMessage, description string) {
	a := adaptation{rules, gjson.ParseBytes(tool.InputSchema)}
	var kept, lost, properties object
	for _, m := range membersOf(a.root) {
		switch {
		case slices.Contains(notAtRoot, m.name):
			lost = append(lost, m)
		case m.name != "type" && m.name != "properties":
			kept = append(kept, m)
		}
	}
	var unnamable object
	for _, p := range a.arguments() {
		if rules.argumentName.MatchString(p.name) {
			properties = append(properties, p)
		} else {
			unnamable = append(unnamable, p)
		}
	}
	if unnamable != nil {
		lost = append(lost, member{"properties", unnamable.String()})
		lost = append(lost, kept.take("required")...)
	}
	if lost != nil { // It would forbid arguments that the schema no longer shows.
		kept.take("additionalProperties")
		tool.Description = strings.TrimSpace(tool.Description + "\n\nThe arguments also follow this JSON Schema: " + lost.String())
	}
	root := append(object{{"type", `"object"`}, {"properties", properties.String()}}, kept...)
	return json.RawMessage(a.schema(gjson.Parse(root.String()), 0)), tool.Description
}

type adaptation struct {
	schemaRules
	root gjson.Result
}

// arguments lists the root's properties, and those of the schemas that it combines.
func (a adaptation) arguments() object {
	properties := a.propertiesOf(a.root)
	own, at := len(properties), map[string]int{}
	for i, p := range properties {
		at[p.name] = i
	}
	for _, branch := range slices.Concat(a.root.Get("allOf").Array(), a.root.Get("anyOf").Array(), a.root.Get("oneOf").Array()) {
		for _, p := range a.propertiesOf(branch) {
			if i, seen := at[p.name]; !seen {
				at[p.name], properties = len(properties), append(properties, p)
			} else if i >= own && properties[i].json != p.json {
				properties[i].json = "{}" // The branches differ, and the description says how.
			}
		}
	}
	return properties
}

func (a adaptation) propertiesOf(schema gjson.Result) object {
	if own := membersOf(schema.Get("properties")); own != nil {
		return own
	}
	return membersOf(a.resolve(schema.Get("$ref").Str).Get("properties"))
}

// resolve follows a reference to a part of the schema that stays where it is.
func (a adaptation) resolve(ref string) gjson.Result {
	steps := strings.Split(ref, "/")
	if steps[0] != "#" || len(steps) > 1 && slices.Contains(notAtRoot, steps[1]) {
		return gjson.Result{}
	}
	target := a.root
	for _, step := range steps[1:] {
		target = target.Get(gjson.Escape(pointerEscapes.Replace(step)))
	}
	return target
}

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

func (a adaptation) schema(s gjson.Result, depth int) string {
	if !s.IsObject() || depth > maxSchemaDepth {
		return "{}"
	}
	var kept, lost object
	for _, m := range membersOf(s) {
		value := gjson.Parse(m.json)
		if m.name == "items" && value.IsArray() { // A tuple, as drafts before 2020 wrote it.
			m.name = "prefixItems"
		}
		if adapted := a.keyword(m.name, value, depth+1); adapted != "" {
			kept = append(kept, member{m.name, adapted})
		} else if value.Type != gjson.Null && !slices.Contains(identifiers, m.name) {
			lost = append(lost, m)
		}
	}
	for _, kind := range gjson.Parse(kept.get("type")).Array() {
		if keyword := contentsOf[kind.Str]; a.spelledOut && keyword != "" && kept.get(keyword) == "" {
			kept = append(kept, member{keyword, "{}"})
		}
	}
	if lost != nil {
		kept.take("description")
		kept = append(kept, member{"description", quote(strings.TrimSpace(s.Get("description").Str + " " + lost.String()))})
	}
	return kept.String()
}

var (
	// identifiers tell a model nothing, and may name a draft that the provider refuses.
	identifiers = []string{"$schema", "$id", "id"}
	contentsOf  = map[string]string{"object": "properties", "array": "items"}
	typeNames   = []string{"object", "array", "string", "number", "integer", "boolean", "null"}
)

// keyword returns the adapted value, or "" if a provider may refuse it.
func (a adaptation) keyword(name string, value gjson.Result, depth int) string {
	valid := !slices.Contains(identifiers, name)
	switch name {
	case "properties", "patternProperties", "dependentSchemas", "$defs", "definitions":
		named := membersOf(value)
		for i, m := range named {
			named[i].json = a.schema(gjson.Parse(m.json), depth)
		}
		return keepIf(value.IsObject(), named.String())
	case "oneOf", "anyOf", "allOf", "prefixItems":
		var list []string
		for _, item := range value.Array() {
			list = append(list, a.schema(item, depth))
		}
		return keepIf(value.IsArray() && list != nil, "["+strings.Join(list, ",")+"]")
	case "items", "additionalProperties", "unevaluatedProperties", "unevaluatedItems", "contains", "propertyNames", "not", "if", "then", "else":
		if value.IsObject() {
			return a.schema(value, depth)
		}
		valid = value.IsBool() && name != "items"
	case "type":
		valid = slices.Contains(typeNames, value.Str) || len(value.Array()) > 0 && isSet(value, func(s string) bool { return slices.Contains(typeNames, s) })
	case "required":
		valid = isSet(value, func(string) bool { return true })
	case "$ref":
		valid = a.resolve(value.Str).IsObject()
	case "pattern": // Providers compile it with engines that agree on little more than this.
		_, err := regexp.Compile(value.Str)
		valid = value.Type == gjson.String && err == nil && !strings.Contains(strings.ToLower(value.Str), `\p`)
	case "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf":
		valid = value.Type == gjson.Number
	case "minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties":
		valid = strings.Trim(value.Raw, "0123456789") == ""
	case "title", "description", "format":
		valid = value.Type == gjson.String
	case "uniqueItems", "deprecated", "readOnly", "writeOnly":
		valid = value.IsBool()
	case "enum", "examples":
		valid = value.IsArray() && len(value.Array()) > 0
	}
	return keepIf(valid, value.Raw)
}

// isSet reports whether value lists different strings, each of them allowed.
func isSet(value gjson.Result, allowed func(string) bool) bool {
	seen := map[string]bool{}
	for _, item := range value.Array() {
		if item.Type != gjson.String || seen[item.Str] || !allowed(item.Str) {
			return false
		}
		seen[item.Str] = true
	}
	return value.IsArray()
}

func keepIf(valid bool, value string) string {
	if valid {
		return value
	}
	return ""
}
