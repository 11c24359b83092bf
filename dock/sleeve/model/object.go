package model

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// An object is a JSON object that keeps its order, which a model follows when it writes arguments.
type object []member

type member struct{ name, json string }

// membersOf returns nothing for a value that is not an object.
func membersOf(value gjson.Result) (o object) {
	if value.IsObject() {
		for name, held := range value.ForEach {
			o = append(o, member{name.Str, held.Raw})
		}
	}
	return o
}

func (o object) get(name string) string {
	if at := slices.IndexFunc(o, func(m member) bool { return m.name == name }); at >= 0 {
		return o[at].json
	}
	return ""
}

// take removes the member, if there is one, and returns it.
func (o *object) take(name string) (taken object) {
	if value := o.get(name); value != "" {
		taken = object{{name, value}}
	}
	*o = slices.DeleteFunc(*o, func(m member) bool { return m.name == name })
	return taken
}

func (o object) String() string {
	members := make([]string, len(o))
	for i, m := range o {
		members[i] = quote(m.name) + ":" + m.json
	}
	return "{" + strings.Join(members, ",") + "}"
}

func quote(text string) string {
	quoted, _ := json.Marshal(text) // A string always encodes.
	return string(quoted)
}
