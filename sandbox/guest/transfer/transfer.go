// Package transfer moves files between a user's machine and a workspace as tar
// streams. The CLI calls [Pack] and [Unpack]; the guest calls [Main] at the
// other end of the stream.
//
// A stream holds one top entry, a file or a folder, and what lies below it.
// Whoever unpacks it trusts nothing in it: no entry or link leads out of that
// top entry, and of a mode only the ordinary permissions are kept.
package transfer

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"
)

const workspace = "/workspace"

// Main is the guest's end of a copy. "in PATH" unpacks in at PATH, making
// missing parents; "out PATH" packs PATH to out. PATH is relative to /workspace
// or absolute under it, and no symlink leads it elsewhere.
func Main(args []string, in io.Reader, out io.Writer) error {
	return serve(workspace, args, in, out)
}

func serve(dir string, args []string, in io.Reader, out io.Writer) error {
	if len(args) != 2 || args[0] != "in" && args[0] != "out" {
		return errors.New("usage: cp in|out PATH")
	}
	name, err := inWorkspace(args[1])
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	if args[0] == "in" {
		return unpack(in, destination{root: root, name: name, isFolder: namesFolder(args[1])}, "")
	}
	if namesFolder(args[1]) {
		return pack(out, root, name+"/", topName(name))
	}
	return pack(out, root, name, topName(name))
}

// inWorkspace returns name relative to the workspace.
func inWorkspace(name string) (string, error) {
	full := path.Clean(name)
	if !path.IsAbs(name) {
		full = path.Join(workspace, name)
	}
	relative, err := filepath.Rel(workspace, full)
	if err != nil || !filepath.IsLocal(relative) {
		return "", fmt.Errorf("%q is outside the workspace: give a path under %s, or relative to it", name, workspace)
	}
	return relative, nil
}

// topName is the top entry of a stream of the given workspace path. It is never
// ".", which would let a sandbox choose names in one of the user's folders.
func topName(relative string) string {
	return path.Base(path.Join(workspace, relative))
}

func namesFolder(name string) bool {
	return strings.HasSuffix(name, "/") || strings.HasSuffix(name, "/.")
}

// about names the path that the user knows in place of the system call's, and
// quotes it: a sandbox may have chosen it, and it ends up on a terminal.
func about(name string, err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		err = errno
	} else if pathErr, ok := errors.AsType[*os.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("%q: %w", name, err)
}
