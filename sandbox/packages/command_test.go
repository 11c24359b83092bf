package packages

import (
	"reflect"
	"strings"
	"testing"
)

func TestParseNpx(t *testing.T) {
	for _, test := range []struct {
		args []string
		want Command
	}{
		{[]string{"server"}, Command{Package: Package{NPM, "server", ""}, ArgsFrom: 1}},
		{[]string{"-y", "@a/b@1.2.3", "-y", "--", "x"}, Command{Package: Package{NPM, "@a/b", "1.2.3"}, ArgsFrom: 2}},
		{[]string{"--yes", "-q", "--", "@a/b", "-p"}, Command{Package: Package{NPM, "@a/b", ""}, ArgsFrom: 4}},
		{[]string{"a@latest"}, Command{Package: Package{NPM, "a", "latest"}, ArgsFrom: 1}},
		{[]string{"a@>=1.2 <3 || ^4"}, Command{Package: Package{NPM, "a", ">=1.2 <3 || ^4"}, ArgsFrom: 1}},
		{[]string{"-p", "a@1", "--package=@b/c", "-y", "run-it", "x"},
			Command{Package: Package{NPM, "a", "1"}, Extra: []Package{{NPM, "@b/c", ""}}, Bin: "run-it", ArgsFrom: 5}},
	} {
		if got, err := ParseCommand("npx", test.args); err != nil || !reflect.DeepEqual(got, test.want) {
			t.Errorf("%q: %+v, %v", test.args, got, err)
		}
	}
}

func TestBadNpxArgumentsNameTheCause(t *testing.T) {
	for want, lines := range map[string][]string{
		"needs a package": {"-y", "--", "-p"},
		"program to run":  {"-p|a", "-p|a|../b"},
		"named twice":     {"-p|a@1|-p|a@2|b"},
		"not supported":   {"--registry=https://me:hunter2@a.test|a", "-c|ls", "--node-options=x|a"},
		"of its own":      {"-y a", "a --flag", "a@1.2.3 --token hunter2", "@a/b@1.2.3 --dir"},
		"not an npm":      {"", "@scope", "--|-a", "a;b", "@a/../b"},
		"git, file, URL": {"user/repo", "github:user/repo", "git@a.test:b/c.git", "https://me:hunter2@a.test/a.tgz",
			"./a", "/workspace/a", "..", "a.tgz", "a@file:b", "a@npm:b", "a@user/repo", "-p|file:a|b"},
	} {
		for _, line := range lines {
			_, err := ParseCommand("npx", strings.Split(line, "|"))
			if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%q: %v; want an error about %q", line, err, want)
			}
		}
	}
}

func TestPinned(t *testing.T) {
	for version, want := range map[string]bool{
		"1.2.3": true, "2026.8.31": true, "=1.2.3": true, "v1.2.3-rc.1": true,
		"": false, "latest": false, "1.2": false, "^1.2.3": false, "1.2.x": false,
	} {
		if got := (Package{NPM, "a", version}).Pinned(); got != want {
			t.Errorf("%q is pinned: %v", version, got)
		}
	}
}

func TestPickProgram(t *testing.T) {
	for _, test := range []struct {
		programs  []program
		bin, want string
	}{
		{[]program{{Name: "other", File: "/o"}, {Name: "server", File: "/s"}}, "", "/s"},
		{[]program{{Name: "only", File: "/only"}}, "", "/only"},
		{[]program{{Name: "a", File: "/same"}, {Name: "b", File: "/same"}}, "", "/same"},
		{[]program{{Name: "a", File: "/a"}, {Name: "server", File: "/s"}}, "a", "/a"},
		{[]program{{Name: "a", File: "/a"}, {Name: "b", File: "/b"}}, "", `@x/server has several programs (a, b): choose one, as in args: ["-p", "@x/server", "a"]`},
		{[]program{{Name: "a", File: "/a"}}, "b", "@x/server has no program named b: choose from a"},
	} {
		picked, err := pickProgram([]installed{{Package: Package{NPM, "@x/server", ""}, Programs: test.programs}}, test.bin)
		got := picked.File
		if err != nil {
			got = err.Error()
		}
		if got != test.want {
			t.Errorf("%v, bin %q: %s", test.programs, test.bin, got)
		}
	}
}
