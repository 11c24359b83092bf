package images

import (
	"bytes"
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path"
	"regexp"
	"strings"
	"time"

	"sleevedock/internal/printable"
)

// commandDir holds a link to each of an image's commands, wherever the machine keeps it.
const commandDir = "/opt/dock/bin"

// addCommand adds a program and puts it on the image's PATH.
func (r *rootfs) addCommand(ctx context.Context, name, program string) error {
	if err := r.addProgram(ctx, program); err != nil {
		return err
	}
	r.put(path.Join(commandDir, name), entry{link: inImage(program)})
	return nil
}

// addProgram adds an executable, its loader and its shared libraries.
func (r *rootfs) addProgram(ctx context.Context, program string) error {
	resolved, err := r.mirror(program)
	if err != nil {
		return err
	}
	loader, err := loaderOf(resolved)
	if loader == "" {
		return err
	}
	return r.addLibraries(ctx, loader, resolved)
}

// addLibraries asks a loader what it loads for a program or a module, and adds that.
func (r *rootfs) addLibraries(ctx context.Context, loader, object string) error {
	listing, err := ask(ctx, []string{}, loader, "--list", object)
	if err != nil {
		return fmt.Errorf("list the libraries of %s: %w", object, err)
	}
	libraries := []string{loader}
	for _, match := range loadedPath.FindAllStringSubmatch(listing, -1) {
		libraries = append(libraries, match[1])
	}
	for _, library := range libraries {
		if err := r.addLibrary(library); err != nil {
			return err
		}
	}
	return nil
}

// libcCompanions are what glibc loads at run time, and what addons and wheels expect of any Linux.
var libcCompanions = []string{
	"libnss_dns.so.2", "libnss_files.so.2", "libresolv.so.2",
	"libdl.so.2", "libm.so.6", "libpthread.so.0", "librt.so.1", "libutil.so.1",
	"libgcc_s.so.1", "libstdc++.so.6", "libz.so.1",
}

func (r *rootfs) addLibrary(library string) error {
	if _, err := r.mirror(library); err != nil {
		return err
	}
	if dir, name := path.Split(library); name == "libc.so.6" {
		for _, companion := range libcCompanions {
			if err := r.mirrorIfPresent(dir + companion); err != nil {
				return err
			}
		}
	}
	return nil
}

var loadedPath = regexp.MustCompile(`(?m)(?:^\s*|=> )(/.*) \(0x[0-9a-f]+\)$`)

// loaderOf gives "" for a script or a static program.
func loaderOf(program string) (string, error) {
	file, err := elf.Open(program)
	if _, notELF := errors.AsType[*elf.FormatError](err); notELF {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	defer file.Close()
	for _, segment := range file.Progs {
		if segment.Type == elf.PT_INTERP {
			name, err := io.ReadAll(segment.Open())
			return string(bytes.TrimRight(name, "\x00")), err
		}
	}
	return "", nil
}

const askBudget = 30 * time.Second

// ask runs one of the machine's programs for its output. A nil env is the dock's own.
func ask(ctx context.Context, env []string, program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, askBudget)
	defer cancel()
	var stderr strings.Builder
	command := exec.CommandContext(ctx, program, args...)
	command.Env, command.Dir, command.Stderr = env, "/", &stderr
	command.WaitDelay = time.Second // a shim's child may outlive it, holding its output open
	output, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", program, err, printable.Line(stderr.String()))
	}
	return strings.TrimSpace(string(output)), nil
}
