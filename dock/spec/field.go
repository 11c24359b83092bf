package spec

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// field is a node at its place in the spec. Its methods report what is wrong with it and return a
// fallback, so reading goes on and one pass finds every problem. They never repeat its value.
type field struct {
	child  // with a nil node when the spec leaves the field out
	path   string
	report *report
}

func (f field) present() bool { return f.node != nil }

func (f field) is(k kind) bool { return f.present() && f.node.kind == k }

func (f field) fail(message, remedy string) {
	f.report.add(Problem{Line: f.line, Field: f.path, Message: message, Remedy: remedy})
}

func (f field) warn(message, remedy string) {
	f.report.add(Problem{Line: f.line, Field: f.path, Message: message, Remedy: remedy, Warning: true})
}

func (f field) required(remedy string) field {
	if !f.present() {
		f.fail("is missing", remedy)
	}
	return f
}

var kindNames = map[kind]string{nullKind: "empty", textKind: "a single value", listKind: "a list", mappingKind: "a mapping"}

// expect reports whether the field is there and of that kind.
func (f field) expect(k kind, remedy string) bool {
	if f.present() && !f.is(k) && !f.is(refusedKind) {
		f.fail(fmt.Sprintf("must be %s, but is %s", kindNames[k], kindNames[f.node.kind]), remedy)
	}
	return f.is(k)
}

// mayBeEmpty treats a name with nothing after it as left out, where that can mean only one thing.
func (f field) mayBeEmpty() field {
	if f.is(nullKind) {
		f.node = nil
	}
	return f
}

func (f field) text(remedy string) (string, bool) {
	if !f.expect(textKind, remedy) {
		return "", false
	}
	return f.node.text, true
}

func (f field) items(remedy string) []field {
	if !f.expect(listKind, remedy) {
		return nil
	}
	items := make([]field, len(f.node.children))
	for i, item := range f.node.children {
		items[i] = field{item, itemPath(f.path, i), f.report}
	}
	return items
}

func (f field) entries(remedy string) []field {
	if !f.expect(mappingKind, remedy) {
		return nil
	}
	entries := make([]field, len(f.node.children))
	for i, entry := range f.node.children {
		entries[i] = field{entry, entryPath(f.path, entry.name), f.report}
	}
	return entries
}

// parsed returns what parse makes of the field's text, or the fallback. The remedy describes a
// good value.
func parsed[T any](f field, fallback T, remedy string, parse func(string) (T, bool)) T {
	text, ok := f.text(remedy)
	if !ok {
		return fallback
	}
	value, ok := parse(text)
	if !ok {
		f.fail("is not a valid value", remedy)
		return fallback
	}
	return value
}

func (f field) boolean(fallback bool) bool {
	return parsed(f, fallback, "write true or false", func(text string) (bool, bool) {
		text = strings.ToLower(text)
		yes := slices.Contains([]string{"true", "yes", "on"}, text)
		return yes, yes || slices.Contains([]string{"false", "no", "off"}, text)
	})
}

func (f field) integer(fallback, least, most int) int {
	remedy := fmt.Sprintf("write a whole number from %d to %d, in digits only", least, most)
	return parsed(f, fallback, remedy, func(text string) (int, bool) {
		n, err := strconv.Atoi(text)
		return n, err == nil && least <= n && n <= most
	})
}

func (f field) duration(fallback, least, most time.Duration) time.Duration {
	remedy := fmt.Sprintf("write a time from %s to %gh with its unit, such as 60s or 5m", least, most.Hours())
	if f.lacksUnit(remedy) {
		return fallback
	}
	return parsed(f, fallback, remedy, func(text string) (time.Duration, bool) {
		d, err := time.ParseDuration(strings.ReplaceAll(text, " ", ""))
		return d, err == nil && least <= d && d <= most
	})
}

// lacksUnit refuses a bare number: other tools read one as seconds or milliseconds, bytes or MB.
func (f field) lacksUnit(remedy string) bool {
	if !f.is(textKind) {
		return false
	}
	_, err := strconv.ParseFloat(f.node.text, 64)
	if err == nil {
		f.fail("has no unit", remedy)
	}
	return err == nil
}

func (f field) oneOf(fallback string, choices ...string) string {
	return parsed(f, fallback, "write "+strings.Join(choices, " or "), func(text string) (string, bool) {
		return text, slices.Contains(choices, text)
	})
}
