package spec

import (
	"fmt"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	encoding "golang.org/x/text/encoding/unicode"
)

const clean = `# A comment.
instructions: |
  Grüße.
  Two.
mcpServers:
  - name: a
    url: https://a.com/mcp
    timeout: 5s
  - name: b
    url: https://a.com/mcp
    timeout: 9s
`

func TestFilesAsPeopleSaveThem(t *testing.T) {
	utf16 := func(order encoding.Endianness) string {
		text, _ := encoding.UTF16(order, encoding.UseBOM).NewEncoder().String(clean)
		return text
	}
	const json = "{\n\t\"instructions\": \"Gr\\u00fc\\u00dfe.\\nTwo.\\n\",\n\t\"mcpServers\": {\n" +
		"\t\t\"a\": {\"url\":\"https:\\/\\/a.com\\/mcp\",\"timeout\":\"5s\"},\n" +
		"\t\t\"b\": {\n\t\t\t\"url\": \"https://a.com/mcp\",\n\t\t\t\"timeout\": \"9s\",\n\t\t}\n\t}\n}\n"
	for name, source := range map[string]string{
		"BOM":             "\ufeff" + clean,
		"UTF-16LE":        utf16(encoding.LittleEndian),
		"UTF-16BE":        utf16(encoding.BigEndian),
		"CRLF":            strings.ReplaceAll(clean, "\n", "\r\n"),
		"markers":         "%YAML 1.2\n---\n" + clean + "...\n",
		"empty documents": "---\n" + clean + "---\n# nothing\n",
		"tab after colon": strings.ReplaceAll(clean, ": ", ":\t"),
		"JSON with tabs":  json,
		"merge":           `instructions: "Grüße.\nTwo.\n"` + "\nmcpServers:\n- &a\n  name: a\n  url: https://a.com/mcp\n  timeout: 5s\n- name: b\n  <<: *a\n  timeout: 9s\n",
	} {
		t.Run(name, func(t *testing.T) { equal(t, valid(t, source), valid(t, clean)) })
	}
}

func TestScalarsAreKeptAsWritten(t *testing.T) {
	for _, text := range []string{"1.10", "007", "0x1F", "0o17", "1e3", "1_000", "+1", "True", "no", ".inf", "2026-01-02", "12:30", "123456789012345678901234567890"} {
		server := valid(t, npx+"args: [pkg@1.0.0, "+text+"]\n  env:\n    A: "+text+"\n    B: !!str "+text).Servers[0].Local
		equal(t, []string{server.Args[0].Text, server.Env[0].Value.Text, server.Env[1].Value.Text}, []string{text, text, text})
	}
}

func TestBlocksAreKeptAsWritten(t *testing.T) {
	equal(t, valid(t, "instructions: >-\n  a\n  b").Instructions, "a b")
	equal(t, valid(t, "instructions: | # why\n  a\tb\n  # c\n").Instructions, "a\tb\n# c\n")
}

func TestUnreadableFilesNameTheCause(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 30; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	for _, c := range [][2]string{
		{"", "the file is empty"},
		{"# only this\n", "the file is empty"},
		{"- a", "must be a mapping, but is a list"},
		{"name: a\n---\nname: b", "line 3: a second YAML document"},
		{"---\n---\nname: a\n---\n---\nname: b", "line 6: a second YAML document"},
		{"name: a\ninstructions: Gr\xfc\xdfe", "line 2: the file is not UTF-8"},
		{"n\x00a\x00", "not UTF-8"},
		{"env:\n\tA: b", "indent with spaces"},
		{"# a\r\n# b\r\ncolour: red\r\n", "line 3: colour"},
		{"{\n// why\n\"name\": \"a\"}", "start a comment with #"},
		{"env:\n\u00a0\u00a0A: b", "no-break space"},
		{npx + "args: [@scope/pkg]", "in quotes"},
		{"egress: [*]", "in quotes"},
		{"egress:\n- *.example.com", "in quotes"},
		{"env:\n  A: a\tb", "line 2: a value has a tab inside it"},
		{`env: {A: "C:\Users\someone"}`, "starts no escape"},
		{`name: "` + strings.Repeat("\t", 500_000) + `a"`, "more than 100 tabs"},
		{"env: &a {A: *a}", "no anchor above it"},
		{"name: !env NAME", "tags are not read"},
		{strings.Repeat("#", MaxSize+1), "larger than 1 MB"},
		{strings.Repeat("[", 50_000), "nesting is deeper"},
		{strings.Repeat("- ", 50_000), "nesting is deeper"},
		{strings.Repeat("a:\n", 20_000), "more than 20000"},
		{strings.Repeat("a", 300) + ": b", "name is longer"},
		{bomb, "aliases expand"},
	} {
		refused(t, c[0], c[1])
	}
}

func FuzzParse(f *testing.F) {
	for _, source := range append(published(f), clean, "a: &a {b: [c]}\n? d\n: {<<: *a, e: !!str 1}\n") {
		f.Add(source)
	}
	f.Fuzz(func(t *testing.T, source string) {
		spec, problems := Parse("stack.yaml", []byte(source))
		if (spec == nil) != problems.HasErrors() {
			t.Fatalf("spec %v with problems %v", spec, problems)
		}
		for _, p := range problems {
			if p.Message == "" || p.Remedy == "" || strings.ContainsFunc(p.String(), unicode.IsControl) {
				t.Fatalf("malformed problem %#v", p)
			}
		}
		if utf8.ValidString(source) { // after a UTF-16 mark, the key's bytes would spell something else
			neverEchoed(t, source[:len(source)/2]+" KEY! "+source[len(source)/2:], shapedKey)
		}
	})
}
