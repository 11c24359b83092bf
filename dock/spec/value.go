package spec

import (
	"strings"

	"sleevedock/sealing"
)

// maxValueLength stays under what Linux passes to a program as one argument or variable.
const maxValueLength = 64 << 10

const valueRemedy = `write text ("" for none), { value: TEXT } or { secretRef: NAME }`

// readVariables reads a mapping of names to values, and lets check judge each.
func readVariables(f field, check func(entry field, value Value)) []Variable {
	var variables []Variable
	for _, entry := range f.mayBeEmpty().entries("write NAME: VALUE on each line, with no dash") {
		value, _ := readValue(entry, classify(entry.name))
		check(entry, value)
		variables = append(variables, Variable{entry.name, value})
	}
	return variables
}

// readValue reads a header, parameter, variable or argument that goes by a name of that class.
func readValue(f field, class nameClass) (Value, bool) {
	if !f.is(mappingKind) {
		text, ok := readPlain(f, class)
		return Value{Text: text}, ok
	}
	m, _ := f.mapping(valueRemedy)
	defer m.refuseUnknown()
	plain, key, prefix, optional := m.get("value"), m.get("secretRef"), m.get("prefix"), m.get("optional")
	switch {
	case plain.present() == key.present():
		f.fail("needs either value or secretRef", valueRemedy)
		return Value{}, false
	case plain.present():
		refuseFields(m, []string{"prefix", "optional"}, "goes with secretRef, not with value")
		text, ok := readPlain(plain, class)
		return Value{Text: text}, ok
	}
	value := Value{SecretRef: readKeyName(key), Optional: optional.boolean(false)}
	value.Prefix, _ = readPlain(prefix, min(class, suspectName))
	return value, value.SecretRef != ""
}

func readPlain(f field, class nameClass) (string, bool) {
	text, ok := f.text(valueRemedy)
	switch {
	case !ok || f.refusePlain(class, text):
	case len(text) > maxValueLength:
		f.fail("is longer than 64 KiB", "put it in a file in the workspace")
	case strings.ContainsRune(text, 0):
		f.fail("holds a NUL character", "remove it")
	default:
		if variableReference.MatchString(text) {
			f.warn("${...} is not expanded, and is passed on as written", "write the value itself, or name a key with { secretRef: NAME }")
		}
		return text, true
	}
	return "", false
}

// readKey reads a field that takes only the name of a key.
func readKey(f field) Value {
	if f.is(textKind) {
		if !f.refusePlain(keyName, f.node.text) {
			f.fail("must name a key", keyRemedy)
		}
		return Value{}
	}
	m, ok := f.mapping(keyRemedy)
	if !ok {
		return Value{}
	}
	defer m.refuseUnknown()
	return Value{SecretRef: readKeyName(m.get("secretRef").required(keyRemedy))}
}

func readKeyName(f field) string {
	const remedy = "write the name given to dock key set, such as github-token"
	if f.is(textKind) && looksRandom(f.node.text) {
		f.fail("looks like a key itself, not its name", remedy)
		return ""
	}
	return parsed(f, "", remedy, func(name string) (string, bool) { return name, sealing.CheckName(name) == nil })
}
