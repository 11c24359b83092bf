package transfer

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// files describes a tree: a file's content, or "-> target" for a link.
type files map[string]string

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (f files) create(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range f {
		name = filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(name), 0o755))
		if target, ok := strings.CutPrefix(content, "-> "); ok {
			must(t, os.Symlink(target, name))
		} else {
			must(t, os.WriteFile(name, []byte(content), 0o644))
		}
	}
	return dir
}

func (f files) expectIn(t *testing.T, dir string) {
	t.Helper()
	got := files{}
	must(t, filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		if target, err := os.Readlink(name); err == nil {
			got[name[len(dir)+1:]] = "-> " + target
			return nil
		}
		content, err := os.ReadFile(name)
		got[name[len(dir)+1:]] = string(content)
		return err
	}))
	if !maps.Equal(got, f) {
		t.Errorf("got %q, want %q", got, f)
	}
}

func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got error %v, want one with %q", err, want)
	}
}

func copyIn(source, workspace, target string) error {
	var stream bytes.Buffer
	if err := Pack(&stream, source); err != nil {
		return err
	}
	return serve(workspace, []string{"in", target}, &stream, nil)
}

func copyOut(workspace, source, target string) error {
	var stream bytes.Buffer
	if err := serve(workspace, []string{"out", source}, nil, &stream); err != nil {
		return err
	}
	return Unpack(&stream, target, source)
}

func archiveOf(t *testing.T, headers ...tar.Header) *bytes.Buffer {
	t.Helper()
	var stream bytes.Buffer
	w := tar.NewWriter(&stream)
	for _, header := range headers {
		must(t, w.WriteHeader(&header))
		_, err := w.Write(bytes.Repeat([]byte("x"), int(header.Size)))
		must(t, err)
	}
	must(t, w.Close())
	return &stream
}

func folder(name string) tar.Header { return tar.Header{Name: name, Typeflag: tar.TypeDir} }
func file(name string) tar.Header   { return tar.Header{Name: name, Size: 1, Mode: 0o644} }
func link(name, target string) tar.Header {
	return tar.Header{Name: name, Typeflag: tar.TypeSymlink, Linkname: target}
}

func TestCopyIn(t *testing.T) {
	t.Chdir(files{"a.txt": "A", "alias": "-> a.txt", "src/sub/b é": "B", "src/sub/up": "-> ../c", "src/c": "C"}.create(t))
	for _, c := range []struct {
		source, target string
		want           files
	}{
		{"a.txt", "", files{"a.txt": "A"}},
		{"a.txt", "/workspace", files{"a.txt": "A"}},
		{"a.txt", "old", files{"old/a.txt": "A"}},
		{"a.txt", "old/kept", files{"old/kept": "A"}},
		{"a.txt", "/workspace/x/y/z", files{"x/y/z": "A"}},
		{"a.txt", "x/y/", files{"x/y/a.txt": "A"}},
		{"alias", ".", files{"alias": "A"}},
		{"src/", "old", files{"old/src/sub/b é": "B", "old/src/sub/up": "-> ../c", "old/src/c": "C"}},
		{"src", "new", files{"new/sub/b é": "B", "new/sub/up": "-> ../c", "new/c": "C"}},
		{"src/.", "", files{"sub/b é": "B", "sub/up": "-> ../c", "c": "C"}},
	} {
		t.Run(c.source+" to "+c.target, func(t *testing.T) {
			want := files{"old/kept": "K"}
			workspace := want.create(t)
			must(t, copyIn(c.source, workspace, c.target))
			maps.Copy(want, c.want)
			want.expectIn(t, workspace)
		})
	}
}

func TestCopyOut(t *testing.T) {
	workspace := files{"d/a": "A"}.create(t)
	for _, c := range []struct{ source, target, want string }{
		{"d/a", ".", "a"},
		{"/workspace/d/a", "b", "b"},
		{"d/a", "new/", "new/a"},
		{"d/", ".", "d/a"},
		{"d/.", ".", "d/a"},
		{"", ".", "workspace/d/a"},
		{"/workspace", "backup", "backup/d/a"},
	} {
		t.Run(c.source+" to "+c.target, func(t *testing.T) {
			home := t.TempDir()
			t.Chdir(home)
			must(t, copyOut(workspace, c.source, c.target))
			files{c.want: "A"}.expectIn(t, home)
		})
	}
}

