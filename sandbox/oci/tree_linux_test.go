package oci

import (
	"archive/tar"
	"bytes"
	"errors"
	"io/fs"
	"os"
	"syscall"
	"testing"
)

func TestUnpackLinks(t *testing.T) {
	file := func(name string) tar.Header { return tar.Header{Name: name, Typeflag: tar.TypeReg} }
	soft := func(name, to string) tar.Header {
		return tar.Header{Name: name, Typeflag: tar.TypeSymlink, Linkname: to}
	}
	hard := func(name, to string) tar.Header { return tar.Header{Name: name, Typeflag: tar.TypeLink, Linkname: to} }
	for name, test := range map[string]struct {
		entries []tar.Header
		file    string
		err     error
	}{
		"through an absolute link":    {entries: []tar.Header{soft("var/run", "/run"), file("var/run/a")}, file: "run/a"},
		"through a link past the top": {entries: []tar.Header{soft("up", "../../x"), file("up/a")}, file: "x/a"},
		"a hard link before its file": {entries: []tar.Header{hard("b", "a"), file("a")}, file: "b"},
		"a hard link through a link":  {entries: []tar.Header{file("usr/bin/a"), soft("bin", "/usr/bin"), hard("b", "bin/a")}, file: "b"},
		"a file over a folder":        {entries: []tar.Header{file("a/b"), file("a")}, file: "a"},
		"a file over a link":          {entries: []tar.Header{soft("a", "b"), file("a")}, file: "a"},
		"a hard link to nothing":      {entries: []tar.Header{hard("b", "/etc/passwd")}, err: fs.ErrNotExist},
		"a loop":                      {entries: []tar.Header{soft("a", "a"), file("a/b")}, err: syscall.ELOOP},
	} {
		t.Run(name, func(t *testing.T) {
			var archive bytes.Buffer
			w := tar.NewWriter(&archive)
			root, err := os.OpenRoot(t.TempDir())
			for _, entry := range test.entries {
				err = errors.Join(err, w.WriteHeader(&entry))
			}
			if err := errors.Join(err, w.Close()); err != nil {
				t.Fatal(err)
			}
			defer root.Close()
			if err := (tree{root, idMap{rootless: true}}).unpack(t.Context(), &archive); !errors.Is(err, test.err) {
				t.Fatalf("got the error %v, want %v", err, test.err)
			}
			if info, err := root.Lstat(test.file); test.err == nil && (err != nil || !info.Mode().IsRegular()) {
				t.Errorf("%s is %v, error %v", test.file, info, err)
			}
		})
	}
}
