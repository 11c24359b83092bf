package specs

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"sleevedock/console/draft"
	"sleevedock/console/web"
	"sleevedock/dock/spec"
)

// A kind is how a control shows its value.
type kind string

const (
	oneLine kind = ""
	prose   kind = "prose"
	choice  kind = "choice"
	keyName kind = "key"
	commas  kind = "commas" // a list; "none" is the empty one
	lines   kind = "lines"  // a list whose items may hold commas
)

type option struct{ Value, Label string }

// A field describes a control. Left blank, it is left out of the spec.
type field struct {
	at                       string // its path in the stack or the server, with dots
	Label, Hint, Placeholder string
	Kind                     kind
	Options                  []option
	Wide                     bool
	word                     string // what a list field also takes as a single value
	needs                    string // shown only on a server that has one of these fields
}

var stackSections = []struct {
	title, lead string
	fields      []field
}{
	{"Agent", "Without a model, the stack only serves its tools.", []field{
		{at: "name", Label: "Name", Placeholder: "triage", Hint: "Lower-case letters, digits, - and _. It cannot change later.", Wide: true},
		{at: "project", Label: "Project", Placeholder: "None", Hint: "With the role, it selects the shared servers and variables."},
		{at: "role", Label: "Role", Kind: choice, Options: []option{{"", "None: nothing is shared"}, {"lead", "Lead"}, {"writer", "Writer"}, {"reviewer", "Reviewer"}}},
		{at: "model.provider", Label: "Provider", Kind: choice, Options: []option{{"", "No model"}, {"anthropic", "Anthropic"}, {"openai", "OpenAI, or compatible"}}},
		{at: "model.name", Label: "Model", Hint: "Its id, as the provider lists it."},
		{at: "model.key.secretRef", Label: "Key", Kind: keyName, Hint: "The name of a key on the Keys page, never the key itself."},
		{at: "model.baseURL", Label: "Base URL", Placeholder: "The provider's own"},
		{at: "instructions", Label: "Instructions", Kind: prose, Wide: true, Placeholder: "You triage new issues."},
	}},
	{"Schedule", "Leave it blank, and the sleeve runs only when it is given a task.", []field{
		{at: "schedule.cron", Label: "When", Hint: "Minute, hour, day, month, weekday: 0 9 * * 1-5 is 9:00 on weekdays."},
		{at: "schedule.timezone", Label: "Time zone", Placeholder: "UTC", Hint: "A place, such as Europe/Berlin."},
		{at: "schedule.task", Label: "Task", Kind: prose, Wide: true},
	}},
	{"Sandbox and limits", "What the sleeve itself may reach, do and spend.", []field{
		{at: "egress", Label: "Hosts it may reach", Kind: commas, Wide: true, Placeholder: "Any public host", Hint: "Hosts such as pkg.go.dev or *.example.com, with commas between, or none."},
		{at: "builtins", Label: "Built-in tools", Kind: commas, Placeholder: "All", Hint: "Of shell, read_file, write_file, edit_file, list_files and fetch, or none."},
		{at: "approve", Label: "Built-in tools that wait for approval", Kind: commas, word: "writes", Placeholder: "None", Hint: approveHint},
		{at: "run.turns", Label: "Turns in a run", Placeholder: "100"},
		{at: "run.time", Label: "Time for a run", Placeholder: "1h"},
	}},
}

const approveHint = "Names or patterns, or writes for all that change something."

var serverFields = []field{
	{at: "url", Label: "URL", Wide: true, needs: "url"},
	{at: "image", Label: "Image", Wide: true, needs: "image"},
	{at: "command", Label: "Command", needs: "command"},
	{at: "args", Label: "Arguments", Kind: lines, Hint: "One on each line.", needs: "command image"},
	{at: "egress", Label: "Hosts it may reach", Kind: commas, Wide: true, Placeholder: "The same as the sleeve", Hint: "With commas between, or none.", needs: "command image"},
	{at: "tools", Label: "Tools", Kind: commas, Wide: true, Placeholder: "All", Hint: "Names or patterns such as get_*, with commas between, or none."},
	{at: "approve", Label: "Tools that wait for approval", Kind: commas, word: "writes", Placeholder: "None", Hint: approveHint},
	{at: "enabled", Label: "Enabled", Kind: choice, Options: []option{{"", "On"}, {"false", "Off"}}},
}

// A control is a field with its value in one draft.
type control struct {
	field
	ID, Value string
	Fixed     bool // it is not to change, or holds something that only the YAML can show
	Problems  spec.Problems
	path      draft.Path
	reported  string // its name in a spec.Problem
}

func newControl(d *draft.Draft, f field, parent draft.Path, id, reported string) *control {
	c := &control{
		field: f, ID: id + f.at, path: parent.In(strings.Split(f.at, ".")...),
		reported: reported + strings.TrimSuffix(f.at, ".secretRef"),
	}
	var fits bool
	if c.Value, fits = f.show(d.Get(c.path)); !fits {
		c.Value, c.Fixed, c.Placeholder, c.Hint = "", true, "Set in the YAML", "The form cannot show this value, and keeps it as it is."
	}
	if f.Kind == choice && !slices.ContainsFunc(f.Options, func(o option) bool { return o.Value == c.Value }) {
		c.Options = append(slices.Clone(f.Options), option{c.Value, c.Value})
	}
	return c
}

// Rows is the height of a control that has several.
func (c *control) Rows() int { return min(max(strings.Count(c.Value, "\n")+1, len(c.Value)/90+1), 24) }