func TestMistakesAreNamed(t *testing.T) {
	workspace, home := files{"a": "A", "d/b": "B"}.create(t), files{"f": "F"}.create(t)
	must(t, syscall.Mkfifo(filepath.Join(workspace, "pipe"), 0o644))
	expectError(t, copyOut(workspace, "missing", home), `"missing": no such file`)
	expectError(t, copyOut(workspace, "a/", home), "not a directory")
	expectError(t, copyOut(workspace, "pipe", home), "neither a file nor a folder")
	expectError(t, copyOut(workspace, "d", home+"/f"), "in this folder's place")
	expectError(t, copyOut(workspace, "a", home+"/no/such"), "no such file")
	expectError(t, copyIn(home+"/f", workspace, "pipe"), "in this file's place")
	expectError(t, copyIn(home+"/f", workspace, "a/"), "final slash")
	for _, outside := range []string{"..", "d/../../x", "/etc", "/workspace2/x"} {
		expectError(t, copyIn(home+"/f", workspace, outside), "outside the workspace")
	}
	files{"f": "F"}.expectIn(t, home)
}

func TestModes(t *testing.T) {
	home := files{"top/private": "old"}.create(t)
	must(t, os.Chmod(home+"/top/private", 0o600))
	setuid := tar.Header{Name: "top/run", Mode: 0o6777}
	must(t, Unpack(archiveOf(t, folder("top"), setuid, file("top/private")), home, "top"))
	workspace := t.TempDir()
	must(t, copyIn(home+"/top", workspace, ""))
	for _, dir := range []string{home, workspace} {
		run, err := os.Stat(dir + "/top/run")
		must(t, err)
		private, err := os.Stat(dir + "/top/private")
		must(t, err)
		if run.Mode()&^0o055 != 0o700 || private.Mode() != 0o600 {
			t.Errorf("modes are %v and %v", run.Mode(), private.Mode())
		}
	}
}

func TestOnlyWhatWasAskedForIsCreated(t *testing.T) {
	for name, headers := range map[string][]tar.Header{
		"another name":   {file("profile")},
		"the folder":     {folder("."), file("profile")},
		"a second entry": {file("top"), file("profile")},
		"a sibling":      {folder("top"), file("profile")},
		"dot dot":        {folder("top"), file("top/../profile")},
		"absolute":       {folder("top"), file("/top/profile")},
		"a top link":     {link("top", "profile")},
		"through a link": {folder("top"), link("top/l", "."), link("top/l/up", "../profile")},
		"link as folder": {folder("top"), link("top/l", "."), folder("top/l"), link("top/l/up", "../profile")},
		"link out":       {folder("top"), link("top/up", "../profile")},
		"link chain":     {folder("top"), link("top/l", "."), link("top/up", "l/../profile")},
		"hard link":      {folder("top"), {Name: "top/up", Typeflag: tar.TypeLink, Linkname: "profile"}},
	} {
		t.Run(name, func(t *testing.T) {
			home := files{"profile": "mine"}.create(t)
			if Unpack(archiveOf(t, headers...), home, "top") == nil {
				t.Error("the stream was accepted")
			}
			if _, err := os.Lstat(home + "/top/up"); err == nil {
				t.Error("the link was made")
			}
			must(t, os.RemoveAll(home+"/top"))
			files{"profile": "mine"}.expectIn(t, home)
		})
	}
}

func TestWhatCannotBeCopiedIsNamedAndTheRestArrives(t *testing.T) {
	workspace, home := files{"d/a-python": "-> /usr/bin/python3", "d/z": "Z"}.create(t), t.TempDir()
	must(t, syscall.Mkfifo(workspace+"/d/pipe", 0o644))
	expectError(t, copyOut(workspace, "d", home), `everything but "d/a-python", "d/pipe"`)
	files{"d/z": "Z"}.expectIn(t, home)
}

func TestPlantedLinksLeadNowhere(t *testing.T) {
	outside := files{"secret": "S"}.create(t)
	workspace := files{"dir": "-> " + outside, "relative": "-> ../" + filepath.Base(outside), "secret": "-> " + outside + "/secret"}.create(t)
	home := files{"secret": "new"}.create(t)
	for _, name := range []string{"dir", "dir/", "dir/secret", "relative/secret", "relative/new/x", "secret"} {
		if copyIn(home+"/secret", workspace, name) == nil || serve(workspace, []string{"out", name}, nil, io.Discard) == nil {
			t.Errorf("%s was followed", name)
		}
	}
	must(t, copyIn(home+"/secret", workspace, "")) // The link itself is replaced.
	files{"secret": "S"}.expectIn(t, outside)
}

func TestBrokenStreamKeepsTheOldFile(t *testing.T) {
	whole := archiveOf(t, folder("d"), tar.Header{Name: "d/a", Size: 2000}).Bytes()
	for _, length := range []int{0, 100, 512, 1024, 2000} {
		home := files{"d/a": "old"}.create(t)
		if err := Unpack(bytes.NewReader(whole[:length]), home, "d"); !errors.Is(err, errBroken) {
			t.Errorf("after %d bytes: %v", length, err)
		}
		files{"d/a": "old"}.expectIn(t, home)
	}
}
