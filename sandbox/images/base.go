package images

import (
	"context"
	"errors"
	"io/fs"
	"iter"
	"os/exec"
	"path"
	"slices"
	"strings"
)

// utilities are packed where the machine has them.
var utilities = strings.Fields(`
	[ awk base64 basename bash cat chmod cmp comm cp curl cut date dd df diff dirname du echo env
	expr false find fold grep gunzip gzip head id join jq kill ln ls md5sum mkdir mkfifo mktemp
	mv nl nohup nproc od paste patch printenv printf ps pwd readlink realpath rm rmdir sed seq setsid
	sh sha1sum sha256sum sha512sum sleep sort split stat sync tac tail tar tee test timeout touch
	tr true truncate uname uniq unzip wc which whoami xargs xz yes zcat`)

// gitHelpers are the programs outside git's own binary that everyday commands need.
var gitHelpers = strings.Fields(`
	git-remote-http git-remote-https git-submodule git-bisect git-merge-octopus git-merge-one-file
	git-sh-setup git-sh-i18n`)

// findBase gives the machine's shell and utilities, if git is among them.
func findBase(context.Context) iter.Seq[installation] {
	return func(yield func(installation) bool) {
		found := installation{program: "/bin/sh", add: func(context.Context, *rootfs) error { return nil }}
		if _, ok := findUtility("git"); !ok {
			found.fault = errors.New("git is not installed")
		}
		yield(found)
	}
}

// addBase adds what every packed image has.
func addBase(ctx context.Context, root *rootfs, bundle []byte) error {
	root.env = trusting(systemBundles[0], []string{"PATH=" + commandDir + ":/usr/bin:/bin", "LANG=C.UTF-8"})
	root.put(systemBundles[0], entry{content: append([]byte{}, bundle...)})

	// Scripts name these two by path.
	for _, program := range []string{"/bin/sh", "/usr/bin/env"} {
		if err := root.addProgram(ctx, program); err != nil {
			return err
		}
	}
	for _, name := range utilities {
		if program, ok := findUtility(name); ok {
			if err := root.addCommand(ctx, name, program); err != nil {
				return err
			}
		}
	}
	if err := addGit(ctx, root); err != nil {
		return err
	}
	return addSystemData(root)
}

// findUtility prefers the system's own to what is on the PATH, which may be a user's wrapper script.
func findUtility(name string) (string, bool) {
	for _, candidate := range []string{"/usr/bin/" + name, "/bin/" + name, name} {
		if program, err := exec.LookPath(candidate); err == nil {
			return program, true
		}
	}
	return "", false
}

func addGit(ctx context.Context, root *rootfs) error {
	git, ok := findUtility("git")
	if !ok {
		return nil
	}
	if err := root.addCommand(ctx, "git", git); err != nil {
		return err
	}
	dir, err := ask(ctx, []string{}, git, "--exec-path")
	if err != nil {
		return err
	}
	for _, helper := range gitHelpers {
		if err := root.addProgram(ctx, path.Join(dir, helper)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	// git acts as these when it is called by their names, as it is for a local clone or push.
	for _, name := range []string{"git-upload-pack", "git-receive-pack"} {
		root.put(path.Join(commandDir, name), entry{link: inImage(git)})
	}
	root.env = append(root.env, "GIT_EXEC_PATH="+inImage(dir), "GIT_TEMPLATE_DIR=")
	return nil
}

// addSystemData adds the loader's index, the UTF-8 locale, and the time zones that TZ can name.
func addSystemData(root *rootfs) error {
	unused := []string{"right", "posix", "localtime"}
	for _, name := range []string{"/etc/ld.so.cache", "/usr/lib/locale/C.utf8", "/usr/lib/locale/C.UTF-8", "/usr/share/zoneinfo"} {
		if err := root.mirrorTree(name, func(name string) bool { return slices.Contains(unused, path.Base(name)) }); err != nil {
			return err
		}
	}
	return nil
}

func (r *rootfs) mirrorIfPresent(name string) error {
	if _, err := r.mirror(name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
