package modeltest

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
)

var propertyName = regexp.MustCompile(`^[a-zA-Z0-9_.-]{1,64}$`)

func checkAnthropicSchema(root object) error {
	properties, _ := root["properties"].(object)
	for name := range properties {
		if !propertyName.MatchString(name) {
			return fmt.Errorf("the property name %q is illegal", name)
		}
	}
	return cmp.Or(checkRoot(root, "oneOf", "anyOf", "allOf"), eachSchema(root, checkDraft))
}

func checkOpenAISchema(root object) error {
	return cmp.Or(checkRoot(root, "oneOf", "anyOf", "allOf", "enum", "not"), eachSchema(root, func(schema object) error {
		switch types := listOf(schema["type"]); {
		case slices.Contains(types, "array") && schema["items"] == nil:
			return errors.New("array schema missing items")
		case slices.Contains(types, "object") && schema["properties"] == nil:
			return errors.New("object schema missing properties")
		}
		return checkDraft(schema)
	}))
}

func checkRoot(root object, refused ...string) error {
	if root["type"] != "object" {
		return errors.New("the type must be object")
	}
	for _, keyword := range refused {
		if root[keyword] != nil {
			return fmt.Errorf("%s is not supported at the top level", keyword)
		}
	}
	return nil
}

// checkDraft finds the usual ways in which a schema is not of draft 2020-12.
func checkDraft(schema object) error {
	for _, name := range listOf(schema["type"]) {
		if !slices.Contains([]any{"object", "array", "string", "number", "integer", "boolean", "null"}, name) {
			return fmt.Errorf("%v is not a type", name)
		}
	}
	for _, keyword := range []string{"required", "exclusiveMinimum", "exclusiveMaximum"} {
		if _, is := schema[keyword].(bool); is {
			return fmt.Errorf("%s is a boolean", keyword)
		}
	}
	if _, is := schema["items"].([]any); is {
		return errors.New("items is a list")
	}
	return nil
}

func eachSchema(value any, check func(object) error) error {
	if _, is := value.(bool); is {
		return nil
	}
	schema, is := value.(object)
	if !is {
		return fmt.Errorf("%v is not a schema", value)
	}
	err := check(schema)
	for keyword, held := range schema {
		var inner []any
		switch keyword {
		case "properties", "patternProperties", "$defs", "definitions":
			named, _ := held.(object)
			inner = slices.Collect(maps.Values(named))
		case "items", "prefixItems", "additionalProperties", "not", "oneOf", "anyOf", "allOf":
			inner = listOf(held)
		}
		for _, value := range inner {
			err = cmp.Or(err, eachSchema(value, check))
		}
	}
	return err
}

func listOf(value any) []any {
	if list, is := value.([]any); is || value == nil {
		return list
	}
	return []any{value}
}
