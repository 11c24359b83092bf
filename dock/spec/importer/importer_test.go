package importer

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"sleevedock/dock/spec"
	"sleevedock/dock/spec/importer/document"
)

var update = flag.Bool("update", false, "rewrite testdata/*.want")

var samples = []string{"desktop.json", "claude.json", "vscode.json", "codex.toml", "crucible.toml", "crucible-more.toml"}

func sample(t testing.TB, name string) string {
	text, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func write(t testing.TB, folder, name, text string) string {
	path := filepath.Join(folder, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// describe gives all that can be printed of an import, having checked that its spec is valid.
func describe(t testing.TB, result *Result, err error) string {
	t.Helper()
	if err != nil {
		return err.Error()
	}
	text := result.Spec
	if text != "" {
		parsed, problems := spec.Parse("stack.yaml", []byte(text))
		if parsed == nil || len(parsed.Servers) != len(result.Servers) || len(parsed.KeyUses()) != len(result.Keys) {
			t.Fatalf("the spec is not what was reported:\n%s\n%s", text, problems)
		}
	}
	for _, key := range result.Keys {
		text += fmt.Sprintf("# key %s for %s from %s\n", key.Name, key.Destinations, key.Source)
	}
	for _, note := range result.Notes {
		text += fmt.Sprintf("# %s, skipped %t: %s\n", note.Server, note.Skipped, note.Text)
	}
	return text
}

func imported(t testing.TB, path string) string {
	t.Helper()
	result, err := Import(path, Options{})
	return describe(t, result, err)
}

func TestEachToolsConfig(t *testing.T) {
	for _, name := range samples {
		got := imported(t, filepath.Join("testdata", name))
		if *update {
			write(t, "testdata", name+".want", got)
		}
		if got != sample(t, name+".want") || strings.Contains(got, "canary") {
			t.Errorf("%s gives:\n%s", name, got)
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for way, save := range map[string]func(string) string{
		"CRLF":           func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") },
		"BOM":            func(text string) string { return "\uFEFF" + text },
		"no last ending": strings.TrimSpace,
		"UTF-16": func(text string) string {
			encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
			return encoded
		},
	} {
		folder := t.TempDir()
		for _, name := range samples {
			write(t, folder, name, save(sample(t, name)))
		}
		for _, name := range samples {
			if got := imported(t, filepath.Join(folder, name)); got != sample(t, name+".want") {
				t.Errorf("%s with %s gives:\n%s", name, way, got)
			}
		}
	}
}

const canary = "Zq7canary9Lm2Xw4Rt8Kp1Vb"

func TestAKeyIsNeverPrinted(t *testing.T) {
	const npx = `"command": "npx", "args": ["pkg@1.0.0"`
	// Each entry, and the value that is sealed for it; none where the server or the setting is left out.
	for entry, sealed := range map[string]string{
		npx + `], "env": {"API_TOKEN": "canary words"}`:                                       "canary words",
		npx + `], "env": {"SHOP_CREDENTIALS": "canary words"}`:                                "canary words",
		npx + `], "env": {"INNOCENT": "KEY"}`:                                                 "KEY",
		npx + `], "env": {"T": "${MY_TOKEN:-canary words}"}`:                                  "canary words",
		npx + `], "env": {"T": "${OTHER:-KEY}"}`:                                              "KEY",
		npx + `], "env": {"HOOK": "https://a.example/x/KEY"}`:                                 "https://a.example/x/KEY",
		npx + `], "env": {"DSN": "https://KEY@a.example/1"}`:                                  "https://KEY@a.example/1",
		npx + `], "env": {"DB": "pg://u:${SET}@db/x"}`:                                        "pg://u:canary-from-env@db/x",
		npx + `], "env": {"H": "{\"Authorization\": \"Bearer canary\"}"}`:                     `{"Authorization": "Bearer canary"}`,
		npx + `], "env": {"KEY": "1"}`:                                                        "",
		npx + `], "env": {"T": "${KEY}"}`:                                                     "",
		npx + `], "KEY": 1`:                                                                   "",
		npx + `], "disabled": "KEY"`:                                                          "",
		npx + `, "--password", "canary words"]`:                                               "canary words",
		npx + `, "--password", "-canary-words"]`:                                              "-canary-words",
		npx + `, "--token=canary words"]`:                                                     "canary words",
		npx + `, "KEY"]`:                                                                      "KEY",
		npx + `, "-k", "KEY"]`:                                                                "KEY",
		npx + `, "-kKEY"]`:                                                                    "-kKEY",
		npx + `, "canary-used-twice"], "env": {"TOKEN": "canary-used-twice"}`:                 "canary-used-twice",
		`"command": "npx", "args": ["KEY"]`:                                                   "",
		`"command": "npx", "args": ["--registry=https://u:canary@r.example", "p"]`:            "",
		`"command": "uvx", "args": ["git+https://canary@git.example/r"]`:                      "",
		`"command": "KEY"`:                                                                    "",
		`"command": "env", "args": ["TOKEN=canary words", "npx", "p"]`:                        "canary words",
		`"command": "docker", "args": ["run", "-eTOKEN=canary words", "img"]`:                 "canary words",
		`"command": "docker", "args": ["run", "--label", "KEY", "--KEY=1", "img"]`:            "",
		`"command": "npx", "args": ["mcp-remote", "https://a.example", "--header", "canary"]`: "",
		`"url": "https://a.example/mcp?token=canary%20words"`:                                 "canary words",
		`"url": "https://a.example/mcp?x=KEY"`:                                                "KEY",
		`"url": "https://a.example/mcp?KEY"`:                                                  "",
		`"url": "https://a.example/s/KEY/mcp"`:                                                "",
		`"url": "https://a.example/mcp#KEY"`:                                                  "",
		`"url": "https://me:canary@a.example/mcp"`:                                            "bWU6Y2FuYXJ5",
		`"url": "ht tp://me:canary@a.example"`:                                                "",
		`"url": "https://a.example", "type": "KEY"`:                                           "",
		`"url": "https://a.example", "headers": {"X-Thing": "Bearer canary-words"}`:           "canary-words",
		`"url": "https://a.example", "headers": {"Cookie": "id=canary-words"}`:                "id=canary-words",
		`"url": canary`:     "",
		`"url": "canary\q"`: "",
	} {
		path := write(t, t.TempDir(), "mcp.json", `{"mcpServers": {"s": {`+strings.ReplaceAll(entry, "KEY", canary)+`}}}`)
		result, err := Import(path, Options{Getenv: func(name string) string { return map[string]string{"SET": "canary-from-env"}[name] }})
		text := describe(t, result, err)
		if strings.Contains(strings.ToLower(text), "canary") {
			t.Errorf("%s prints:\n%s", entry, text)
		}
		if sealed != "" && (err != nil || len(result.Keys) == 0 || result.Keys[0].Value.Reveal() != strings.ReplaceAll(sealed, "KEY", canary)) {
			t.Errorf("%s does not seal %q:\n%s", entry, sealed, text)
		}
	}
}

func TestPlainValuesArriveAsWritten(t *testing.T) {
	for _, text := range []string{"", "no", "1.10", "a: b # c", "*", "tab\there", "two\nlines", `back\slash`, "é😀\u2028", "\x1b[0m", "null", "'", "claude-sonnet-4-5-20250929"} {
		quoted, _ := json.Marshal(text)
		result, err := Import(write(t, t.TempDir(), "mcp.json", fmt.Sprintf(`{"servers": {"s": {"command": "npx", "args": ["p", %s], "env": {"V": %[1]s}}}}`, quoted)), Options{})
		if err != nil {
			t.Fatal(err)
		}
		parsed, _ := spec.Parse("s.yaml", []byte(result.Spec))
		if parsed == nil || parsed.Servers[0].Local.Args[0].Text != text || parsed.Servers[0].Local.Env[0].Value.Text != text {
			t.Errorf("%q gives:\n%s", text, describe(t, result, err))
		}
	}
}

func TestMoreServersThanAStackTakes(t *testing.T) {
	var entries []string
	for i := range 12 { // all named alike, and the first switched off
		entries = append(entries, fmt.Sprintf(`"a%sb": {"url": "https://s%d.example", "headers": {"Authorization": "${T}"}, "disabled": %t}`, strings.Repeat(" ", i+1), i, i == 0))
	}
	path := write(t, t.TempDir(), "mcp.json", `{"mcpServers": {`+strings.Join(entries, ",")+`}}`)
	first, err := Import(path, Options{})
	if text := describe(t, first, err); err != nil || len(first.Servers) != 10 || !slices.Equal(first.NoRoom, []string{"a-b", "a-b-12"}) {
		t.Fatal(text)
	}
	second, err := Import(path, Options{Only: first.NoRoom})
	if text := describe(t, second, err); err != nil || !slices.Equal(second.Servers, first.NoRoom) {
		t.Fatal(text)
	}
	keys := map[string]bool{}
	for _, key := range append(first.Keys, second.Keys...) {
		keys[key.Name] = true
	}
	if len(keys) != 12 {
		t.Errorf("twelve keys are named %v", keys)
	}
}

func TestFilesThatCannotBeUsedWhole(t *testing.T) {
	const server = "\n[mcp_servers.s]\nurl = 'https://a.example'\n"
	for _, c := range []struct{ name, text, says string }{
		{"loop.toml", "[include]\nmcp = 'loop.toml'" + server, "- name: s\n    url: https://a.example\n# include, skipped true: an included file's own"},
		{"lost.toml", "mcp = '{file:gone.toml}'" + server, `no file at "gone.toml"`},
		{"device.toml", "[include]\nmcp = '/dev/zero'" + server, "no file at"},
		{"twice.toml", server + server, "not valid TOML"},
		{"empty.json", "", "has no MCP servers"},
		{"cut.json", "{\n\"servers\": {", "not valid JSON"},
		{"comma.json", "{\n\"a\": 1 \"b\": 2}", "line 2, column 8"},
		{"fence.json", "```json\n{}\n```", "Markdown fence"},
		{"pasted.toml", "a\u00a0= 1", "no-break space"},
		{"accents.json", `{"servers": {"Café menu": {"url": "https://a.example"}}}`, "name: cafe-menu"},
		{"latin.json", "{\n\"caf\xe9\": 1}", "line 2 is not UTF-8"},
		{"deep.json", "/*\"*/" + strings.Repeat("[", 1<<20), "levels"},
		{"large.json", strings.Repeat(" ", document.MaxSize+1), "larger than 16 MiB"},
		{"large.toml", strings.Repeat("#", 1<<20), "larger than 256 KiB"},
		{"many.toml", strings.Repeat("[[servers]]\n", maxEntries+1), "limit is 200"},
	} {
		if got := imported(t, write(t, t.TempDir(), c.name, c.text)); !strings.Contains(got, c.says) {
			t.Errorf("%s gives %q, want %q", c.name, got, c.says)
		}
	}
}

func FuzzImport(f *testing.F) {
	for _, name := range samples {
		f.Add(sample(f, name))
	}
	folder := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "include") || strings.Contains(text, "{file:") {
			t.Skip("it could name any file of the machine")
		}
		path := write(t, folder, "config", text)
		if first, second := imported(t, path), imported(t, path); first != second {
			t.Errorf("two imports differ:\n%s\n%s", first, second)
		}
	})
}
