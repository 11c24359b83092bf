package service

import (
	_ "embed"
	"strings"
	"text/template"
)

//go:embed unit.tmpl
var unitText string

var unitTemplate = template.Must(template.New("unit").Funcs(template.FuncMap{
	// A unit expands % in every setting, and $ in a command's arguments.
	"literal":  strings.NewReplacer("%", "%%").Replace,
	"quote":    quote,
	"argument": func(text string) string { return quote(strings.ReplaceAll(text, "$", "$$")) },
}).Parse(unitText))

func quote(text string) string {
	if text != "" && !strings.ContainsAny(text, ` "'\%;`) {
		return text
	}
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "%", "%%").Replace(text) + `"`
}

// Unit returns the text of the unit file.
func (s *Service) Unit() string {
	var text strings.Builder
	if err := unitTemplate.Execute(&text, s); err != nil {
		panic(err) // the template is fixed, and tested
	}
	return text.String()
}
