package enginetest

import (
	"archive/tar"
	"context"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"

	"sleevedock/sandbox"
)

func wantListed(t *testing.T, list func(context.Context) ([]string, error), name string, want bool) {
	t.Helper()
	names, err := list(t.Context())
	must(t, err)
	if slices.Contains(names, name) != want {
		t.Errorf("listed %v; want %s among them: %v", names, name, want)
	}
}

func testVolumes(t *testing.T, r rig) {
	with := func(volume string, readOnly bool) rig {
		r := r
		r.policy.Mounts = []sandbox.Mount{{Volume: volume, Path: sandbox.Workspace, ReadOnly: readOnly}}
		r.program.Dir = sandbox.Workspace
		return r
	}
	with("one", false).prints(t, "", "write", "file", "2")
	must(t, r.engine.Sweep(t.Context()))
	with("one", true).prints(t, "\x00\x00", "read", "file")
	with("one", true).fails(t, "read-only", "write", "file", "1")
	with("two", false).fails(t, "no such file", "read", "file")

	with("one", false).prints(t, "", "lock", "closed") // which must not stop its removal
	box := with("one", true).start(t, "sleep")
	wantError(t, r.engine.RemoveVolume(t.Context(), "one"), sandbox.ErrInUse)
	wantError(t, r.engine.RemoveImage(t.Context(), SubjectImage), sandbox.ErrInUse)
	must(t, box.Close())
	for range 2 {
		must(t, r.engine.RemoveVolume(t.Context(), "one"))
	}
	if r.engine.RemoveVolume(t.Context(), "../volumes/two") == nil {
		t.Error("a path was taken as a volume's name")
	}
	wantListed(t, r.engine.Volumes, "one", false)
	wantListed(t, r.engine.Volumes, "two", true)
}

func testSpace(t *testing.T, r rig) {
	free, total, err := r.engine.Space(t.Context())
	if err != nil || free <= 0 || free >= total {
		t.Errorf("%d of %d bytes are free, error %v", free, total, err)
	}

	const written = 1 << 20
	r.policy.Mounts = []sandbox.Mount{{Volume: "measured", Path: sandbox.Workspace}}
	r.program.Dir = sandbox.Workspace
	r.prints(t, "", "write", "file", strconv.Itoa(written))
	r.prints(t, "", "link", "file")
	size, err := sandbox.VolumeSize(t.Context(), r.engine, SubjectImage, "measured")
	if err != nil || size < written || size >= 2*written {
		t.Errorf("a file of %d bytes and its links measure %d, error %v", written, size, err)
	}
	r.prints(t, "", "lock", "closed")
	size, err = sandbox.VolumeSize(t.Context(), r.engine, SubjectImage, "measured")
	if err == nil || !strings.Contains(err.Error(), "closed") || size < written {
		t.Errorf("with a folder that cannot be read, it measures %d, error %v", size, err)
	}
}

func testImages(t *testing.T, r rig) {
	file := entry{tar.Header{Name: "file", Mode: 0o644}, "text"}
	t.Run("import, again, and remove", func(t *testing.T) {
		for range 2 {
			must(t, r.engine.ImportImage(t.Context(), "small", archive(t, file)))
			wantListed(t, r.engine.Images, "small", true)
		}
		for range 2 {
			must(t, r.engine.RemoveImage(t.Context(), "small"))
			wantListed(t, r.engine.Images, "small", false)
		}
		r := r
		r.policy.Image = "small"
		if _, _, err := r.run(t, "exit", "0"); err == nil {
			t.Error("a removed image ran")
		}
	})
	t.Run("an image made for another user", func(t *testing.T) {
		must(t, r.engine.ImportImage(t.Context(), "foreign", archive(t, subjectEntry(t),
			entry{tar.Header{Name: "./", Typeflag: tar.TypeDir, Mode: 0o700}, ""},
			entry{tar.Header{Name: "root/", Typeflag: tar.TypeDir, Mode: 0o700}, ""},
			entry{tar.Header{Name: "root/private", Mode: 0o600}, "text"},
			entry{tar.Header{Name: "sealed/", Typeflag: tar.TypeDir, Mode: 0o500, Uid: 1 << 20}, ""},
			entry{tar.Header{Name: "sealed/setuid", Mode: 0o6700, Uid: 1000}, "text"},
			entry{tar.Header{Name: "hard", Typeflag: tar.TypeLink, Linkname: "/root/private", Mode: 0o600}, ""},
			entry{tar.Header{Name: "var/root", Typeflag: tar.TypeSymlink, Linkname: "/root"}, ""},
			entry{tar.Header{Name: "device", Typeflag: tar.TypeChar, Mode: 0o666, Devmajor: 1, Devminor: 3}, ""},
		)))
		r := r
		r.policy.Image = "foreign"
		for _, name := range []string{"/root/private", "/hard", "/var/root/private"} {
			r.prints(t, "text", "read", name)
		}
		r.prints(t, "-rwxr-xr-x", "mode", "/sealed/setuid")
		r.fails(t, "no such file", "mode", "/device")
		must(t, r.engine.RemoveImage(t.Context(), "foreign"))
	})
	t.Run("a broken import leaves nothing", func(t *testing.T) {
		broken := io.MultiReader(io.LimitReader(archive(t, file), 1024), iotest.ErrReader(io.ErrClosedPipe))
		wantError(t, r.engine.ImportImage(t.Context(), "broken", broken), io.ErrClosedPipe)
		wantListed(t, r.engine.Images, "broken", false)
	})
	t.Run("an archive cannot write outside its image", func(t *testing.T) {
		outside := t.TempDir()
		link := entry{tar.Header{Name: "link", Typeflag: tar.TypeSymlink, Linkname: outside}, ""}
		for _, name := range []string{"link/file", "../../../../../../../.." + outside + "/file"} {
			// An engine may refuse the entry or keep it inside.
			_ = r.engine.ImportImage(t.Context(), "leaky", archive(t, link, entry{tar.Header{Name: name}, "text"}))
			must(t, r.engine.RemoveImage(t.Context(), "leaky"))
			if files, err := os.ReadDir(outside); err != nil || len(files) > 0 {
				t.Errorf("%s: wrote %v, error %v", name, files, err)
			}
		}
	})
}
