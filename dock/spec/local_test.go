package spec

import (
	"strings"
	"testing"

	"sleevedock/sandbox/packages"
)

func TestKindsOfLocalServer(t *testing.T) {
	digest := "ghcr.io/team/server@sha256:" + strings.Repeat("0", 64)
	for fields, want := range map[string]packages.Command{
		"command: uvx, args: [My_Server@1.0, x]": {Package: packages.Package{Ecosystem: "pypi", Name: "my-server", Version: "==1.0"}, ArgsFrom: 1},
		"command: node, args: [x]":               {Bin: "node"},
		"command: python, args: [x]":             {Bin: "python3"},
		"command: /workspace/a/../b, args: [x]":  {Bin: "/workspace/b"},
		"image: '" + digest + "', args: [x]":     {Package: packages.Package{Ecosystem: "image", Name: "ghcr.io/team/server", Version: digest}},
	} {
		got := valid(t, "mcpServers: [{name: a, "+fields+"}]").Servers[0].Local
		equal(t, got.Command, want)
		equal(t, got.Args, []Value{{Text: "x"}})
	}
}

func TestBadLocalServers(t *testing.T) {
	for fields, want := range map[string]string{
		"command: node, args: [a.js], env: {A: {secretRef: k}}": "gets no keys",
		"command: /workspace/a, args: [{secretRef: k}]":         "gets no keys",
		"command: python3, args: [a.py], workspace: none":       "code is in /workspace",
		"command: python":                                 "needs a script",
		"command: uvx":                                    "uvx needs a package",
		"command: /workspace/../bin/sh":                   "not a command that a dock runs",
		"command: docker, args: [run, a]":                 "use image",
		"image: 'a b'":                                    "an image's reference",
		"image: a, command: npx":                          "cannot go with a command",
		"command: node, args: [a], url: 'https://a.test'": "has both",
	} {
		refused(t, "mcpServers: [{name: a, "+fields+"}]", want)
	}
}
