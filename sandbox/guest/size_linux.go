package guest

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"
)

// Size returns the bytes on disk under dir, following no link and counting a
// file with several names once. It goes on past an error, and returns the first.
func Size(dir string) (int64, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return 0, err
	}
	defer root.Close()
	t := tally{linked: map[uint64]bool{}}
	t.addFolder(root)
	return t.bytes, t.err
}

type tally struct {
	bytes  int64
	linked map[uint64]bool // the inodes seen that have several names
	err    error
}

// failed notes err, unless it is of a file that a running program has just removed.
func (t *tally) failed(err error) bool {
	if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, io.EOF) {
		t.err = cmp.Or(t.err, err)
	}
	return err != nil
}

func (t *tally) addFolder(root *os.Root) {
	dir, err := root.Open(".")
	if t.failed(err) {
		return
	}
	defer dir.Close()
	for {
		names, err := dir.Readdirnames(1024)
		if t.failed(err) {
			return
		}
		for _, name := range names {
			t.add(root, name)
		}
	}
}

func (t *tally) add(root *os.Root, name string) {
	info, err := root.Lstat(name)
	if t.failed(err) {
		return
	}
	stat := info.Sys().(*syscall.Stat_t)
	if !info.IsDir() && stat.Nlink > 1 {
		if t.linked[stat.Ino] {
			return
		}
		t.linked[stat.Ino] = true
	}
	t.bytes += stat.Blocks * 512
	if info.IsDir() {
		if below, err := root.OpenRoot(name); !t.failed(err) {
			defer below.Close()
			t.addFolder(below)
		}
	}
}
