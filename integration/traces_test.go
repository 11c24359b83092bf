package integration

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/volume"
	"github.com/docker/docker/client"
)

// This file asks the engines and the kernel what exists, and never the dock.
// On Docker the answers cover the whole daemon, whatever the labels say.

func (e *engine) client(t *testing.T) *client.Client {
	t.Helper()
	docker, err := client.NewClientWithOpts(client.WithHost(e.daemon(t).Host()), client.WithAPIVersionNegotiation())
	must(t, err)
	t.Cleanup(func() { docker.Close() })
	return docker
}

// containers gives ids, in order, of stopped and half-made containers too.
func (e *engine) containers(t *testing.T, d *dock) (ids []string) {
	t.Helper()
	if e.name == "oci" {
		ids = slices.Concat(folderNames(t, d.home, "oci", "containers"), folderNames(t, d.home, "oci", "runc"))
	} else {
		list, err := e.client(t).ContainerList(t.Context(), container.ListOptions{All: true})
		must(t, err)
		for _, c := range list {
			ids = append(ids, c.ID)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

func (e *engine) volumes(t *testing.T, d *dock) (names []string) {
	t.Helper()
	if e.name == "oci" {
		return slices.Concat(folderNames(t, d.home, "oci", "volumes"), folderNames(t, d.home, "oci", "unfinished"))
	}
	list, err := e.client(t).VolumeList(t.Context(), volume.ListOptions{})
	must(t, err)
	for _, v := range list.Volumes {
		names = append(names, v.Name)
	}
	return names
}

// records gives what the engine knows of its containers: `docker inspect`, or runc's bundles and state.
func (e *engine) records(t *testing.T, d *dock) string {
	t.Helper()
	var all []byte
	if e.name == "oci" {
		files, _ := filepath.Glob(filepath.Join(d.home, "oci", "[cr]*", "*", "*.json"))
		for _, file := range files {
			record, _ := os.ReadFile(file)
			all = append(all, record...)
		}
		return string(all)
	}
	docker := e.client(t)
	for _, id := range e.containers(t, d) {
		_, record, _ := docker.ContainerInspectWithRaw(t.Context(), id, false) // other tests' containers come and go
		all = append(all, record...)
	}
	return string(all)
}

func folderNames(t *testing.T, path ...string) (names []string) {
	t.Helper()
	entries, err := os.ReadDir(filepath.Join(path...))
	must(t, err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// traces are what the kernel holds.
type traces struct{ processes, cgroups, mounts []string }

// findTraces looks for the marks in every process's command line, cgroups and
// mount table, and in the names of all cgroups.
func findTraces(marks []string) (found traces) {
	marked := func(path string) bool {
		text, _ := os.ReadFile(path) // processes come and go
		return slices.ContainsFunc(marks, func(mark string) bool { return bytes.Contains(text, []byte(mark)) })
	}
	processes, _ := filepath.Glob("/proc/[0-9]*")
	for _, process := range processes {
		command, _ := os.ReadFile(process + "/cmdline")
		name := process + " " + strings.ReplaceAll(string(command), "\x00", " ")
		// A zombie has no command line: it has ended, and waits only for the machine's init.
		if len(command) > 0 && (marked(process+"/cmdline") || marked(process+"/cgroup")) {
			found.processes = append(found.processes, name)
		}
		if marked(process + "/mountinfo") {
			found.mounts = append(found.mounts, name)
		}
	}
	_ = filepath.WalkDir("/sys/fs/cgroup", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && slices.ContainsFunc(marks, func(mark string) bool { return strings.Contains(entry.Name(), mark) }) {
			found.cgroups = append(found.cgroups, path)
		}
		return nil
	})
	return found
}
