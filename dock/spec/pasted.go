package spec

import "regexp"

const (
	pastedMessage = "looks like a pasted key"
	keyRemedy     = "store the key with dock key set NAME, and write { secretRef: NAME }"
	pastedRemedy  = "take it out of the file, store it with dock key set NAME, and name it with { secretRef: NAME } in key, notify, headers, query, env or args"
)

// refuseKeysInLines covers what no field does, such as comments: the dock stores the whole file.
func (r *report) refuseKeysInLines() {
	for i, line := range r.lines {
		if proseHoldsKey(line) {
			r.fail(i+1, pastedMessage, pastedRemedy)
		}
	}
}

// refuseKey reports a key in a field that lies between two lines. Where refuseKeysInLines has
// found it already, that problem gets the field's name.
func (r *report) refuseKey(first, last int, path string) {
	for i, p := range r.problems {
		if p.Message == pastedMessage && (p.Field == "" || p.Field == path) && first <= p.Line && p.Line <= last {
			r.problems[i].Field = path
			return
		}
	}
	r.add(Problem{Line: first, Field: path, Message: pastedMessage, Remedy: pastedRemedy})
}

// variableReference matches what a shell or another tool's config would expand.
var variableReference = regexp.MustCompile(`\$\{([^{}]*)\}`)

// refusePlain refuses the text of a setting that holds a key, or a placeholder where a key was meant.
func (f field) refusePlain(class nameClass, text string) bool {
	found := max(judge(class, text, inSetting), scan(text, inSetting))
	for _, reference := range variableReference.FindAllStringSubmatch(text, -1) {
		if classify(reference[1]) == keyName {
			found = max(found, placeholder)
		}
	}
	switch found {
	case pastedKey:
		f.report.refuseKey(f.line, f.line, f.path)
	case placeholder:
		f.refusePlaceholder()
	}
	return found != innocent
}

func (f field) refusePlaceholder() {
	f.fail("holds a placeholder, and placeholders such as ${NAME} are not expanded", "write a plain value in full; for a key, "+keyRemedy)
}
