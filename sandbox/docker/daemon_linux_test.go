package docker

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/system"

	"sleevedock/sandbox"
)

func TestChooseHost(t *testing.T) {
	absent, present := filepath.Join(t.TempDir(), "docker.sock"), filepath.Join(t.TempDir(), "podman.sock")
	if err := os.WriteFile(present, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for host, want := range map[string]string{"": "unix://" + present, "unix:///named": "unix:///named"} {
		if got, err := chooseHost(host, []string{absent, present}); got != want {
			t.Errorf("%q: chose %q, error %v", host, got, err)
		}
	}
	for host, want := range map[string]string{"": absent, "tcp://127.0.0.1:2375": "not a local socket", "ssh://me:hush@localhost": "not a local socket"} {
		if _, err := chooseHost(host, []string{absent}); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%q: error %v", host, err)
		}
	}
}

func TestShortfalls(t *testing.T) {
	const seccomp = "name=seccomp,profile=default"
	for _, test := range []struct {
		info system.Info
		want []string
	}{
		{system.Info{MemoryLimit: true, SwapLimit: true, CPUCfsQuota: true, PidsLimit: true, SecurityOptions: []string{seccomp}}, nil},
		{system.Info{MemoryLimit: true, PidsLimit: true, SecurityOptions: []string{seccomp, "name=rootless"}}, []string{sandbox.CPULimit, sandbox.SwapLimit}},
		{system.Info{CPUCfsQuota: true}, []string{sandbox.MemoryLimit, sandbox.ProcessLimit, "seccomp"}},
	} {
		var names []string
		for _, finding := range shortfalls(test.info) {
			names = append(names, finding.Name)
		}
		if !slices.Equal(names, test.want) {
			t.Errorf("found %v, want %v", names, test.want)
		}
	}
}
