package servers

import (
	"cmp"
	"strings"

	"github.com/goccy/go-yaml"

	"sleevedock/console/store"
	"sleevedock/console/web"
	"sleevedock/dock/spec"
	"sleevedock/dock/spec/catalog"
)

// The ways to type a server in.
const (
	asRemote = "remote"
	asLocal  = "local"
	asYAML   = "yaml"
)

func kindOf(r *web.Request, otherwise string) string {
	if kind := r.Field("kind"); kind == asRemote || kind == asLocal || kind == asYAML {
		return kind
	}
	return otherwise
}

// A draft is a server as it was typed: its Entry, or the fields of a short form.
type draft struct {
	store.ServerCard
	Kind                        string
	URL, Command, Package, Args string
	Key, KeyPlace               string // the key's name, and its header or variable
	Hosts                       string

	Choice choice // of sharing, for a new card

	Problems spec.Problems
	Refusal  string
	Newer    *store.ServerCard // what someone else saved meanwhile
}

func readDraft(r *web.Request) draft {
	d := draft{
		Kind: kindOf(r, asYAML), URL: r.Field("url"), Command: r.Field("command"), Package: r.Field("package"), Args: r.Field("args"),
		Key: r.Field("key"), KeyPlace: r.Field("keyPlace"), Hosts: r.Field("hosts"),
	}
	d.Name, d.Entry = r.Field("name"), r.FormValue("entry")
	d.Choice = readChoice(r)
	d.Sharing = d.Choice.rule()
	if entry := catalog.Find(r.Field("catalog")); entry != nil {
		d.Catalog, d.Entry = entry.Name, cmp.Or(d.Entry, entry.Server)
	}
	return d
}

// check makes the draft's Entry and Name ready to store, or reports false and leaves Problems.
func (d *draft) check() bool {
	entry := d.Entry
	if d.Kind != asYAML {
		entry = d.yaml()
	}
	server, problems := catalog.Parse(entry)
	if d.Kind != asYAML {
		for i := range problems {
			problems[i].Line = 0 // of a text that the person never saw
		}
	}
	if d.Problems = problems; server != nil {
		d.Name, d.Entry = server.Name, catalog.Clean(entry)
	}
	return server != nil
}

type keyReference struct {
	SecretRef string `yaml:"secretRef"`
	Prefix    string `yaml:"prefix,omitempty"`
}

// yaml writes the short form's fields as a server.
func (d *draft) yaml() string {
	fields := yaml.MapSlice{{Key: "name", Value: d.Name}}
	add := func(name string, value any) { fields = append(fields, yaml.MapItem{Key: name, Value: value}) }
	keyField, keyPlace, key := "env", d.KeyPlace, keyReference{SecretRef: d.Key}
	var args []string
	for line := range strings.Lines(d.Args) {
		if arg := strings.TrimSpace(line); arg != "" {
			args = append(args, arg)
		}
	}
	switch {
	case d.Kind == asRemote:
		add("url", d.URL)
		keyField, keyPlace = "headers", cmp.Or(keyPlace, "Authorization")
		if strings.EqualFold(keyPlace, "Authorization") {
			key.Prefix = "Bearer "
		}
	case d.Command == "image":
		add("image", d.Package)
	default:
		add("command", d.Command)
		args = append([]string{d.Package}, args...)
	}
	if len(args) > 0 {
		add("args", args)
	}
	if d.Key != "" {
		add(keyField, map[string]keyReference{keyPlace: key})
	}
	if d.Kind == asLocal {
		add("egress", strings.Fields(strings.ReplaceAll(d.Hosts, ",", " ")))
	}
	text, _ := yaml.MarshalWithOptions(fields, yaml.IndentSequence(true)) // strings always encode
	return string(text)
}
