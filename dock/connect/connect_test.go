package connect

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

var entry = Entry{Name: "dock", Command: `/opt/my "tools"/dock`, Args: []string{"mcp", "triage"}, Env: map[string]string{"DOCK_HOME": "/srv/dock"}}

const (
	jsonEntry = `"dock": {
      "command": "/opt/my \"tools\"/dock",
      "args": ["mcp", "triage"],
      "env": { "DOCK_HOME": "/srv/dock" }
    }`
	tomlEntry = `[mcp_servers.dock]
command = "/opt/my \"tools\"/dock"
args = ["mcp", "triage"]
env = { DOCK_HOME = "/srv/dock" }
`
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

func file(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "config")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestOnlyTheEntrysBytesChange(t *testing.T) {
	for _, c := range []struct{ client, before, after string }{
		{"claude-desktop", "", "{\n  \"mcpServers\": {\n    ENTRY\n  }\n}\n"},
		{"claude-desktop", "{}", "{\n  \"mcpServers\": {\n    ENTRY\n  }\n}"},
		{"claude-desktop", "// mine\n{\n  \"n\": 1.10, // why\n}\n", "// mine\n{\n  \"mcpServers\": {\n    ENTRY\n  },\n  \"n\": 1.10, // why\n}\n"},
		{"claude-desktop", "{\n  \"mcpServers\": null\n}", "{\n  \"mcpServers\": {\n    ENTRY\n  }\n}"},
		{"claude-desktop", "{\n  \"mcpServers\": {\n    \"a\": {} // last\n  }\n}", "{\n  \"mcpServers\": {\n    ENTRY,\n    \"a\": {} // last\n  }\n}"},
		{"claude-desktop", "{\n  \"mcpServers\": {\n    \"dock\": {\"url\": \"x\"} /* old */\n  }\n}", "{\n  \"mcpServers\": {\n    ENTRY /* old */\n  }\n}"},
		{"codex", "", "ENTRY"},
		{"codex", "# mine\nmodel = 'm'", "# mine\nmodel = 'm'\n\nENTRY"},
		{"codex", "[mcp_servers.\"dock\"]\nargs = [\n  'a',\n]\n[mcp_servers.dock.env]\nA = '''\n[x]\n'''\n# theirs\n[mcp_servers.docks]\nurl = 'u'\n", "# theirs\n[mcp_servers.docks]\nurl = 'u'\n\nENTRY"},
		{"codex", "[mcp_servers]\ndock = { url = 'u' }\nb.url = 'u'\n", "[mcp_servers]\nb.url = 'u'\n\nENTRY"},
	} {
		client, _ := Find(c.client)
		after := strings.Replace(c.after, "ENTRY", map[bool]string{false: jsonEntry, true: tomlEntry}[client.toml], 1)
		cases := map[string]string{c.before: after}
		if strings.Contains(c.before, "\n") {
			windows := func(text string) string { return byteOrderMark + strings.ReplaceAll(text, "\n", "\r\n") }
			cases[windows(c.before)] = windows(after)
		}
		for before, after := range cases {
			path := file(t, before)
			if changed, err := client.Add(path, entry, true); err != nil || !changed || read(t, path) != after {
				t.Errorf("%q became %q (%v), want %q", before, read(t, path), err, after)
			}
			if changed, err := client.Add(path, entry, false); err != nil || changed || read(t, path) != after {
				t.Errorf("adding again to %q: changed %t, %v", after, changed, err)
			}
		}
	}
}

func TestARefusedFileIsLeftAlone(t *testing.T) {
	for _, c := range []struct{ client, text, says string }{
		{"cursor", `{"mcpServers": {"dock": {"command": "other"}}}`, ErrTaken.Error()},
		{"codex", "[mcp_servers.dock]\nurl = 'u'", ErrTaken.Error()},
		{"cursor", `{"token": canary}`, "line 1, column 11"},
		{"cursor", `[]`, "table named mcpServers"},
		{"vscode", `{"servers": []}`, "table named servers"},
		{"cursor", "\xff\xfe{\x00}\x00", "UTF-8"},
		{"codex", "token = canary", "not valid TOML"},
		{"codex", "mcp_servers = { a = { url = 'u' } }", "--print"},
	} {
		client, _ := Find(c.client)
		path := file(t, c.text)
		_, err := client.Add(path, entry, false)
		if err == nil || !strings.Contains(err.Error(), c.says) || strings.Contains(err.Error(), "canary") || read(t, path) != c.text {
			t.Errorf("%q: %v, want %q", c.text, err, c.says)
		}
	}
}

func TestLinksAndModesSurvive(t *testing.T) {
	client, _ := Find("cursor")
	target, link := file(t, "{}"), filepath.Join(t.TempDir(), "link")
	must(t, errors.Join(os.Chmod(target, 0o444), os.Symlink(target, link)))
	if _, err := client.Add(link, entry, false); err == nil || read(t, target) != "{}" {
		t.Errorf("a read-only file: %v", err)
	}
	must(t, os.Chmod(target, 0o664))
	_, err := client.Add(link, entry, false)
	must(t, err)
	info, _ := os.Stat(target)
	beside, _ := os.ReadDir(filepath.Dir(target))
	if to, _ := os.Readlink(link); to != target || info.Mode() != 0o664 || len(beside) != 1 || !strings.Contains(read(t, target), "triage") {
		t.Errorf("the link leads to %q, of mode %v, among %v", to, info.Mode(), beside)
	}
	must(t, os.Remove(target))
	if _, err := client.Add(link, entry, false); err == nil {
		t.Error("a dangling link was replaced")
	}
}

func TestEachClientGetsAPrivateFileOfItsOwn(t *testing.T) {
	home := t.TempDir()
	for name, value := range map[string]string{"HOME": home, "XDG_CONFIG_HOME": "", "CLAUDE_CONFIG_DIR": "", "CODEX_HOME": filepath.Join(home, "moved")} {
		t.Setenv(name, value)
	}
	for name, ending := range map[string]string{
		"claude-code": "/.claude.json", "claude-desktop": "/Claude/claude_desktop_config.json",
		"cursor": "/.cursor/mcp.json", "vscode": "/Code/User/mcp.json", "codex": "/moved/config.toml",
	} {
		client, _ := Find(name)
		path, err := client.UserFile()
		if err != nil || !strings.HasPrefix(path, home) || !strings.HasSuffix(path, ending) {
			t.Fatalf("%s keeps its config at %s (%v)", name, path, err)
		}
		_, err = client.Add(path, entry, false)
		must(t, err)
		config, _ := client.Config(entry)
		shared, err := MayBeCommitted(t.Context(), path)
		if info, _ := os.Stat(path); info.Mode() != 0o600 || read(t, path) != string(config) || shared || err != nil {
			t.Errorf("%s has mode %v, may be committed: %t (%v), and holds %s", path, info.Mode(), shared, err, read(t, path))
		}
	}
}

func TestFilesThatMayBeCommitted(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	repo, plain := t.TempDir(), t.TempDir()
	must(t, exec.Command("git", "init", "--quiet", repo).Run())
	must(t, os.WriteFile(filepath.Join(repo, ".gitignore"), []byte("ignored.json\n"), 0o600))
	must(t, os.Symlink(repo, filepath.Join(plain, "dotfiles")))
	for path, want := range map[string]bool{
		repo + "/new/any.json": true, repo + "/ignored.json": false, plain + "/dotfiles/any.json": true,
		plain + "/.mcp.json": true, plain + "/.cursor/mcp.json": true, plain + "/any.json": false,
	} {
		if got, err := MayBeCommitted(t.Context(), path); got != want || err != nil {
			t.Errorf("%s: %t (%v), want %t", path, got, err, want)
		}
	}
}

func TestATokenMakesItsFilePrivate(t *testing.T) {
	client, _ := Find("cursor")
	path, secret := file(t, "{}"), entry
	secret.Secret = true
	must(t, os.Chmod(path, 0o644))
	_, err := client.Add(path, secret, false)
	must(t, err)
	if info, _ := os.Stat(path); info.Mode() != 0o600 {
		t.Errorf("the file has mode %v", info.Mode())
	}
}
