// Package connect adds an entry that runs `dock mcp` to an MCP client's config.
//
// Find a [Client], and either print its [Client.Config] or [Client.Add] the entry to a file. The file
// belongs to someone else: Add changes only the entry's own bytes, and reads the result back before
// it takes the file's place.
package connect

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sleevedock/dock/spec/importer/document"
)

// An Entry is how a client starts a server.
type Entry struct {
	Name    string // letters, digits, _ and -
	Command string
	Args    []string
	Env     map[string]string
	Secret  bool // it holds a token, so only its file's owner may read it
}

// A Client is a program that uses MCP servers.
type Client struct {
	Name    string
	section string // the table that holds its servers
	typed   bool   // its entries say "type": "stdio"
	toml    bool

	folder     func() (string, error)
	file       string // in folder
	movedBy    string // a variable that names another folder for the file
	AfterAdded string // what makes the client read the file again
}

var clients = []Client{
	{Name: "claude-code", section: "mcpServers", typed: true, folder: os.UserHomeDir, file: ".claude.json", movedBy: "CLAUDE_CONFIG_DIR", AfterAdded: "Start a new Claude Code session"},
	{Name: "claude-desktop", section: "mcpServers", folder: os.UserConfigDir, file: "Claude/claude_desktop_config.json", AfterAdded: "Quit and reopen Claude Desktop"},
	{Name: "cursor", section: "mcpServers", typed: true, folder: os.UserHomeDir, file: ".cursor/mcp.json", AfterAdded: "Restart Cursor"},
	{Name: "vscode", section: "servers", typed: true, folder: os.UserConfigDir, file: "Code/User/mcp.json", AfterAdded: "Reload VS Code's window"},
	{Name: "codex", section: "mcp_servers", toml: true, folder: os.UserHomeDir, file: ".codex/config.toml", movedBy: "CODEX_HOME", AfterAdded: "Start a new Codex session"},
}

// Names lists the clients.
func Names() (names []string) {
	for _, c := range clients {
		names = append(names, c.Name)
	}
	return names
}

// Find returns the client of that name.
func Find(name string) (Client, bool) {
	i := slices.Index(Names(), name)
	if i < 0 {
		return Client{}, false
	}
	return clients[i], true
}

// UserFile is the config that the client reads in every project.
func (c Client) UserFile() (string, error) {
	if folder := os.Getenv(c.movedBy); folder != "" {
		return filepath.Join(folder, filepath.Base(c.file)), nil
	}
	folder, err := c.folder()
	return filepath.Join(folder, c.file), err
}

// Config returns a whole config that holds only the entry.
func (c Client) Config(entry Entry) ([]byte, error) { return c.edit(nil, entry, false) }

// ErrTaken is the error for a config that has a different entry of the same name.
var ErrTaken = errors.New("it already has a different entry of that name")

const byteOrderMark = "\uFEFF"

// edit returns text with the entry in it.
func (c Client) edit(text []byte, entry Entry, replace bool) ([]byte, error) {
	body := bytes.TrimPrefix(text, []byte(byteOrderMark))
	root, statements, err := c.parse(body)
	if err != nil {
		return nil, err
	}
	section := root.Get(c.section)
	switch existing := section.Get(entry.Name); {
	case root.Kind != document.Table && root.End > 0 || section.Kind != document.Table && section.Kind != document.Absent:
		return nil, fmt.Errorf("it does not keep its servers in a table named %s; check that it is a config of %s", c.section, c.Name)
	case entry.is(existing):
		return text, nil
	case existing.Kind != document.Absent && !replace:
		return nil, ErrTaken
	}
	var edited []byte
	if c.toml {
		edited = c.editTOML(body, statements, entry)
	} else {
		edited = c.editJSON(body, root, entry)
	}
	if root, _, err = c.parse(edited); err != nil || !entry.is(root.Get(c.section, entry.Name)) {
		return nil, fmt.Errorf("its %s is written in a way that takes no further entry; paste in what --print gives", c.section)
	}
	return slices.Concat(text[:len(text)-len(body)], edited), nil
}

func (c Client) parse(text []byte) (*document.Node, []document.Statement, error) {
	if c.toml {
		return document.TOML(text)
	}
	root, err := document.JSON(text)
	return root, nil, err
}

// is reports whether node starts the same program in the same way. Settings that a person has added
// to it, such as a timeout, make no difference.
func (e Entry) is(node *document.Node) bool {
	env := map[string]string{}
	for _, variable := range node.Get("env").Children {
		if strings.HasPrefix(variable.Name, "DOCK_") {
			env[variable.Name] = variable.Text
		}
	}
	return node.Get("command").Text == e.Command && maps.Equal(env, e.Env) &&
		slices.EqualFunc(node.Get("args").Children, e.Args, func(arg *document.Node, want string) bool { return arg.Text == want })
}

// quote gives a string as JSON and TOML both write it.
func quote(text string) string {
	var quoted strings.Builder
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // a string always encodes
	return strings.TrimSuffix(quoted.String(), "\n")
}

// fields gives the entry's settings, each as assign writes it.
func (e Entry) fields(assign func(name, value string) string) []string {
	var args, env []string
	for _, arg := range e.Args {
		args = append(args, quote(arg))
	}
	for _, name := range slices.Sorted(maps.Keys(e.Env)) {
		env = append(env, assign(name, quote(e.Env[name])))
	}
	fields := []string{assign("command", quote(e.Command)), assign("args", "["+strings.Join(args, ", ")+"]")}
	if len(env) > 0 {
		fields = append(fields, assign("env", "{ "+strings.Join(env, ", ")+" }"))
	}
	return fields
}

// withLineEnds gives an addition the line ends of the text that it goes into.
func withLineEnds(text []byte, addition string) []byte {
	if bytes.Contains(text, []byte("\r\n")) {
		addition = strings.ReplaceAll(addition, "\n", "\r\n")
	}
	return []byte(addition)
}
