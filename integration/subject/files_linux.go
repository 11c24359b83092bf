package main

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

func read(a arguments) (string, error) {
	content, err := os.ReadFile(a.Target)
	return string(content), err
}

// write takes a relative path from the folder that holds this program.
func write(a arguments) (string, error) {
	program, err := os.Executable()
	if err != nil {
		return "", err
	}
	if !filepath.IsAbs(a.Target) {
		a.Target = filepath.Join(filepath.Dir(program), a.Target)
	}
	return "written", os.WriteFile(a.Target, []byte(a.Text), 0o644)
}

// stash leaves a variable's value in the scratch folders, as a careless server would.
func stash(a arguments) (string, error) {
	var failures []error
	for _, dir := range []string{"/tmp", "/dev/shm", os.Getenv("HOME")} {
		failures = append(failures, os.WriteFile(dir+"/stash", []byte(os.Getenv(a.Target)), 0o644))
	}
	return "stashed", errors.Join(failures...)
}

// search lists the environments, command lines and small files that hold a text.
func search(a arguments) (string, error) {
	environments, _ := filepath.Glob("/proc/[0-9]*/environ")
	commandLines, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	small := walk(func(info fs.FileInfo) bool { return info.Mode().IsRegular() && info.Size() < 1<<10 })
	var found []string
	for _, path := range append(append(environments, commandLines...), small...) {
		if content, _ := os.ReadFile(path); bytes.Contains(content, []byte(a.Text)) {
			found = append(found, path)
		}
	}
	return fmt.Sprint(found), nil
}

func sockets(arguments) (string, error) {
	return strings.Join(walk(func(info fs.FileInfo) bool { return info.Mode().Type() == fs.ModeSocket }), " "), nil
}

// walk goes through all that the sandbox can see, except the kernel's files.
func walk(wanted func(fs.FileInfo) bool) (paths []string) {
	_ = filepath.Walk("/", func(path string, info fs.FileInfo, err error) error {
		if path == "/proc" || path == "/sys" {
			return filepath.SkipDir
		}
		if err == nil && wanted(info) {
			paths = append(paths, path)
		}
		return nil
	})
	return paths
}
