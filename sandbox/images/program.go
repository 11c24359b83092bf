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
	libraries, err := sharedLibraries(ctx, resolved)
	if err != nil {
		return fmt.Errorf("list the libraries of %s: %w", program, err)
	}
	for _, library := range libraries {
		if err := r.addLibrary(library); err != nil {
			return err
		}
	}
	return nil
}

// libcCompanions are parts of glibc that it, or a native addon, loads at run time.
var libcCompanions = []string{
	"libnss_dns.so.2", "libnss_files.so.2", "libresolv.so.2",
	"libdl.so.2", "libm.so.6", "libpthread.so.0", "librt.so.1", "libutil.so.1",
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

// sharedLibraries asks a program's own loader what it loads. A script or a static program has none.
func sharedLibraries(ctx context.Context, program string) ([]string, error) {
	loader, err := loaderOf(program)
	if loader == "" {
		return nil, err
	}
	listing, err := ask(ctx, []string{}, loader, "--list", program)
	if err != nil {
		return nil, err
	}
	libraries := []string{loader}
	for _, match := range loadedPath.FindAllStringSubmatch(listing, -1) {
		libraries = append(libraries, match[1])
	}
	return libraries, nil
}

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

// ask runs one of the machine's programs for its output. A nil env is the dock's own.
func ask(ctx context.Context, env []string, program string, args ...string) (string, error) {
	var stderr strings.Builder
	command := exec.CommandContext(ctx, program, args...)
	command.Env, command.Dir, command.Stderr = env, "/", &stderr
	output, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", program, err, printable.Line(stderr.String()))
	}
	return strings.TrimSpace(string(output)), nil
}
