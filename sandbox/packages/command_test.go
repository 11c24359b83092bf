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
		{[]string{"server"}, Command{Package: Package{NPM, "server", "", ""}, ArgsFrom: 1}},
		{[]string{"-y", "@a/b@1.2.3", "-y", "--", "x"}, Command{Package: Package{NPM, "@a/b", "1.2.3", ""}, ArgsFrom: 2}},
		{[]string{"--yes", "-q", "--", "@a/b", "-p"}, Command{Package: Package{NPM, "@a/b", "", ""}, ArgsFrom: 4}},
		{[]string{"a@latest"}, Command{Package: Package{NPM, "a", "latest", ""}, ArgsFrom: 1}},
		{[]string{"a@>=1.2 <3 || ^4"}, Command{Package: Package{NPM, "a", ">=1.2 <3 || ^4", ""}, ArgsFrom: 1}},
		{[]string{"-p", "a@1", "--package=@b/c", "-y", "run-it", "x"},
			Command{Package: Package{NPM, "a", "1", ""}, Extra: []Package{{NPM, "@b/c", "", ""}}, Bin: "run-it", ArgsFrom: 5}},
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
		if got := (Package{NPM, "a", version, ""}).Pinned(); got != want {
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
		picked, err := pickProgram([]installed{{Package: Package{NPM, "@x/server", "", ""}, Programs: test.programs}}, test.bin)
		got := picked.File
		if err != nil {
			got = err.Error()
		}
		if got != test.want {
			t.Errorf("%v, bin %q: %s", test.programs, test.bin, got)
		}
	}
}

func TestParseUvx(t *testing.T) {
	for line, want := range map[string]Command{
		"Mcp_Server.Git|--from|x":             {Package: Package{PyPI, "mcp-server-git", "", ""}, ArgsFrom: 1},
		"-q|a@1.2":                            {Package: Package{PyPI, "a", "==1.2", ""}, ArgsFrom: 2},
		"--|a@latest":                         {Package: Package{PyPI, "a", "", ""}, ArgsFrom: 2},
		"a[x, y] >= 1, <2":                    {Package: Package{PyPI, "a", ">=1,<2", "[x,y]"}, ArgsFrom: 1},
		"--python=3.12|--from|a[x]==1|run|-p": {Package: Package{PyPI, "a", "==1", "[x]"}, Bin: "run", Python: "==3.12.*", ArgsFrom: 4},
		"--with|b[x,y]>1,<3,c|-w|d|-p|>=3.11|a": {Package: Package{PyPI, "a", "", ""}, Python: ">=3.11", ArgsFrom: 7,
			Extra: []Package{{PyPI, "b", ">1,<3", "[x,y]"}, {PyPI, "c", "", ""}, {PyPI, "d", "", ""}}},
	} {
		if got, err := ParseCommand("uvx", strings.Split(line, "|")); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: %+v, %v", line, got, err)
		}
	}
}

func TestBadUvxArgumentsNameTheCause(t *testing.T) {
	for want, lines := range map[string][]string{
		"needs a package":   {"-q"},
		"needs a value":     {"--from"},
		"program to run":    {"--from|a", "--from|a|../b"},
		"named twice":       {"--with|A_b|a-b"},
		"not supported":     {"--index-url=https://me:hunter2@a.test|a"},
		"of its own":        {"--from a|b", "a --token hunter2", "a==1 --flag", "a=1"},
		"not a PyPI":        {"", "--|-a"},
		"version of Python": {"-p|/workspace/python|a", "-p|pypy|a"},
		"git, file and URL": {"--from|git+https://me:hunter2@a.test/b|b", "a @ https://a.test/a.whl", ".", "a.whl", "--with|/workspace/b|a"},
	} {
		for _, line := range lines {
			_, err := ParseCommand("uvx", strings.Split(line, "|"))
			if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%q: %v; want an error about %q", line, err, want)
			}
		}
	}
}

func TestRanges(t *testing.T) {
	for wanted, fits := range map[string]bool{
		"": true, ">=3.9": true, ">=3.10, <4": true, ">3.12": true, "==3.12.*": true, "~=3.10": true, "!=3.11.*": true, ">=3.12.0rc1": true,
		">=3.13": false, "<3.12": false, "<=3.12": false, "==3.12": false, "~=3.11.0": false, ">=3,!=3.12.*": false,
	} {
		if pythonFits(wanted)("3.12.4") != fits {
			t.Errorf("Python 3.12.4 fits %q: %v", wanted, !fits)
		}
	}
	for wanted, fits := range map[string]bool{
		"": true, "*": true, ">= 18": true, "^18.17 || >=20.5.0": true, "20.x": true, "lts": true, ">=22": false, ">=16 <20": false, "^20.21.0": false,
	} {
		if nodeFits(wanted)("20.20.2") != fits {
			t.Errorf("Node 20.20.2 fits %q: %v", wanted, !fits)
		}
	}
}
