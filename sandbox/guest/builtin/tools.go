package builtin

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

func toolsIn(dir string) []tool {
	w := &workspace{dir: dir}
	file := property{"string", "The file's path; a relative one starts at the workspace."}
	return []tool{{
		Name: "shell",
		Description: "Run a command with bash (sh where there is none) and return its output, stdout and stderr together. " +
			"A non-zero exit status is an error. Each call is a new shell in the workspace, with no terminal and no input: " +
			"files persist, but the directory and variables do not, and background processes are killed when the command ends, unless started with setsid.",
		InputSchema: object(properties{
			"command": {"string", "The command line or script."},
			"timeout": {"number", "Seconds before the command is killed: 120 unless given, 600 at most."},
		}, "command"),
		run: decoded(w.shell),
	}, {
		Name: "read_file",
		Description: "Read a UTF-8 text file exactly as it is, or look at a PNG, JPEG, GIF or WebP image. " +
			"Read a long file in parts with offset and limit; a part ends with a note in brackets that is not in the file.",
		InputSchema: object(properties{
			"path":   file,
			"offset": {"integer", "The first line to read, counting from 1."},
			"limit":  {"integer", "How many lines to read; the rest of the file unless given."},
		}, "path"),
		Annotations: annotations{ReadOnly: true},
		run:         decoded(w.readFile),
	}, {
		Name: "write_file",
		Description: "Create a file, or replace all of its content. Missing folders are made, and an existing file keeps its permissions. " +
			"To change part of a file, use edit_file.",
		InputSchema: object(properties{
			"path":    file,
			"content": {"string", "The whole content of the file."},
		}, "path", "content"),
		run: decoded(w.writeFile),
	}, {
		Name: "edit_file",
		Description: "Replace text in a file. old_string must match exactly, indentation included, and only once: " +
			"add the lines around it to make it unique, or set replace_all. A file with CRLF line endings keeps them.",
		InputSchema: object(properties{
			"path":        file,
			"old_string":  {"string", "The text to replace."},
			"new_string":  {"string", "What takes its place; empty to delete it."},
			"replace_all": {"boolean", "Replace every match."},
		}, "path", "old_string", "new_string"),
		run: decoded(w.editFile),
	}, {
		Name: "list_files",
		Description: "List a folder, one path a line: files with their size, folders with a final slash, links with their target. " +
			"Below the folder itself, .git and node_modules are named but not entered. To search inside files, run grep with shell.",
		InputSchema: object(properties{
			"path":    {"string", "The folder; the workspace unless given."},
			"depth":   {"integer", "How many levels to list: 1 unless given, or all of them with a pattern."},
			"pattern": {"string", "List only names that match this glob, such as *.go."},
		}),
		Annotations: annotations{ReadOnly: true},
		run:         decoded(w.listFiles),
	}, {
		Name: "fetch",
		Description: "GET an http or https URL, following redirects. A web page comes back as text with its links, " +
			"other text as it is, and an image as an image. Only hosts in the stack's egress list can be reached.",
		InputSchema: object(properties{
			"url": {"string", "The whole URL, such as https://example.com/page."},
			"raw": {"boolean", "Return a web page's HTML instead of its text."},
		}, "url"),
		Annotations: annotations{ReadOnly: true},
		run:         decoded(fetch),
	}}
}

type tool struct {
	Name        string      `json:"name"`
	Description string      `json:"description"`
	InputSchema schema      `json:"inputSchema"`
	Annotations annotations `json:"annotations"`
	run         func(context.Context, json.RawMessage) (content, error)
}

type annotations struct {
	ReadOnly bool `json:"readOnlyHint"`
}

type schema struct {
	Type       string     `json:"type"`
	Properties properties `json:"properties"`
	Required   []string   `json:"required,omitempty"`
	Additional bool       `json:"additionalProperties"`
}

type properties map[string]property

type property struct {
	Type        string `json:"type"`
	Description string `json:"description"`
}

func object(p properties, required ...string) schema {
	return schema{Type: "object", Properties: p, Required: required}
}

// check refuses a misspelt or missing argument, which would otherwise pass as
// an empty one and, say, empty a file.
func (s schema) check(arguments json.RawMessage) error {
	var given map[string]json.RawMessage
	if json.Unmarshal(arguments, &given) != nil {
		return errors.New("the arguments must be a JSON object")
	}
	for name := range given {
		if _, ok := s.Properties[name]; !ok {
			known := slices.Sorted(maps.Keys(s.Properties))
			return fmt.Errorf("there is no argument %q: this tool takes %s", name, strings.Join(known, ", "))
		}
	}
	for _, name := range s.Required {
		if given[name] == nil || bytes.Equal(given[name], []byte("null")) {
			return fmt.Errorf("the argument %q is required", name)
		}
	}
	return nil
}

func decoded[A any](run func(context.Context, A) (content, error)) func(context.Context, json.RawMessage) (content, error) {
	return func(ctx context.Context, raw json.RawMessage) (content, error) {
		var arguments A
		if err := json.Unmarshal(raw, &arguments); err != nil {
			return content{}, err
		}
		return run(ctx, arguments)
	}
}

func (t tool) call(ctx context.Context, arguments json.RawMessage) result {
	if arguments == nil {
		arguments = json.RawMessage("{}")
	}
	if err := t.InputSchema.check(arguments); err != nil {
		return failure(err)
	}
	answer, err := t.run(ctx, arguments)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		name := strings.ToLower(wrong.Field)
		err = fmt.Errorf("the argument %q must be of type %s", name, t.InputSchema.Properties[name].Type)
	}
	if err != nil {
		return failure(err)
	}
	return result{Content: []content{answer}}
}
