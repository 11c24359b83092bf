package call

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"
)

const (
	maxToolBytes = 256 << 10
	maxToolDepth = 64
)

// repairTool returns a tool object that is masked and that MCP clients accept,
// without its name and outputSchema. A client refuses a whole list for one tool that it does not.
func repairTool(definition []byte, copier copier) ([]byte, error) {
	tool := rewrite(gjson.ParseBytes(bytes.ToValidUTF8(definition, replacement)), func(name string, value gjson.Result) string {
		return keepIf(name != "name" && name != "outputSchema", value)
	})
	masked := copier.appendValue(nil, []byte(tool))
	switch {
	case len(masked) > maxToolBytes:
		return nil, fmt.Errorf("its definition is over %d KiB", maxToolBytes>>10)
	case deeperThan(masked, maxToolDepth):
		return nil, fmt.Errorf("its definition is nested over %d deep", maxToolDepth)
	case !jsontext.Value(masked).IsValid():
		return nil, errors.New("its definition repeats a member's name")
	}

	parsed := gjson.ParseBytes(masked)
	schema, err := repairSchema(parsed.Get("inputSchema"))
	if err != nil {
		return nil, err
	}
	repaired := []byte(prepend(`"inputSchema":`+schema, rewrite(parsed, repairToolMember)))
	if json.Unmarshal(repaired, new(mcp.Tool)) != nil {
		return nil, errors.New("its definition has a value that MCP clients cannot read")
	}
	return repaired, nil
}

// repairToolMember drops what is wrongly typed. None of it bears on what a call does.
func repairToolMember(name string, value gjson.Result) string {
	switch name {
	case "inputSchema":
		return ""
	case "title", "description":
		return keepIf(isString(value), value)
	case "_meta":
		return keepIf(value.IsObject(), value)
	case "icons":
		return keepIf(isListOf(value, isIcon), value)
	case "execution":
		return keepIf(value.IsObject() && absentOr(value.Get("taskSupport"), oneOf("required", "optional", "forbidden")), value)
	case "annotations":
		if !value.IsObject() {
			return ""
		}
		return rewrite(value, repairAnnotation)
	}
	return value.Raw
}

func repairAnnotation(name string, value gjson.Result) string {
	switch name {
	case "title":
		return keepIf(isString(value), value)
	case "readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint":
		return keepIf(value.IsBool(), value)
	}
	return value.Raw
}

func isIcon(icon gjson.Result) bool {
	return isString(icon.Get("src")) && absentOr(icon.Get("mimeType"), isString) && absentOr(icon.Get("theme"), oneOf("light", "dark")) &&
		absentOr(icon.Get("sizes"), func(sizes gjson.Result) bool { return isListOf(sizes, isString) })
}

// repairSchema changes an inputSchema only in ways that keep its meaning, given that arguments are an object.
func repairSchema(schema gjson.Result) (string, error) {
	if schema.Type == gjson.Null || schema.Type == gjson.True {
		return `{"type":"object"}`, nil
	}
	kind, properties, required := schema.Get("type"), schema.Get("properties"), schema.Get("required")
	noProperties := properties.Type == gjson.Null || properties.Raw == "[]" // PHP's empty object
	noneRequired := required.Type == gjson.Null || required.IsBool()
	switch {
	case !schema.IsObject(), kind.Type != gjson.Null && !slices.ContainsFunc(kind.Array(), oneOf("object")):
		return "", errors.New("its inputSchema does not describe an object")
	case !noProperties && !(properties.IsObject() && all(properties, func(p gjson.Result) bool { return p.IsObject() || p.IsBool() })):
		return "", errors.New("the `properties` of its inputSchema are not schemas by name")
	case !noneRequired && !isListOf(required, isString):
		return "", errors.New("`required` in its inputSchema is not a list of names")
	}
	return prepend(`"type":"object"`, rewrite(schema, func(name string, value gjson.Result) string {
		switch {
		case name == "type", name == "required" && noneRequired, name == "properties" && noProperties, name == "$schema" && !isString(value):
			return ""
		case name == "properties":
			return rewrite(value, func(_ string, property gjson.Result) string {
				return cmp.Or(booleanSchemas[property.Raw], property.Raw)
			})
		}
		return value.Raw
	})), nil
}

// booleanSchemas spells as objects the two schemas that the TypeScript SDK refuses as properties.
var booleanSchemas = map[string]string{"true": `{}`, "false": `{"not":{}}`}

// rewrite copies an object with the JSON that member returns for each value, and without those for which it returns none.
func rewrite(object gjson.Result, member func(name string, value gjson.Result) string) string {
	copied := []byte{'{'}
	object.ForEach(func(name, value gjson.Result) bool {
		if raw := member(name.Str, value); raw != "" {
			copied = append(append(append(append(copied, name.Raw...), ':'), raw...), ',')
		}
		return true
	})
	return string(closeList(copied, '}'))
}

// prepend makes member the first of a compact object.
func prepend(member, object string) string {
	if object == "{}" {
		return "{" + member + "}"
	}
	return "{" + member + "," + object[1:]
}

func keepIf(sound bool, value gjson.Result) string {
	if sound {
		return value.Raw
	}
	return ""
}

type check = func(gjson.Result) bool

func isString(value gjson.Result) bool { return value.Type == gjson.String }

func isListOf(list gjson.Result, sound check) bool { return list.IsArray() && all(list, sound) }

func absentOr(value gjson.Result, sound check) bool { return !value.Exists() || sound(value) }

func oneOf(words ...string) check {
	return func(value gjson.Result) bool { return slices.Contains(words, value.Str) }
}

func all(items gjson.Result, sound check) bool {
	every := true
	items.ForEach(func(_, item gjson.Result) bool {
		every = sound(item)
		return every
	})
	return every
}
