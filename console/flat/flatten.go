package flat

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"sleevedock/console/draft"
	"sleevedock/dock/spec"
	"sleevedock/dock/spec/catalog"
)

// A Result is a spec as its docks get it.
type Result struct {
	Source    string // the very text that was given, if nothing is shared with it
	Spec      *spec.Spec
	Variables []Delivery
	LeftOut   []Omission
}

// A Delivery is a shared variable, and the servers that get it.
type Delivery struct {
	Variable
	To []string
}

// An Omission is something that the spec does not get.
type Omission struct {
	Name, From string
	Why        string // in sentences
}

// Flatten returns the spec of that name with what is shared written into it, and the warnings about
// its own text. The Result is nil if the text is not valid, or would then not be.
func Flatten(name, source string, shares Shares) (*Result, spec.Problems) {
	own, problems := spec.Parse(name+".yaml", []byte(source))
	if own == nil {
		return nil, problems
	}
	f := &flattening{Result: Result{Source: source, Spec: own}, own: own}
	f.takeOwnServers()
	f.addServers(shares.Servers)
	f.addVariables(shares.Variables)
	if own.OwnServers && shares.NoOwnServers {
		f.leave("ownServers", "", "The organization has switched own servers off.")
		f.edits = append(f.edits, func(d *draft.Draft) { d.Delete(draft.Path{"ownServers"}) })
	}
	if f.problems == nil && f.edits != nil {
		f.write()
	}
	if f.problems != nil {
		return nil, append(problems, f.problems...)
	}
	return &f.Result, problems
}

type flattening struct {
	Result
	own      *spec.Spec
	servers  []spec.Server // the spec's own, then the shared
	edits    []func(*draft.Draft)
	problems spec.Problems // errors only
}

func (f *flattening) leave(name, from, why string) {
	f.LeftOut = append(f.LeftOut, Omission{name, from, why})
}

func (f *flattening) fail(message, remedy string) {
	f.problems = append(f.problems, spec.Problem{Message: message, Remedy: remedy})
}

func (f *flattening) takeOwnServers() {
	f.servers = slices.Clone(f.own.Servers)
	for _, server := range f.servers {
		if server.SharedFrom != "" {
			f.fail(server.Name+" has sharedFrom, which only the console writes", "remove that field")
		}
	}
}

func (f *flattening) addServers(all []Server) {
	own := func(name string) bool {
		return slices.ContainsFunc(f.own.Servers, func(s spec.Server) bool { return strings.EqualFold(s.Name, name) })
	}
	for _, shared := range choose(f.own, all, own, func(s Server, why string) { f.leave(s.Name, s.From(), why) }) {
		server, _ := catalog.Parse(shared.Entry)
		entry, err := draft.Open(shared.Entry)
		if server == nil || err != nil {
			f.fail("the shared server "+shared.Name+" cannot be read", "correct it on the MCP page, indenting with spaces")
			continue
		}
		if i := slices.IndexFunc(f.servers, func(s spec.Server) bool { return s.Prefix == server.Prefix }); i >= 0 {
			f.fail(fmt.Sprintf("%s and the shared server %s both have the prefix %s", f.servers[i].Name, server.Name, server.Prefix), "give one of them another")
		}
		entry.Set(draft.Path{"sharedFrom"}, draft.Scalar(shared.From()))
		f.servers = append(f.servers, *server)
		f.set(len(f.servers)-1, nil, draft.Copy(entry.Get(nil)))
	}
}

func (f *flattening) addVariables(all []Variable) {
	own := func(name string) bool { _, ok := f.own.Env[name]; return ok }
	for _, variable := range choose(f.own, all, own, func(v Variable, why string) { f.leave(v.Name, v.From(), why) }) {
		delivery := Delivery{Variable: variable}
		for i, server := range f.servers {
			if server.Local == nil || !variable.isFor(server.Name) {
				continue
			}
			if why := withheld(variable, server); why != "" {
				f.leave(variable.Name, variable.From(), why)
				continue
			}
			delivery.To = append(delivery.To, server.Name)
			f.set(i, draft.Path{"env", variable.Name}, variable.node())
		}
		if delivery.To != nil {
			f.Variables = append(f.Variables, delivery)
		}
	}
}

// withheld says why a local server does not get a variable, if it does not. A key would take the
// workspace from a server that has it by default, and could be left there by one that keeps it.
func withheld(variable Variable, server spec.Server) string {
	switch local := server.Local; {
	case slices.ContainsFunc(local.Env, func(own spec.Variable) bool { return own.Name == variable.Name }):
		return server.Name + " sets its own."
	case variable.Key == "":
	case local.Command.FromWorkspace():
		return server.Name + " runs code from /workspace, which the sleeve can edit, so it gets no secret."
	case local.Workspace != spec.NoAccess:
		return server.Name + " shares /workspace with the sleeve, so it gets no secret. Give it workspace: none."
	}
	return ""
}

// node makes a secret optional, so that sharing one before its key is set stops no server.
func (v Variable) node() *yaml.Node {
	if v.Key == "" {
		return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: v.Value}
	}
	return &yaml.Node{Kind: yaml.MappingNode, Style: yaml.FlowStyle, Content: []*yaml.Node{
		draft.Scalar("secretRef"), draft.Scalar(v.Key), draft.Scalar("optional"), draft.Scalar("true"),
	}}
}

// set plans to put a value at a path within the server of that index.
func (f *flattening) set(index int, path draft.Path, value *yaml.Node) {
	f.edits = append(f.edits, func(d *draft.Draft) {
		servers, step := draft.Path{"mcpServers"}, strconv.Itoa(index)
		switch list := d.Get(servers); {
		case list == nil || list.Kind == yaml.ScalarNode:
			d.Set(servers, &yaml.Node{Kind: yaml.SequenceNode})
		case list.Kind == yaml.MappingNode:
			step = f.servers[index].Name
		}
		d.Set(servers.In(step).In(path...), value)
	})
}

// write makes the edits, and checks their result as a dock will.
func (f *flattening) write() {
	d, err := draft.Open(f.Source)
	if err == nil {
		for _, edit := range f.edits {
			edit(d)
		}
		f.Source, err = d.Text()
	}
	if err != nil {
		f.fail("the console cannot write what is shared into this text", "write it as one plain YAML mapping, indented with spaces")
		return
	}
	var problems spec.Problems
	f.Spec, problems = spec.Parse(f.own.Name+".yaml", []byte(f.Source))
	for _, problem := range problems {
		if !problem.Warning {
			field := problem.Field // its line and its index are of a text that nobody wrote
			if _, variable, ok := strings.Cut(field, ".env."); ok {
				field = "the shared variable " + variable
			} else {
				field = "with what is shared, " + cmp.Or(field, "the spec")
			}
			f.fail(field+" "+problem.Message, problem.Remedy)
		}
	}
}
