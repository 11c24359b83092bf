package sleeve

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sleevedock/internal/testkit/modeltest"
	"sleevedock/observe"
)

func TestWriteFileNeedsTheWholeFileInView(t *testing.T) {
	type script = []modeltest.Reply
	const replace = `{"path":"f","content":"new"}`
	read := func(more string) modeltest.Reply { return modeltest.Call("read_file", `{"path":"./f"`+more+`}`) }
	var (
		overwrite = modeltest.Call("write_file", replace)
		edit      = modeltest.Call("edit_file", `{"path":"f","old_string":"first\n","new_string":""}`)
		short     = "first\n" + strings.Repeat("line\n", 9)
		long      = strings.Repeat(strings.Repeat("é", 99)+"\n", 300) // cut after line 200
		summary   = modeltest.Say("Read f.")
	)
	for name, c := range map[string]struct {
		file   string
		script script
		from   string // the offset that the refusal names; empty if there is none
	}{
		"never read":           {short, script{overwrite}, ""},
		"read whole":           {short, script{read(``), overwrite}, ""},
		"a range that is all":  {short, script{read(`,"limit":10`), overwrite}, ""},
		"the start":            {short, script{read(`,"limit":4`), overwrite}, "5"},
		"the end":              {short, script{read(`,"offset":4`), overwrite}, "1"},
		"in parts":             {short, script{read(`,"offset":5`), read(`,"limit":4`), overwrite}, ""},
		"with a gap":           {short, script{read(`,"limit":4`), read(`,"offset":6`), overwrite}, "5"},
		"a part, then whole":   {short, script{read(`,"limit":4`), read(``), overwrite}, ""},
		"whole, then a part":   {short, script{read(``), read(`,"limit":4`), overwrite}, "5"},
		"the rest too late":    {short, script{read(`,"limit":4`), read(`,"offset":5`).Call("write_file", replace)}, "5"},
		"parts around an edit": {short, script{read(`,"limit":4`), edit, read(`,"offset":5`), overwrite}, "1"},
		"whole, then an edit":  {short, script{read(``), edit, overwrite}, ""},
		"its own write":        {short, script{modeltest.Call("write_file", replace).Call("write_file", replace)}, ""},
		"cut":                  {long, script{read(``), overwrite}, "201"},
		"cut, then the rest":   {long, script{read(``), read(`,"offset":201`), overwrite}, ""},
		"compacted":            {short, script{read(``), modeltest.TooLong(), summary, overwrite}, "1"},
		"compacted and reread": {short, script{read(``), modeltest.TooLong(), summary, read(``), overwrite}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStack(t, modeltest.OpenAI, append(c.script, done)...)
			file := filepath.Join(s.dir, "f")
			if err := os.WriteFile(file, []byte(c.file), 0o600); err != nil {
				t.Fatal(err)
			}
			pause := s.pauser()
			s.on(Ended, func(Entry) { pause() })
			_ = s.fails("paused")
			s.restart(s.journal)
			s.answers("Done.")

			ends := s.entries(Ended)
			end, replaced := ends[len(ends)-1], string(must(os.ReadFile(file))) == "new"
			refused := end.Outcome == observe.Denied && strings.Contains(end.Result.Text, "from offset "+c.from+" ")
			if replaced != (c.from == "") || refused == replaced {
				t.Errorf("replaced: %t, with the result %s: %s", replaced, end.Outcome, end.Result.Text)
			}
		})
	}
}

func TestACutFileMayBeReadOnWithReadResult(t *testing.T) {
	for name, c := range map[string]struct {
		pages []string
		want  observe.Outcome
	}{
		"to the end":  {[]string{`"offset":20000`, `"offset":40000`}, observe.OK},
		"overlapping": {[]string{`"offset":15050`, `"offset":35000`}, observe.OK},
		"too little":  {[]string{`"offset":20000`}, observe.Denied},
		"with a gap":  {[]string{`"offset":20000`, `"offset":40001`}, observe.Denied},
		"a search":    {[]string{`"offset":20000`, `"offset":40000,"search":"é"`}, observe.Denied},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStack(t, modeltest.Anthropic, modeltest.Call("read_file", `{"path":"f"}`))
			if err := os.WriteFile(filepath.Join(s.dir, "f"), []byte(strings.Repeat(strings.Repeat("é", 69)+"\n", 700)), 0o600); err != nil {
				t.Fatal(err)
			}
			s.on(Ended, func(e Entry) {
				if e.Tool != "read_file" {
					return
				}
				for _, page := range c.pages {
					s.model.Add(modeltest.Call("read_result", `{"handle":"`+e.Cut.Handle+`",`+page+`}`))
				}
				s.model.Add(modeltest.Call("call_tool", `{"name":"write_file","arguments":{"path":"f","content":""}}`), done)
			})
			s.answers("Done.")
			if end := s.entries(Ended)[len(c.pages)+1]; end.Outcome != c.want {
				t.Errorf("the write was %s: %s", end.Outcome, end.Result.Text)
			}
		})
	}
}
