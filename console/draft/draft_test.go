package draft

import (
	"errors"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

const handWritten = `# Sorts issues.
name: triage   # fixed

model: { provider: anthropic, name: sonnet }
instructions: >
  Read each issue 🙂
  and label it.

mcpServers:
  # The tracker.
  - name: github
    url: https://example.com/mcp # read-only
    tools:
      - list_issues # first
      - get_issue

  - name: memory
    command: npx
    egress: []

# The end.
`

const shared = `egress: &hosts [a.example]
mcpServers:
  - &one
    name: one
    timeout: 5s
    egress: *hosts
  - <<: *one
    name: two
`

func set(path, text string) func(*Draft) {
	return func(d *Draft) { d.Set(strings.Split(path, "."), Scalar(text)) }
}

func remove(path string) func(*Draft) {
	return func(d *Draft) { d.Delete(strings.Split(path, ".")) }
}

func edited(t rapid.TB, text string, edit func(*Draft)) string {
	t.Helper()
	d, err := Open(text)
	if err != nil {
		t.Fatal(err)
	}
	edit(d)
	result, err := d.Text()
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestAnEditChangesOnlyItsLines(t *testing.T) {
	flush := "mcpServers:\n- name: a\n  url: x\n\n- name: b\n"
	for name, c := range map[string]struct {
		text, old, new string
		edit           func(*Draft)
	}{
		"nothing":        {handWritten, "", "", remove("schedule.cron")},
		"commented":      {handWritten, "example.com/mcp #", "example.org #", set("mcpServers.0.url", "https://example.org")},
		"added":          {handWritten, "get_issue\n", "get_issue\n    timeout: 5s\n", set("mcpServers.0.timeout", "5s")},
		"after a blank":  {handWritten, "name: memory", "name: notes", set("mcpServers.1.name", "notes")},
		"server removed": {handWritten, "  - name: memory\n    command: npx\n    egress: []\n\n", "", remove("mcpServers.1")},
		"flush lists":    {flush, "url: x", "url: z", set("mcpServers.0.url", "z")},
		"four spaces":    {"run:\n    turns: 1\n", "1\n", "1\n    time: 1h\n", set("run.time", "1h")},
		"field removed":  {"name: a\nmodel:\n  key: { secretRef: k }\n", "model:\n  key: { secretRef: k }\n", "", remove("model")},
		"from nothing":   {"", "", "run:\n  turns: 5\n", set("run.turns", "5")},
		"under a null":   {"run:\n", "run:\n", "run:\n  turns: 5\n", set("run.turns", "5")},
		"only comments":  {"# Mine.\n", "\n", "\nname: a\n", set("name", "a")},
		"merges stay":    {shared, "name: two", "name: three", set("mcpServers.1.name", "three")},
		"list items": {handWritten, "- get_issue", "- search", func(d *Draft) {
			d.Set(Path{"mcpServers", "0", "tools"}, List([]string{"list_issues", "search"}))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			if got, want := edited(t, c.text, c.edit), strings.Replace(c.text, c.old, c.new, 1); got != want {
				t.Errorf("got:\n%s\nwant:\n%s", got, want)
			}
		})
	}
}

func TestAChangeToASharedValueReachesNoOther(t *testing.T) {
	const one, two = "{name: one, timeout: 5s, egress: [a.example]}", "{name: two, timeout: 5s, egress: [a.example]}"
	for want, edit := range map[string]func(*Draft){
		"{egress: x, mcpServers: [" + one + ", " + two + "]}":                                               set("egress", "x"),
		"{egress: [a.example], mcpServers: [{name: one, timeout: 9s, egress: [a.example]}, " + two + "]}":   set("mcpServers.0.timeout", "9s"),
		"{egress: [a.example], mcpServers: [" + one + ", {name: two, timeout: 5s, egress: [b.example]}]}\n": set("mcpServers.1.egress.0", "b.example"),
		"{egress: [a.example], mcpServers: [" + one + ", {name: two, egress: [a.example]}]}":                remove("mcpServers.1.timeout"),
		"{egress: [a.example], mcpServers: [" + two + "]}":                                                  remove("mcpServers.0"),
	} {
		if got := edited(t, shared, edit); !Same(got, want) {
			t.Errorf("got:\n%s\nwant the values of %s", got, want)
		}
	}
}

func TestAnyTextIsReadBackAsItWasSet(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringOf(rapid.RuneFrom([]rune("a1 \n\t#:-'\"{[&*~|<é🙂"))).Draw(t, "text")
		path := rapid.SampledFrom([]string{"instructions", "model.name", "mcpServers.0.url", "schedule.task"}).Draw(t, "path")
		result := edited(t, handWritten, set(path, text))
		d, err := Open(result)
		if err != nil {
			t.Fatalf("%v:\n%s", err, result)
		}
		if got := d.Get(strings.Split(path, ".")).Value; got != text {
			t.Fatalf("got %q from:\n%s", got, result)
		}
	})
}

func TestWhatAnEditWouldDamageIsNotOpened(t *testing.T) {
	for _, text := range []string{"a: 1\n---\nb: 2\n", "a: 1\n---\n---\nb: 2\n", "- a\n", "a: [\n", "a: 1\na: 2\n", "a: &a {<<: *a}\n"} {
		if _, err := Open(text); !errors.Is(err, ErrUnreadable) {
			t.Errorf("Open(%q) = %v", text, err)
		}
	}
}
