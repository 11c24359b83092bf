package survey

import (
	"bytes"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"text/template"
)

const pagePath = "../../docs/servers.md"

func writePage(t *testing.T, trials []*trial) {
	page, err := template.New("page.md").Funcs(template.FuncMap{
		"code":     code,
		"platform": func() string { return runtime.GOOS + "/" + runtime.GOARCH },
		"those": func(v verdict) []*trial {
			return slices.DeleteFunc(slices.Clone(trials), func(r *trial) bool { return r.Verdict != v })
		},
	}).ParseFiles("testdata/page.md")
	must(t, err)
	var text bytes.Buffer
	must(t, page.Execute(&text, trials))
	must(t, os.WriteFile(pagePath, text.Bytes(), 0o644))
}

// code lists words in a table's cell.
func code(words []string) string {
	if len(words) == 0 {
		return "none"
	}
	return "`" + strings.Join(words, "`, `") + "`"
}

func (e entry) KeyNames() []string { return slices.Sorted(maps.Keys(e.Keys)) }

// Settings lists the arguments and plain variables that the server ran with.
func (e entry) Settings() (settings []string) {
	for _, arg := range e.Args {
		if arg.SecretRef != "" {
			arg.Text = "{ secretRef: " + arg.SecretRef + " }"
		}
		settings = append(settings, arg.Text)
	}
	for _, name := range slices.Sorted(maps.Keys(e.Env)) {
		settings = append(settings, name+"="+e.Env[name])
	}
	return settings
}