// show reports false for a value that would not come back from the control as it went in.
func (f field) show(value *yaml.Node) (string, bool) {
	if value == nil || value.ShortTag() == "!!null" {
		return "", true
	}
	if value.Kind == yaml.ScalarNode {
		return value.Value, f.Kind == prose || !strings.ContainsAny(value.Value, "\r\n")
	}
	items, ok := draft.Texts(value)
	if !ok || f.Kind != commas && f.Kind != lines {
		return "", false
	}
	text := strings.Join(items, ", ")
	if f.Kind == lines {
		text = strings.Join(items, "\n")
	} else if len(items) == 0 {
		text = "none"
	}
	return text, slices.Equal(f.split(text), items)
}

func (f field) split(text string) []string {
	items := []string{}
	if f.Kind == commas && strings.EqualFold(text, "none") {
		return items
	}
	for item := range strings.FieldsFuncSeq(text, func(c rune) bool { return c == '\n' || c == ',' && f.Kind == commas }) {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// write puts what was typed into the draft, if it differs from what the control showed.
func (c *control) write(d *draft.Draft, r *web.Request) {
	typed := lineEnds.Replace(r.Field(c.ID))
	switch {
	case c.Fixed || !r.PostForm.Has(c.ID) || typed == strings.TrimSpace(lineEnds.Replace(c.Value)):
	case typed == "":
		d.Delete(c.path)
		// A model or a schedule goes with its last field. A server does not.
		for above := c.path[:len(c.path)-1]; strings.Contains(c.at, ".") && len(above) > 0 && len(d.Steps(above)) == 0; above = above[:len(above)-1] {
			d.Delete(above)
		}
	case (c.Kind == commas || c.Kind == lines) && typed != c.word:
		d.Set(c.path, draft.List(c.split(typed)))
	case c.Kind == prose && (strings.Contains(typed, "\n") || strings.HasSuffix(c.Value, "\n")):
		d.Set(c.path, draft.Scalar(typed+"\n"))
	default:
		d.Set(c.path, draft.Scalar(typed))
	}
}

type section struct {
	Title, Lead string
	Controls    []*control
}

type serverForm struct {
	Index    int
	Name     string
	Controls []*control
	Others   []string // fields that only the YAML shows
	Keys     []spec.KeyUse
	Update   *cardUpdate
	Tools    *toolChoice
	path     draft.Path
}

// A form is the controls for one draft.
type form struct {
	Sections []section
	Servers  []*serverForm
	Others   []string
}

var serversPath = draft.Path{"mcpServers"}

// maxServersShown is above what a valid spec has.
const maxServersShown = 20

func newForm(d *draft.Draft) *form {
	f := &form{Others: slices.DeleteFunc(d.Steps(nil), func(name string) bool { return name == serversPath[0] })}
	for _, s := range stackSections {
		shown := section{Title: s.title, Lead: s.lead}
		for _, field := range s.fields {
			shown.Controls = append(shown.Controls, newControl(d, field, nil, "stack.", ""))
		}
		f.Sections, f.Others = append(f.Sections, shown), notShown(f.Others, shown.Controls)
	}
	steps := d.Steps(serversPath)
	for i, step := range steps[:min(len(steps), maxServersShown)] {
		f.Servers = append(f.Servers, newServerForm(d, i, step))
	}
	return f
}

func newServerForm(d *draft.Draft, index int, step string) *serverForm {
	s := &serverForm{Index: index, Name: step, path: serversPath.In(step)}
	reported := "mcpServers." + step + "."
	if d.Get(serversPath).Kind == yaml.SequenceNode {
		reported, s.Name = "mcpServers["+step+"].", ""
		if name := d.Get(s.path.In("name")); name != nil {
			s.Name = name.Value
		}
	}
	has := func(name string) bool { return d.Get(s.path.In(name)) != nil }
	placeless := !slices.ContainsFunc([]string{"url", "command", "image"}, has)
	for _, field := range serverFields {
		if field.needs == "" || slices.ContainsFunc(strings.Fields(field.needs), has) || placeless && (field.at == "url" || field.at == "command") {
			s.Controls = append(s.Controls, newControl(d, field, s.path, fmt.Sprintf("server%d.", index), reported))
		}
	}
	s.Others = slices.DeleteFunc(notShown(d.Steps(s.path), s.Controls), func(name string) bool { return name == "name" })
	return s
}

func notShown(names []string, controls []*control) []string {
	return slices.DeleteFunc(names, func(name string) bool {
		return slices.ContainsFunc(controls, func(c *control) bool { return strings.HasPrefix(c.at+".", name+".") })
	})
}

func (f *form) controls() (all []*control) {
	for _, s := range f.Sections {
		all = append(all, s.Controls...)
	}
	for _, s := range f.Servers {
		all = append(all, s.Controls...)
	}
	return all
}

// write puts a submitted form into the draft that it was made from.
func (f *form) write(d *draft.Draft, r *web.Request) {
	for _, c := range f.controls() {
		c.write(d, r)
	}
	for _, s := range f.Servers {
		s.writeTicks(d, r)
	}
}

// place hands a problem to its control, and returns that control's id, if it has one.
func (f *form) place(problem spec.Problem) string {
	for _, c := range f.controls() {
		if rest, ok := strings.CutPrefix(problem.Field, c.reported); ok && (rest == "" || rest[0] == '.' || rest[0] == '[') {
			c.Problems = append(c.Problems, problem)
			return c.ID
		}
	}
	return ""
}
